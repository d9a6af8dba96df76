"""Schemathesis on every route, from the OpenAPI document that the hooks serve."""

import schemathesis
from hypothesis import settings
from schemathesis.checks import not_a_server_error

from metaray.server.app import create_app
from metaray.settings import Settings

schema = schemathesis.openapi.from_asgi("/openapi.json", create_app(Settings()))
schema.config.phases.coverage.enabled = False  # it takes minutes
schema.config.generation.update(deterministic=True, database="none")


@schema.parametrize()
@settings(max_examples=15)
def test_no_request_is_an_error_of_ours(case):
    assert case.call_and_validate(checks=[not_a_server_error]).status_code < 500
