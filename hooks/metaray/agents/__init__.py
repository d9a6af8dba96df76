"""Programs that run beside Ray: in child pods, where they change it on the hooks' behalf, or under `kubectl exec`.

The commands import some of them too, so that both sides follow the same rules.

Their source is a command's argument, so they use the standard library alone, and Python 3.8. They may import one
another only as `from metaray.agents.<module> import <names>` on one line.
"""
