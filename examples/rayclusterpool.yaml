# One warm cluster, and a job that takes it. `kubectl logs job/quick` shows the driver's output.
apiVersion: metaray.io/v1
kind: RayClusterPool
metadata:
  name: small
spec:
  spare: 1
  maxClusters: 3
  idleTimeoutSeconds: 3600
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
  name: quick
spec:
  entrypoint: >-
    python -c "import ray; print('The answer is', ray.get(ray.remote(lambda: 6 * 7).remote()))"
  clusterSelector:
    metaray.io/pool: small
