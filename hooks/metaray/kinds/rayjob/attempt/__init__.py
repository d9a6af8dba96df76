"""One attempt of a job: what it goes by, its record, its limits, and whether another follows."""
