resources:
  - crds
  - namespace.yaml
  - metaray.yaml
