"""Checks an installation, with no terminal code. Start at `checks.check_installation`."""
