apiVersion: v1
kind: Namespace
metadata:
  name: metaray
  labels:
    pod-security.kubernetes.io/enforce: restricted
