"""The parsers that have no property test beside their own tests: what they read, and that no text makes them raise."""

import json
import math
from datetime import timedelta
from decimal import Decimal

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from metaray import files
from metaray.api.raycluster import RayClusterSpec
from metaray.kinds.raycluster.ray_release import RayRelease
from metaray.kinds.raycluster.raycluster import Cluster
from metaray.kinds.raycluster.template import ray_start
from metaray.kube import duration, int_or_percent, names, quantity
from metaray.protocol import large_request
from metaray.protocol.objects import Meta
from metaray.protocol.request import CompositeRequest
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


@given(st.integers(0, 9999), st.integers(0, 999), st.integers(0, 999), st.integers(1, 9999))
def test_a_duration_is_the_sum_of_its_parts(hours, minutes, seconds, milliseconds):
    expected = timedelta(hours=hours, minutes=minutes, seconds=seconds, milliseconds=milliseconds)
    assert duration.parse(f"{hours}h{minutes}m{seconds}s{milliseconds}ms") == expected


@pytest.mark.parametrize(
    ("text", "microseconds"),
    [("+.5s", 500_000), ("1.s", 10**6), ("1s1s", 2 * 10**6), ("3us", 3), ("3µs", 3), ("3μs", 3), ("2000ns", 2)],
)
def test_a_duration_has_the_value_that_go_gives_it(text, microseconds):
    assert duration.parse(text) == timedelta(microseconds=microseconds)


@pytest.mark.parametrize(
    "text", ["1d", "1w", "1mm", "1y", "1h1d", "٣s", "1 s", "1s\n", "1S", ".s", "1.2.3s", "1e3s", "+-1s", "2562048h"]
)
def test_what_go_refuses_is_no_duration(text):
    assert duration.parse(text) is None


def test_a_bare_number_can_count_as_seconds():
    assert [duration.parse_or_seconds(text) for text in ("90", "90m", "0", "1.5", "²", "")] == [
        timedelta(seconds=90),
        timedelta(minutes=90),
        *[None] * 4,
    ]


@pytest.mark.parametrize(
    ("text", "number"), [("500m", "0.5"), ("1.5Gi", 3 * 2**29), ("2k", 2000), ("1e3", 1000), ("1E", 10**18), ("-1", -1)]
)
def test_a_quantity_has_the_value_of_its_suffix(text, number):
    assert quantity.parse(text) == Decimal(number)


@given(text_like("0123456789.+-eEKMGimn"))
def test_a_quantity_is_finite_or_none(text):
    parsed = quantity.parse(text)
    assert parsed is None or (parsed.is_finite() and quantity.text(parsed))
    if parsed is not None:
        assert 0 <= quantity.parse(quantity.text(parsed)) - parsed <= Decimal("0.001")


@given(text_like("0123456789%-\n"), st.integers(0, 10_000), st.booleans())
def test_a_valid_percentage_is_within_the_total(text, total, rounds_up):
    assert not int_or_percent.is_valid(text) or 0 <= int_or_percent.count(text, total, rounds_up=rounds_up) <= total


@given(st.integers(0, 100), st.integers(0, 10_000))
def test_a_percentage_is_rounded_as_asked(percent, total):
    exact = Decimal(percent * total) / 100
    counts = [int_or_percent.count(f"{percent}%", total, rounds_up=rounds_up) for rounds_up in (False, True)]
    assert counts == [math.floor(exact), math.ceil(exact)]


@given(st.text(), st.integers(0, 2**31))
def test_any_series_gives_a_suffix_that_fits_a_name(series, serial):
    assert names.is_dns_1123(names.suffix(series, serial))


def cluster_of(version, pod, **fields):
    spec = cluster_spec(rayVersion=version, headGroupSpec=head(template=pod, **fields))
    return Cluster(Meta(name="demo"), RayClusterSpec.model_validate(spec), Settings())


@pytest.mark.parametrize(
    ("version", "image", "release"),
    [
        ("2.9.3", "rayproject/ray:2.61.0", (2, 9)),
        (" v2.61", "trainer:1.4.0", (2, 61)),
        ("nightly", "mirror:5000/rayproject/ray-ml:2.55.0-py311@sha256:1", (2, 55)),
        ("", "docker.io/rayproject/ray:2.61.0", (2, 61)),
        ("", "[fd00::1]:5000/ray:2.55.0", (2, 55)),
        ("", "trainer:2.55.0", None),
        ("", "rayproject/ray:1.13.0", None),
        ("2", "rayproject/ray:latest", None),
        ("2.6100", "mirror:2.5/ray", None),
    ],
)
def test_the_release_is_that_of_ray_version_or_else_of_rays_own_image(version, image, release):
    assert cluster_of(version, template(image=image)).release == release


