"""A driver's output for the commands and the console, from whatever still has it."""
