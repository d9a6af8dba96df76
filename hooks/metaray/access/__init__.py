"""Ways into a running head. Each goes through the user's own `kubectl exec`, and so with the user's own rights."""
