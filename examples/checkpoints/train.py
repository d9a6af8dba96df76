"""Counts through its steps, and after a lost attempt goes on at the last checkpoint.

metaray run --image docker.io/rayproject/ray:2.61.0 --volume runs:/runs --retry-on Disrupted \\
    -- python train.py /runs/first 600
"""

import json
import os
import sys
import time
from pathlib import Path


def load(checkpoint: Path) -> dict[str, int]:
    if not checkpoint.exists():
        return {"step": 0, "total": 0}
    return json.loads(checkpoint.read_text())


def save(checkpoint: Path, state: dict[str, int]) -> None:
    """The pod can go at any moment, so a checkpoint takes the old one's place only when it is whole."""
    unfinished = checkpoint.with_suffix(".unfinished")
    with unfinished.open("w") as file:
        json.dump(state, file)
        file.flush()
        os.fsync(file.fileno())
    unfinished.replace(checkpoint)


folder, steps = Path(sys.argv[1]), int(sys.argv[2])
folder.mkdir(parents=True, exist_ok=True)
checkpoint = folder / "checkpoint.json"
state = load(checkpoint)
print(f"Attempt {os.environ.get('METARAY_JOB_ATTEMPT', '1')} starts after step {state['step']}", flush=True)
for step in range(state["step"] + 1, steps + 1):
    time.sleep(1)  # the work
    state = {"step": step, "total": state["total"] + step}
    save(checkpoint, state)
    print(f"Step {step} of {steps}", flush=True)
print(f"The total is {state['total']}")
