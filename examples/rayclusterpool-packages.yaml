# A pool whose spare has installed its packages ahead, and a job that gets them. `kubectl logs job/prepared` shows its output.
apiVersion: metaray.io/v1
kind: RayClusterPool
metadata:
  name: with-packages
spec:
  maxClusters: 3
  idleTimeoutSeconds: 3600
  # Put your own here. The image has these two already, so the example needs no package index.
  runtimeEnvYAML: |
    pip: [requests, pyyaml]
    env_vars: {GREETING: Hello from}
  rayClusterSpec:
    rayVersion: 2.61.0
    headGroupSpec:
      template:
        spec:
          containers:
            - name: ray-head
              image: docker.io/rayproject/ray:2.61.0
              resources:
                requests: {cpu: 1, memory: 4Gi}
                limits: {cpu: 2, memory: 4Gi}
---
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: prepared
spec:
  entrypoint: >-
    python -c "import os, sys, requests; print(os.environ['GREETING'], sys.prefix)"
  clusterSelector:
    metaray.io/pool: with-packages
