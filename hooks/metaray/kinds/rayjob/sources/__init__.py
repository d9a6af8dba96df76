"""Where an attempt gets its cluster. There is one module for each source."""
