"""The steps that move running objects between the operators, with no terminal code. Start at `migration`."""
