"""The decisions of a RayClusterPool."""
