"""Why an installation or a removal has stopped."""

from metaray.errors import MetarayError


class InstallError(MetarayError):
    pass
