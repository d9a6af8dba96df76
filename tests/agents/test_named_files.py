"""The files that a runtime environment names, as the submitter sends them to Ray."""

import io
import re
import zipfile

import pytest

from metaray.agents.named_files import WORKING_DIR, NamedFiles
from metaray.agents.package import NAMED_PART, folder_for

WHEEL = "lib-1.0-py3-none-any.whl"


@pytest.fixture
def resolve(tmp_path):
    def resolved(environment, files=None):
        for name, content in (files or {}).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return NamedFiles(environment, str(tmp_path))

    return resolved


def names_in(named, uri):
    return zipfile.ZipFile(io.BytesIO(named.packages[uri.removeprefix("gcs://")])).namelist()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("tool", ["pip", "uv"])
def test_a_file_of_requirements_is_sent_as_its_lines(resolve, tool, encoding):
    text = "# pinned\r\na==1 \\\r\n  --hash=sha256:00\r\n\r\n-f https://host/wheels\r\n--find-links=/wheels\r\n"
    lines = ["a==1   --hash=sha256:00", "-f https://host/wheels", "--find-links=/wheels"]
    assert resolve({tool: "./deps.txt"}, {"deps.txt": text.encode(encoding)}).env[tool] == lines
    assert resolve({tool: {"packages": "deps.txt", "x": 1}}).env[tool] == {"packages": lines, "x": 1}


def test_a_file_that_names_its_neighbours_or_is_long_is_read_in_its_place(resolve):
    files = {"deps/my list.txt": "-c pins.txt", "long.txt": "package==1\n" * 3000}
    assert resolve({"pip": "deps/my list.txt"}, files).env["pip"][0] == f'-r "{WORKING_DIR}/deps/my list.txt"'
    assert resolve({"pip": "long.txt"}).env["pip"][0] == f"-r {WORKING_DIR}/long.txt"


FILES = {
    "deps/all.txt": f"-r base.txt\n--constraint=../pins.txt\n{WORKING_DIR}/{WHEEL}[extra]",
    "deps/base.txt": "a\n-r all.txt\n--find-links ../wheels",
    "pins.txt": "a==1",
    "wheels/a.whl": "",
    "environment.yml": f"dependencies: [numpy, {{pip: ['-r {WORKING_DIR}/deps/all.txt']}}]",
    WHEEL: "",
    "train.py": "",
}


@pytest.mark.parametrize(
    "environment",
    [
        {"pip": "deps/all.txt"},
        {"uv": "deps/all.txt"},
        {"pip": [f"-r {WORKING_DIR}/deps/all.txt"]},
        {"conda": "environment.yml"},
    ],
    ids=str,
)
@pytest.mark.parametrize("edited", ["deps/base.txt", "pins.txt", "wheels/a.whl", WHEEL, "train.py"])
def test_rays_cache_is_missed_exactly_when_a_file_of_the_requirements_has_changed(resolve, environment, edited):
    (tool,) = environment
    before = resolve(environment, FILES).env[tool]
    after = resolve(environment, {edited: FILES[edited] + "\nb"}).env[tool]
    assert (before == after) == (edited == "train.py")


def test_an_editable_package_is_installed_again_for_each_working_directory(resolve):
    environment = {"pip": [f"-e {WORKING_DIR}/lib"]}
    assert resolve(environment, {"lib/setup.py": ""}).env["pip"] != resolve(environment, {"train.py": ""}).env["pip"]


def test_requirements_in_a_working_dir_that_we_do_not_pack_change_with_it(tmp_path):
    def lines(place):
        return NamedFiles({"working_dir": place, "pip": "deps.in"}, "").env["pip"]

    assert lines("s3://code/1.zip") == lines("s3://code/1.zip") != lines("s3://code/2.zip")
    (tmp_path / "deps.in").write_text("a==1")
    before = lines(str(tmp_path))
    (tmp_path / "deps.in").write_text("a==2")
    assert lines(str(tmp_path)) != before


def test_a_conda_file_is_sent_as_a_mapping_and_a_name_as_it_is(resolve):
    assert resolve({"conda": "a.yaml"}, {"a.yaml": "dependencies: [b]"}).env["conda"] == {"dependencies": ["b"]}
    assert resolve({"conda": "base"}, {"base": ""}).env["conda"] == "base"
    with pytest.raises(ValueError, match=r"conda: a\.yaml cannot be read"):
        resolve({"conda": "a.yaml"}, {"a.yaml": "["})


def test_each_module_is_a_package_of_its_own(resolve):
    files = {"src/lib/__init__.py": "", "src/library.py": "", WHEEL: "1"}
    environment = {"py_modules": ["src/lib/", "./src/library.py", WHEEL, "s3://a/b.zip", "/in/the/image"]}
    named = resolve(environment, files)
    folder, file, wheel, *others = named.env["py_modules"]
    assert (names_in(named, folder), names_in(named, file)) == (["lib/__init__.py"], ["library.py"])
    assert others == ["s3://a/b.zip", "/in/the/image"]
    assert re.fullmatch(r"gcs://lib-1\.0-\d\w+-py3-none-any\.whl", wheel)
    assert resolve(environment, {WHEEL: "2"}).env["py_modules"][2] != wheel


def test_what_run_has_sent_for_a_path_comes_first_and_is_no_working_directory(resolve):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(f"{folder_for('deps.txt')}/deps.txt", "named")
        archive.writestr(f"{folder_for('..')}/lib/a.py", "")
    environment = {"pip": "deps.txt", "py_modules": [".."]}
    named = resolve(environment | {"working_dir": "s3://a/b.zip"}, {f"{NAMED_PART}0": buffer.getvalue()})
    assert (named.env["working_dir"], names_in(named, *named.env["py_modules"])) == ("s3://a/b.zip", ["lib/a.py"])
    assert "working_dir" not in resolve(environment).env
    named = resolve(environment, {"deps.txt": "mounted"})
    assert (named.env["pip"], names_in(named, named.env["working_dir"])) == (["named"], ["deps.txt"])


@pytest.mark.parametrize(
    "environment", [{"pip": 1, "uv": {"packages": 1}, "conda": [1], "py_modules": 1}, {"pip": [1]}]
)
def test_a_value_of_the_wrong_type_is_left_for_ray_to_refuse(environment):
    assert NamedFiles(environment, "").env == environment
