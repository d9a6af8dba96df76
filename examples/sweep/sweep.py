"""Runs train.py once for each learning rate, and names the best: python sweep.py --pool small"""

import argparse
import secrets
from pathlib import Path

from metaray.client import Client

RATES = ["0.01", "0.3", "1.5"]

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--namespace")
place = parser.add_mutually_exclusive_group(required=True)
place.add_argument("--pool")
place.add_argument("--cluster")
options = parser.parse_args()

client, sweep = Client(options.namespace), f"rates-{secrets.token_hex(3)}"
jobs = {
    rate: client.run(
        ["python", "train.py", rate],
        pool=options.pool,
        cluster=options.cluster,
        working_dir=Path(__file__).parent,
        labels={"sweep": sweep},
    )
    for rate in RATES
}
print(f"Started {len(jobs)} jobs with the label sweep={sweep}")

losses = {}
for rate, job in jobs.items():
    result = job.wait()
    if result.succeeded:
        (line,) = (line for line in job.logs() if line.startswith("loss="))
        losses[rate] = float(line.removeprefix("loss="))
        print(f"{rate}: loss {losses[rate]}")
    else:
        print(f"{rate}: {result.cause}: {result.message}")

if not losses:
    raise SystemExit("No job succeeded")
print(f"The best rate is {min(losses, key=losses.__getitem__)}")
