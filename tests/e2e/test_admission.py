"""The admission policies on a real API server, as `make dev` installs them."""

import pytest

from metaray.clients.kubernetes import path_of
from metaray.install import admission
from metaray.kube.kinds import RAY_CRON_JOB, Kind
from tests.install.mistakes import CASES, PILING_UP


@pytest.fixture(autouse=True)
def policies(kube):
    found = kube.call("GET", path_of(admission.POLICY, ""))
    if not found:
        pytest.skip("this Kubernetes has no ValidatingAdmissionPolicy")
    return found["items"]


def test_each_mistake_is_named_at_once_and_no_near_miss_is(kube):
    for manifest, field in CASES:
        kind = Kind(manifest["apiVersion"], manifest["kind"], f"{manifest['kind'].lower()}s")
        response = kube.http.post(f"{kube.path(kind)}?dryRun=All", json=manifest)
        warning = "".join(text for text in response.headers.get_list("warning") if admission.CAUTIONS not in text)
        if response.status_code == 422:  # the schema comes first
            assert field, response.text
            assert field in response.text
        else:
            assert (response.status_code, f"{field}: " in warning, bool(warning)) == (201, bool(field), bool(field))


def test_a_cron_job_that_keeps_a_cluster_for_every_tick_gets_a_warning(kube):
    for manifest, piles_up in PILING_UP:
        response = kube.http.post(f"{kube.path(RAY_CRON_JOB)}?dryRun=All", json=manifest)
        is_warned = "every tick leaves a cluster running" in response.headers.get("warning", "")
        assert (response.status_code, is_warned) == (201, piles_up), manifest


def test_the_expressions_pass_the_type_check(policies):
    ours = [policy for policy in policies if policy["metadata"]["name"].startswith("metaray-")]
    assert [policy["status"].get("typeChecking") or {} for policy in ours] == [{}] * 6
