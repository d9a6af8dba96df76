# The head keeps its state in Redis, so workers and actors outlive it. This Redis itself keeps nothing on disk.
apiVersion: v1
kind: Pod
metadata:
  name: redis
  labels: {app: redis}
spec:
  containers:
    - name: redis
      image: docker.io/library/redis:7.4
---
apiVersion: v1
kind: Service
metadata:
  name: redis
spec:
  selector: {app: redis}
  ports:
    - port: 6379
---
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: durable
spec:
  rayVersion: 2.61.0
  gcsFaultToleranceOptions:
    redisAddress: redis:6379
  headGroupSpec:
    template:
      spec:
        containers:
          - name: ray-head
            image: docker.io/rayproject/ray:2.61.0
            resources:
              limits: {cpu: 2, memory: 4Gi}