@given(st.integers(2, 999), st.integers(0, 999), st.sampled_from(["", ".0", ".1rc0", ".0-py311-gpu"]))
def test_a_release_is_read_and_compared_by_its_numbers(major, minor, rest):
    release = RayRelease.parse(f"{major}.{minor}{rest}")
    assert (release.major, release.minor) == (major, minor)
    assert RayRelease.of_image(f"rayproject/ray:{major}.{minor}{rest}") == RayRelease.parse(str(release)) == release
    assert (release >= RayRelease(major, 61)) == (minor >= 61)


@pytest.mark.parametrize(
    ("written", "resources"),
    [
        ("""'{"a": 1}'""", {"a": 1}),
        (r'''"{\"a\": 0.5}"''', {"a": 0.5}),
        ('{"a": 1}', {"a": 1}),
        ("'[1]'", None),
        ("$RESOURCES", None),
    ],
)
def test_resources_are_read_however_they_are_quoted(written, resources):
    assert ray_start.read_resources(written) == resources


@given(text_like("v0123456789.:/@ray"), text_like("'\"\\{}:, 1aGPU"), text_like("0123456789.e-Gi"))
def test_any_version_and_resources_give_a_start_line_or_a_problem(version, written, amount):
    pod = template(image=version, resources={"limits": {"aws.amazon.com/neuroncore": "1"}})
    for fields in ({"rayStartParams": {"resources": written, "port": amount}}, {"resources": {"CPU": amount}}):
        cluster = cluster_of(version, pod, **fields)
        assert cluster.release is None or cluster.release == RayRelease.parse(str(cluster.release))
        problems = list(ray_start.problems(cluster.head))
        assert problems or ray_start.start_line(cluster, cluster.head).startswith("ray start --head --block ")


@given(st.binary(max_size=20) | text_like('{}[]":,\\u \n\t-&*!d8').map(lambda text: text.encode(errors="replace")))
def test_any_file_gives_documents_or_an_error_that_names_it(tmp_path_factory, content):
    path = tmp_path_factory.getbasetemp() / "manifest"
    path.write_bytes(content)
    try:
        assert isinstance(files.read_documents(path), list)
    except files.FileError as error:
        assert str(error).startswith(str(path))


@given(st.dictionaries(st.text(max_size=5), JSON, max_size=3))
def test_a_json_file_is_read_as_it_was_written(tmp_path_factory, value):
    path = tmp_path_factory.getbasetemp() / "manifest"
    path.write_text(json.dumps({"a": json.dumps(value, ensure_ascii=False)}, indent="\t"))
    assert json.loads(files.read_documents(path)[0].value["a"]) == value


SAVED_AS = [
    lambda text: text.encode("utf-8-sig"),
    lambda text: text.replace("\n", "\r\n").encode(),
    lambda text: text.replace("\n", "\r\r\n").encode(),
    lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    lambda text: f"\ufeff{text}".encode("utf-16-be"),
]
VALUE = {"first": "é \U0001f600", "script": "a \\\n  b\n", "last": [1, True]}


@pytest.mark.parametrize("save", SAVED_AS, ids=["BOM", "CRLF", "CRLF twice", "UTF-16", "UTF-16BE"])
@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("first: é \U0001f600\nscript: |\n  a \\\n    b\nlast: [1, true]\n", 5),
        (json.dumps(VALUE, indent="\t", ensure_ascii=False), 4),
    ],
    ids=["YAML", "JSON"],
)
def test_however_a_file_was_saved_it_has_the_same_values_on_the_same_lines(tmp_path, save, text, line):
    (tmp_path / "file").write_bytes(save(text))
    (document,) = files.read_documents(tmp_path / "file")
    assert (document.value, document.line_of(("last",))) == (VALUE, line)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_that_were_joined_keep_their_values(tmp_path, encoding):
    (tmp_path / "yaml").write_bytes(2 * f"---\n{yaml.dump(VALUE)}".encode(encoding))
    (tmp_path / "json").write_bytes(2 * json.dumps(VALUE).encode(encoding))
    assert [document.value for document in files.read_documents(tmp_path / "yaml")] == [VALUE, VALUE]
    assert [document.value for document in files.read_documents(tmp_path / "json")] == [[VALUE, VALUE]]


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (b"a: 1\nb: \xe9\n", ":2: is not UTF-8 text; save it as UTF-8"),
        ("a: éééééé\nb: \x07\n\n".encode("utf-16"), ":2: special characters are not allowed"),
    ],
)
def test_a_bad_character_is_named_by_its_line(tmp_path, content, complaint):
    (tmp_path / "file").write_bytes(content)
    with pytest.raises(files.FileError, match=complaint):
        files.read_documents(tmp_path / "file")


@given(
    st.dictionaries(st.sampled_from(["parent", "children", "controller"]), JSON | st.just({"metadata": {"name": "a"}}))
)
def test_a_large_request_is_parsed_as_a_small_one_or_malformed(request_):
    body = json.dumps(request_).encode()
    try:
        small = CompositeRequest.model_validate_json(body)
    except ValueError:
        with pytest.raises(large_request.Malformed):
            large_request.parse(body, is_decorator=False)
    else:
        assert (large_request.parse(body, is_decorator=False), small.parent.name) == (small, "a")
