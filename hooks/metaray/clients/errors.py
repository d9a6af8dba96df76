"""Why the cluster cannot be read. This module imports nothing, so that a command starts quickly."""


class NoCluster(Exception):
    pass


class Unreadable(Exception):
    def __init__(self, message: str, code: int = 0) -> None:
        super().__init__(message)
        self.code = code
