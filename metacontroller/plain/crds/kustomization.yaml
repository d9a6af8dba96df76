# Apply this first: the controllers in the directory above are objects of these kinds.
resources:
  - ../../crds
  - ../../../crds
