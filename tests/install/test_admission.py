"""The policies against the hooks' own validation. `tests/e2e/test_admission.py` does the same on a real API server."""

import json
import re
from functools import cache

import celpy
import pytest
from click.testing import CliRunner

from metaray.cli.main import main
from metaray.install import admission
from metaray.plan import dry_run
from metaray.routes import VALIDATORS
from metaray.settings import Settings
from tests.install.mistakes import CASES, PILING_UP
from tests.manifests import cluster, group

POLICIES = {
    obj["metadata"]["name"]: obj["spec"] for obj in admission.policies() if obj["kind"] == admission.POLICY.name
}
_CEL = celpy.Environment()


@cache
def program(expression):
    return _CEL.program(_CEL.compile(expression))


def objections(obj, old=None, name=None):
    policy, variables = POLICIES[name or f"metaray-{obj['kind'].lower()}s"], celpy.json_to_cel({})
    scope = {"object": celpy.json_to_cel(obj), "oldObject": celpy.json_to_cel(old), "variables": variables}
    if not all(program(entry["expression"]).evaluate(scope) for entry in policy["matchConditions"]):
        return []
    for variable in policy["variables"]:
        variables[celpy.json_to_cel(variable["name"])] = program(variable["expression"]).evaluate(scope)
    broken = (rule for rule in policy["validations"] if not program(rule["expression"]).evaluate(scope))
    return [str(program(rule["messageExpression"]).evaluate(scope)) for rule in broken]


def fields(complaints):
    """The policy names a group by its name, and the hooks by its index."""
    return sorted({re.sub(r"\[.*\]", "[]", str(complaint).partition(": ")[0]) for complaint in complaints})


@pytest.mark.parametrize(("manifest", "field"), CASES, ids=[f"{m['kind']}-{f}" for m, f in CASES])
def test_the_policy_names_the_fields_that_the_hooks_name(manifest, field):
    validator = next(validator for kind, validator in VALIDATORS.items() if kind.name == manifest["kind"])
    problems = validator.validate(dry_run.sync_of(dry_run.as_parent(manifest, "team"), {}, Settings())).problems
    named = fields(objections(manifest))
    assert named == fields(problems)
    assert [path.endswith(field) for path in named] == ([True] if field else [])


def test_a_stored_mistake_stops_no_finalizer_and_no_deletion():
    stored = cluster(group(minReplicas=-1), name="1st")
    edited = json.loads(json.dumps(stored).replace('"replicas": 1', '"replicas": 2'))
    deleted = edited | {"metadata": {"name": "1st", "deletionTimestamp": "2030-01-01T00:00:00Z"}}
    assert (objections(stored, stored), objections(deleted, stored)) == ([], [])
    assert objections(edited, stored) == ["spec.workerGroupSpecs[small].minReplicas: cannot be negative"]


@pytest.mark.parametrize(("manifest", "piles_up"), PILING_UP)
def test_a_cron_job_that_keeps_every_cluster_gets_the_same_warning_from_the_policy_and_from_plan(manifest, piles_up):
    warnings = objections(manifest, name=admission.CAUTIONS)
    planned = CliRunner().invoke(main, ["plan", "-"], input=json.dumps(manifest))
    assert (objections(manifest), planned.exit_code, len(warnings)) == ([], 0, piles_up)
    assert [line.partition("RayCronJob/cron: ")[2] for line in planned.stderr.splitlines()] == warnings
