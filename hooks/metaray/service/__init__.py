"""Decisions for a RayService."""
