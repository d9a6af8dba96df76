"""Decisions for a RayJob."""
