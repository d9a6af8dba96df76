"""The manifests that install metaray, generated from the models and the routes."""
