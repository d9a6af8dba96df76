# No worker runs until a task needs one. A worker that has idled for a minute is removed, and an hour without a
# driver suspends the cluster.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: elastic
spec:
  rayVersion: 2.61.0
  enableInTreeAutoscaling: true
  autoscalerOptions:
    version: v2
    idleTimeoutSeconds: 60
  idleTerminationOptions:
    timeoutSeconds: 3600
  headGroupSpec:
    rayStartParams:
      num-cpus: "0"
    template:
      spec:
        containers:
          - name: ray-head
            image: docker.io/rayproject/ray:2.61.0
            resources:
              limits: {cpu: 2, memory: 4Gi}
  workerGroupSpecs:
    - groupName: small
      minReplicas: 0
      maxReplicas: 10
      template:
        spec:
          containers:
            - name: ray-worker
              image: docker.io/rayproject/ray:2.61.0
              resources:
                limits: {cpu: 1, memory: 2Gi}
