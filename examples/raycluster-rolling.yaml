# A change to the workers' template replaces them one at a time. A worker that is rolled, scaled down or evicted has ten
# minutes to finish its tasks. A node drain evicts one worker at a time, and never the head.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: steady
spec:
  rayVersion: 2.61.0
  upgradeStrategy:
    type: RollingUpdate
  headGroupSpec:
    disruptionBudget: {maxUnavailable: 0}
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
      rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
      gracefulDrain: true
      disruptionBudget: {maxUnavailable: 1}
      template:
        spec:
          terminationGracePeriodSeconds: 600
          containers:
            - name: ray-worker
              image: docker.io/rayproject/ray:2.61.0
              resources:
                limits: {cpu: 1, memory: 2Gi}
