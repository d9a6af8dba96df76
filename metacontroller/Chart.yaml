apiVersion: v2
name: metaray
description: A Kubernetes operator for Ray that serves KubeRay's ray.io/v1 kinds
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.27.0-0"
