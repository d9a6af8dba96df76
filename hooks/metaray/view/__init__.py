"""One view of Ray objects, for every command and the console. There is no terminal code here.

`object_view.read` gives all about one object. `listing.Lister` gives a row for each. Both take the state, the cause
and the advice from `summary`. `follower.Follower` follows a job to its end.
"""
