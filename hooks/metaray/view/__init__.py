"""One view of Ray objects, for every command and the console. There is no terminal code here.

`object_view.read` gives all about one object. `summary.of` gives the state of any object, for lists and trees alike.
"""
