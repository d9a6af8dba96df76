"""The five kinds. Each has a `definition.py`, by which it plugs into the pipeline in `reconcile/`."""
