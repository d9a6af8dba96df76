"""GETs to Kubernetes and Ray, and the user's kubectl, which makes every change."""
