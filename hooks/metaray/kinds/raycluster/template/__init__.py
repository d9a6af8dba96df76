"""What a Ray pod looks like: its start line, environment and probes."""
