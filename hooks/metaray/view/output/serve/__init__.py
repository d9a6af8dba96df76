"""What a service's replicas print, from the files that Ray keeps on their nodes."""
