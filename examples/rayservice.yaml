# One application at http://greeter-serve-svc:8000. Change the greeting, and it is updated in place. Change the code,
# and it moves to a new cluster.
apiVersion: v1
kind: ConfigMap
metadata:
  name: greeter
data:
  greeter.py: |
    from ray import serve

    @serve.deployment
    class Greeter:
        def reconfigure(self, config):
            self.greeting = config["greeting"]

        def __call__(self):
            return self.greeting

    app = Greeter.bind()
---
apiVersion: ray.io/v1
kind: RayService
metadata:
  name: greeter
spec:
  serveConfigV2: |
    applications:
      - name: greeter
        import_path: greeter:app
        deployments:
          - name: Greeter
            user_config: {greeting: Hello}
  workingDirFrom:
    - configMap: {name: greeter}
  rayClusterConfig:
    rayVersion: 2.61.0
    headGroupSpec:
      template:
        spec:
          containers:
            - name: ray-head
              image: docker.io/rayproject/ray:2.61.0
              resources:
                limits: {cpu: 2, memory: 4Gi}
