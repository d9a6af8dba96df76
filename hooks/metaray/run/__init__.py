"""Makes a RayJob and its Secrets from a command and a folder. It has no terminal code."""
