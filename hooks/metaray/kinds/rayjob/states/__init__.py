"""What a job does in each value of `jobDeploymentStatus`."""
