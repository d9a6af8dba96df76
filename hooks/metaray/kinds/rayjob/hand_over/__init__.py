"""How a cluster goes from a pool to a job.

1. `queue`: the decorator of RayJobs labels a job that needs a cluster, which makes Metacontroller call the pool.
2. `grant`: the pool labels a ready spare with that job's UID.
3. `transfer`: a second decorator makes the cluster the job's child.
4. `receipt`: the job stores the cluster's name, and only then submits.
"""
