"""Plain knowledge of Kubernetes objects, shared by every layer."""
