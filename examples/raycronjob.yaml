# A job every night at 02:30 in Paris. It never overlaps the last one, and three successes are kept.
apiVersion: ray.io/v1
kind: RayCronJob
metadata:
  name: nightly
spec:
  schedule: 30 2 * * *
  timeZone: Europe/Paris
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 3600
  successfulJobsHistoryLimit: 3
  failedJobsHistoryLimit: 1
  jobTemplate:
    metadata:
      labels: {team: search}
    spec:
      entrypoint: python -c "import ray; ray.init(); print(ray.cluster_resources())"
      shutdownAfterJobFinishes: true
      rayClusterSpec:
        rayVersion: 2.61.0
        headGroupSpec:
          template:
            spec:
              containers:
                - name: ray-head
                  image: docker.io/rayproject/ray:2.61.0
                  resources:
                    limits: {cpu: 2, memory: 4Gi}
