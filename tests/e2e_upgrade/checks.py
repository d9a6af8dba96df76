"""What each test of an upgrade looks at."""

import os

import httpx
from prometheus_client.parser import text_string_to_metric_families

WAIT_FOR_THE_TEST = "echo run >> /tmp/runs; until [ -e /tmp/end ]; do sleep 0.5; done"


def has_synced(*kinds):
    """The hooks listen before Metacontroller calls them, and until it does an unchanged status proves nothing."""
    address = f"http://127.0.0.1:{os.environ.get('METARAY_LISTEN_PORT', '8000')}"
    try:
        text = httpx.get(f"{address}/metrics", trust_env=False, timeout=60).text
    except httpx.TransportError:
        return False
    samples = (sample for family in text_string_to_metric_families(text) for sample in family.samples)
    called = {
        s.labels["hook"] for s in samples if s.name == "metaray_hook_requests_total" and s.labels["code"] == "200"
    }
    return {f"/{kind.name.lower()}/sync" for kind in kinds} <= called
