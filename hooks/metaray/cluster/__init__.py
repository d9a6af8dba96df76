"""Decisions for a RayCluster."""
