"""The only outgoing I/O. Its only verb is GET."""
