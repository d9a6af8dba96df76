"""Decisions for a RayCronJob."""
