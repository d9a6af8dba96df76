"""What a running job does, as Ray reports it. The hooks and the commands read it alike."""
