# One task on a new head and worker. `kubectl logs job/hello` shows the driver's output.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: hello
spec:
  entrypoint: >-
    python -c "import os, ray; ray.init();
    print(os.environ['GREETING'], ray.get(ray.remote(lambda: 6 * 7).remote()))"
  runtimeEnvYAML: |
    env_vars:
      GREETING: The answer is
  shutdownAfterJobFinishes: true
  ttlSecondsAfterFinished: 60
  rayClusterSpec:
    rayVersion: 2.61.0
    headGroupSpec:
      rayStartParams:
        num-cpus: "0"
      template:
        spec:
          containers:
            - name: ray-head
              image: docker.io/rayproject/ray:2.61.0
              resources:
                requests: {cpu: 1, memory: 4Gi}
                limits: {cpu: 2, memory: 4Gi}
    workerGroupSpecs:
      - groupName: small
        replicas: 1
        template:
          spec:
            containers:
              - name: ray-worker
                image: docker.io/rayproject/ray:2.61.0
                resources:
                  requests: {cpu: 1, memory: 2Gi}
                  limits: {cpu: 2, memory: 2Gi}
