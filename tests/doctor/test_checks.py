"""The checks as a Python program calls them."""

from metaray.clients.blocking import opened
from metaray.doctor.checks import check_installation


def test_a_check_that_may_not_read_says_so_and_the_others_go_on(api):
    api.special["/version"] = 200, {}
    api.special["/apis/ray.io/v1/rayjobs"] = 403, {}
    with opened(api.kubeconfig, None) as cluster_api:
        results = {result.name: result for result in check_installation(cluster_api)}
    assert [name for name, result in results.items() if not result.is_ok] == ["crds", "controllers", "children"]
    assert results["crds"].findings[0].startswith("The CRD rayclusters.ray.io is not installed")
    (finding,) = results["children"].findings
    assert finding.startswith("This could not be checked: ")
