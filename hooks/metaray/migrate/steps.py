"""What a migration consists of."""

from dataclasses import dataclass

Command = list[str]
"""The arguments of a kubectl command."""


@dataclass(frozen=True)
class Step:
    title: str
    commands: list[Command]
    warning: str = ""


@dataclass(frozen=True)
class Migration:
    steps: list[Step]
    warnings: list[str]
    """What the user has to know before running the steps, which includes the steps' own warnings."""

    @classmethod
    def of(cls, steps: list[Step], warnings: list[str] | None = None) -> "Migration":
        """Steps with one title, as for two Deployments of KubeRay, become one step."""
        commands: dict[str, list[Command]] = {}
        for step in steps:
            commands.setdefault(step.title, []).extend(step.commands)
        of_steps = [step.warning for step in steps if step.warning]
        return cls([Step(title, some) for title, some in commands.items()], [*(warnings or []), *of_steps])
