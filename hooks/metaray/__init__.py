"""A Kubernetes operator for Ray, as stateless Metacontroller hooks."""
