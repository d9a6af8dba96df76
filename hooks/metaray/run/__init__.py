"""Runs a command as a RayJob, with no terminal code: `preparation.prepare` a `Request`, then `creation.create` it."""
