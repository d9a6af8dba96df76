"""A driver's output: where it is while the attempt lasts, and the copy that outlives its pods."""
