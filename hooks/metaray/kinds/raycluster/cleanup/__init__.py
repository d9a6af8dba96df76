"""What has to be done before a deleted cluster can go."""
