"""Why there are no steps."""

from metaray.errors import MetarayError


class MigrateError(MetarayError):
    pass


class KubeRayCannotServe(MigrateError):
    """Objects ask for what KubeRay would not do."""

    def __init__(self, refusals: list[str]) -> None:
        advice = "Change or delete these objects first. To remove metaray and start no KubeRay, use --uninstall"
        lines = ["KubeRay cannot take these over as they are:", *(f"  {text}" for text in refusals), advice]
        super().__init__("\n".join(lines))
        self.refusals = refusals
