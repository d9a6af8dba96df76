"""What manifests would get, or what is wrong with them, with no cluster and no terminal code. Start at `planning`."""
