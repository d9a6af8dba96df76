"""The ray.io kinds as models. The CRDs and the field reference are generated from them."""
