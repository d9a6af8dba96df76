"""The real hooks under seeded mixes of faults. `MODEL_RUNS=1000` searches deeper."""

import os

import pytest
from hypothesis import Phase, settings
from hypothesis.stateful import run_state_machine_as_test

from tests.model.machines import MACHINES

RUNS = int(os.environ.get("MODEL_RUNS", "30"))
PHASES = [Phase.generate, Phase.shrink]


@pytest.mark.parametrize("machine", MACHINES)
def test_no_mix_of_faults_breaks_a_promise(machine):
    run_state_machine_as_test(machine, settings=settings(max_examples=RUNS, stateful_step_count=25, phases=PHASES))
