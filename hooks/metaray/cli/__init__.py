"""The `metaray` command. It only reads: it hands each change to the user's kubectl, or prints it."""
