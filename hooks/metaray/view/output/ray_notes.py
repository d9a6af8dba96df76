"""Ray adds a note on the runtime environment, and a copy of the command, to the driver's own lines."""

import re

from metaray.kinds.rayjob.diagnosis import ray_text
from metaray.kinds.rayjob.output import excerpt
from metaray.kinds.rayjob.submission import before_driver

_SETTING_UP = re.compile(ray_text.SETTING_UP_NOTE)
_RUNNING = re.compile(ray_text.RUNNING_NOTE)


def is_note(line: str) -> bool:
    return bool(_SETTING_UP.match(line) or _RUNNING.match(line))


class NoteFilter:
    def __init__(self, entrypoint: str) -> None:
        self._command = excerpt.split(entrypoint.strip()) or [""]
        self._notes_end = 0
        self._has_seen_the_command = False

    def drivers_part(self, index: int, line: str) -> str:
        """What the driver has printed of a line, with the line's end if that is the driver's too."""
        if index == self._notes_end and _SETTING_UP.match(line):
            self._notes_end += 1
            return ""
        note = None if self._has_seen_the_command else _RUNNING.search(line)
        if note and self._is_rays(index, note):
            self._has_seen_the_command, self._notes_end = True, index + len(self._command)
            return line[: note.start()]
        return "" if index < self._notes_end else f"{line}\n"

    def _is_rays(self, index: int, note: re.Match[str]) -> bool:
        """Ray flushes it once the driver has started, so it can come after a quick driver's output, even in a line."""
        is_first = index <= 1 and index == self._notes_end and not note.start()
        command = note.string[note.end() :].removeprefix(before_driver.PREFIX)
        return is_first or command.strip() == self._command[0].strip()
