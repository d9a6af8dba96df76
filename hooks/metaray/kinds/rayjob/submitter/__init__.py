"""What hands a job to Ray: a Job, or a sidecar of the head."""
