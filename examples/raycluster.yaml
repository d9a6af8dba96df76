# A head and two workers. `kubectl ray session demo` opens the dashboard.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: demo
spec:
  rayVersion: 2.61.0
  headGroupSpec:
    template:
      spec:
        containers:
          - name: ray-head
            image: docker.io/rayproject/ray:2.61.0
            resources:
              limits: {cpu: 2, memory: 4Gi}
  workerGroupSpecs:
    - groupName: small
      replicas: 2
      template:
        spec:
          containers:
            - name: ray-worker
              image: docker.io/rayproject/ray:2.61.0
              resources:
                limits: {cpu: 1, memory: 2Gi}
