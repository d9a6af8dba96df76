"""Files and variables from ConfigMaps and Secrets, for a job or a service."""
