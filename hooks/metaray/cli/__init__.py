"""The `metaray` command. It only reads: where something must change, it prints how."""
