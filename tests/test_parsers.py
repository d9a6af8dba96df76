"""Any text, through each parser of ours that has no property test beside its own tests."""

import contextlib
import json

import click
from hypothesis import given
from hypothesis import strategies as st

from metaray.api.raycluster import RayClusterSpec
from metaray.cli import files
from metaray.kinds.raycluster.raycluster import Cluster
from metaray.kinds.raycluster.template import ray_start
from metaray.kube import duration, int_or_percent, names, quantity
from metaray.protocol import large_request
from metaray.protocol.objects import Meta
from metaray.settings import Settings
from tests.manifests import cluster_spec, head, template

JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=5), inner, max_size=3),
    max_leaves=8,
)


def text_like(alphabet):
    return st.text(alphabet, max_size=12) | st.text(max_size=6)


@given(text_like("0123456789.+-hmsnuµ"))
def test_a_duration_is_positive_or_none(text):
    parsed = duration.parse(text)
    assert parsed is None or parsed.total_seconds() > 0


@given(text_like("0123456789.+-eEKMGimn"))
def test_a_quantity_is_finite_or_none(text):
    parsed = quantity.parse(text)
    assert parsed is None or (parsed.is_finite() and quantity.text(parsed))


@given(text_like("0123456789%-\n"), st.integers(0, 10_000), st.booleans())
def test_a_valid_percentage_is_within_the_total(text, total, rounds_up):
    assert not int_or_percent.is_valid(text) or 0 <= int_or_percent.count(text, total, rounds_up=rounds_up) <= total


@given(st.text(), st.integers(0, 2**31))
def test_any_series_gives_a_suffix_that_fits_a_name(series, serial):
    assert names.is_dns_1123(names.suffix(series, serial))


@given(text_like("v0123456789.:/@ray"), text_like("'\"\\{}:, 1aGPU"), text_like("0123456789.e-Gi"))
def test_any_version_and_resources_give_a_start_line_or_a_problem(version, written, amount):
    pod = template(image=version, resources={"limits": {"aws.amazon.com/neuroncore": "1"}})
    for fields in ({"rayStartParams": {"resources": written, "port": amount}}, {"resources": {"CPU": amount}}):
        spec = RayClusterSpec.model_validate(
            cluster_spec(rayVersion=version, headGroupSpec=head(template=pod, **fields))
        )
        cluster = Cluster(Meta(name="demo"), spec, Settings())
        assert cluster.release is None or len(cluster.release) == 2
        problems = list(ray_start.problems(cluster.head))
        assert problems or ray_start.start_line(cluster, cluster.head).startswith("ray start")


@given(st.binary(max_size=20) | text_like('{}[]":,\\u \n\t-&*!d8').map(lambda text: text.encode(errors="replace")))
def test_any_file_gives_documents_or_an_error_that_names_it(tmp_path_factory, content):
    path = tmp_path_factory.getbasetemp() / "manifest"
    path.write_bytes(content)
    try:
        assert isinstance(files.read_documents(path), list)
    except click.ClickException as error:
        assert error.message.startswith(str(path))


@given(st.dictionaries(st.text(max_size=5), JSON, max_size=3))
def test_a_json_file_is_read_as_it_was_written(tmp_path_factory, value):
    path = tmp_path_factory.getbasetemp() / "manifest"
    path.write_text(json.dumps({"a": json.dumps(value, ensure_ascii=False)}, indent="\t"))
    assert json.loads(files.read_documents(path)[0].value["a"]) == value


@given(
    st.dictionaries(st.sampled_from(["parent", "children", "controller"]), JSON | st.just({"metadata": {"name": "a"}}))
)
def test_a_large_request_is_parsed_or_malformed(request_):
    with contextlib.suppress(large_request.Malformed):
        assert large_request.parse(json.dumps(request_).encode(), is_decorator=False).parent.name == "a"
