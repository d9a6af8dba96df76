"""Why a job was not created."""


class RunError(Exception):
    """Its text is for the user."""


class BadOption(RunError):
    def __init__(self, option: str, complaint: str) -> None:
        super().__init__(f"{option}: {complaint}")
        self.option, self.complaint = option, complaint
