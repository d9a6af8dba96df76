"""One module for each optional field of a cluster. `registry.py` lists them."""
