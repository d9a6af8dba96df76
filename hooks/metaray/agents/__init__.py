"""Programs that run inside child pods, where they change Ray on the hooks' behalf.

Their source is the container's command, so they use the standard library alone, and Python 3.8. They may import one
another only as `from metaray.agents.<module> import <names>` on one line.
"""
