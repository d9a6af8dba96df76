import pytest

from metaray.settings import Settings


@pytest.mark.parametrize(
    ("written", "api_server", "family"),
    [
        ("", "https://10.96.0.1:443", "IPv4"),
        ("", "https://kubernetes.example:6443", "IPv4"),
        ("", "https://[fd00:10:96::1]:443", "IPv6"),
        ("IPv6", "https://kubernetes.example:6443", "IPv6"),
        ("IPv4", "https://[fd00:10:96::1]:443", "IPv4"),
    ],
)
def test_the_family_is_that_of_the_api_server_unless_it_is_set(written, api_server, family):
    assert Settings.model_validate({"ipFamily": written}).on_cluster(api_server).ip_family == family
