"""Which pods a cluster has: its head, its workers, and what updates and suspension do to them."""
