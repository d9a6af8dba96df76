"""What a client has to say while it works."""

import warnings


class Progress:
    """By default only the warnings are passed on, to Python's `warnings`. Override what you want to show.

    Each method is called in a thread of the caller's, and never in the one that reads the cluster.
    """

    def step(self, text: str) -> None:
        """What is being done, such as which files are sent."""

    def waiting(self, text: str) -> None:
        """What an object waits for at present. It is empty once that is nothing."""

    def note(self, text: str) -> None:
        """Something that has happened, such as the end of an attempt."""

    def warning(self, text: str) -> None:
        """Such as an admission policy's."""
        warnings.warn(text.strip(), stacklevel=2)

    def downloading(self, path: str, done: int, size: int) -> None:
        """How many bytes of a result have arrived."""

    def caveat(self, text: str) -> None:
        """What a download has replaced or left out."""
        self.warning(text)

    def missed_lines(self, notes: list[str]) -> None:
        """An output has ended, and lacked some lines. The notes, which `note` has had, say which."""
        self.warning("\n".join(["Some of the output is missing.", *notes]))
