"""Jobs that act on Ray on the hooks' behalf, such as one that sends a Serve config."""
