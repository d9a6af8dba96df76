"""Brings the files that a job's driver wrote back to this machine, through the user's kubectl.

`request` asks for them when a job is made, and `fetching` gets them once it has finished.
"""
