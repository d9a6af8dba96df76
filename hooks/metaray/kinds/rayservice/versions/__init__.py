"""Which versions a service has, what is kept of each, and which of them is to serve."""
