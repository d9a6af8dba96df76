"""The base of the errors that a user can act on. This module imports nothing, so that a command starts quickly."""


class MetarayError(Exception):
    """Its text is for the user."""
