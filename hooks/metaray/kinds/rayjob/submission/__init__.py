"""What is sent to Ray: the entrypoint, the runtime environment, the files and the variables."""
