"""`metaray deploy` and `metaray rollback`: a new version of a RayService, from the request until it has the traffic."""
