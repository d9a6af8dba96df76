# Runs on the cluster of raycluster.yaml. The first attempt fails, and the second succeeds.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: second-try
spec:
  clusterSelector:
    ray.io/cluster: demo
  entrypoint: echo "Attempt $METARAY_JOB_ATTEMPT" && test "$METARAY_JOB_ATTEMPT" = 2
  backoffLimit: 1
  activeDeadlineSeconds: 600
