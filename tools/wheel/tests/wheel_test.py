"""The whole package, as pip builds and installs it, away from the checkout."""

import os
import re
import signal
import subprocess
import sys
import tomllib
import zipfile
from email import message_from_bytes
from pathlib import Path

import pytest
from packaging.requirements import Requirement

ROOT = Path(__file__).resolve().parents[3]
MATRIX = ROOT / "client/examples/matrix.npy"


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def environment_of(packages):
    return Path(run(ROOT / "tools/environment", ROOT / packages).strip())


BUILD_PREFIX = environment_of("tools/build/packages.txt")
GLIBC = BUILD_PREFIX / "x86_64-conda-linux-gnu/sysroot/lib64"
OLD_RUNTIME = environment_of("tools/wheel/tests/old_runtime_packages.txt") / "lib"
NEIGHBOURS = run(
    ROOT / "tools/pip_packages", "pip_packages.txt", "packages.txt", cwd=ROOT / "client/python"
).strip()


class Installation:
    """A clean virtual environment, with what pip installs from `source`."""

    def __init__(self, folder, source):
        self.folder = folder
        self.scratch = folder / "scratch"
        self.scratch.mkdir()
        run(sys.executable, "-m", "venv", folder)
        run(folder / "bin/pip", "install", source, env={**os.environ, "TMPDIR": str(self.scratch)})
        [self.package] = folder.glob("lib/python3.??/site-packages/tensorreduce")
        self.variables = {"PATH": f"{folder}/bin:/usr/bin:/bin", "HOME": str(folder)}

    def run(self, *command, **variables):
        return run(*command, cwd=self.folder, env=self.variables | variables, timeout=300)


@pytest.fixture(scope="session")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", folder, ".", cwd=ROOT)
    [wheel] = folder.iterdir()
    return wheel


@pytest.fixture(scope="session")
def from_wheel(wheel, tmp_path_factory):
    return Installation(tmp_path_factory.mktemp("from wheel"), wheel)


@pytest.fixture(scope="session")
def from_git(tmp_path_factory):
    return Installation(tmp_path_factory.mktemp("from_git"), f"git+{ROOT.as_uri()}")


@pytest.fixture(params=["from_wheel", "from_git"])
def installed(request):
    return request.getfixturevalue(request.param)


def test_the_example_of_the_readme_prints_what_its_comments_say(installed):
    example = re.search(r"^```python\n(.*?)^```$", (ROOT / "README.md").read_text(), re.M | re.S)[1]
    printed = installed.run("python", "-c", example).splitlines()
    assert printed
    assert [line for line in printed if f"# {line}" not in example] == []


def test_it_reduces_in_process_and_on_its_own_server(installed):
    script = """
import tensorreduce as tr
with tr.serve() as client:
    print(tr.__file__, tr.sum([[1, 2], [3, 4]], axis=1), client.sum([[1, 2], [3, 4]], axis=0))
"""
    assert installed.run("python", "-c", script) == f"{installed.package}/__init__.py [3 7] [4 6]\n"


def test_the_programs_are_on_the_path(installed):
    assert installed.run("reducectl", "sum", MATRIX, "--dim", "1") == "[ 6. 22. 38.]\n"
    assert re.fullmatch(r"reduced [\d.]+\n", installed.run("reduced", "--version"))


def test_a_build_from_a_url_leaves_no_files(from_git):
    assert list(from_git.scratch.iterdir()) == []


def test_an_editable_install_is_refused_with_advice(tmp_path):
    command = [sys.executable, "-m", "pip", "install", "--target", tmp_path, "--editable", ROOT]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode and "Only the pure client, in client/python" in done.stderr


def test_a_command_does_not_import_the_package(from_wheel):
    imports = from_wheel.run("sh", "-c", "reducectl --version 2>&1", PYTHONPROFILEIMPORTTIME="1")
    names = re.findall(r"\| +(\S+)$", imports, re.M)
    assert "_tensorreduce_launcher" in names
    assert not {"tensorreduce", "numpy"} & set(names)


def test_a_command_ends_quietly_when_its_reader_has_gone(from_wheel):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer) as pipe:
        code = subprocess.call(["reducectl", "--help"], stdout=pipe, env=from_wheel.variables)
    assert code == -signal.SIGPIPE


def test_it_has_the_dependencies_of_the_client_and_one_more(wheel):
    client = tomllib.loads((ROOT / "client/python/pyproject.toml").read_text())["project"]
    [record] = [
        path / "METADATA" for path in zipfile.Path(wheel).iterdir() if path.suffix == ".dist-info"
    ]
    metadata = message_from_bytes(record.read_bytes())
    needs = {
        need for need in map(Requirement, metadata.get_all("Requires-Dist")) if not need.marker
    }
    extra = needs ^ set(map(Requirement, client["dependencies"]))
    assert [need.name for need in extra] == ["nanobind-backend"]
    assert metadata.get_all("Provides-Extra") == sorted(client["optional-dependencies"])


def test_the_docs_name_the_glibc_of_its_tag(wheel):
    minor = re.fullmatch(r".*-cp311-abi3-manylinux_2_(\d+)_x86_64\.whl", wheel.name)[1]
    assert f"glibc 2.{minor} or later" in (ROOT / "docs/python.md").read_text()


def loaded_on_the_oldest_glibc(file, *folders):
    """The folders of the libraries that a file loads. A missing symbol version is an error."""
    path = ":".join(map(str, [GLIBC, *folders]))
    command = [GLIBC / "ld-linux-x86-64.so.2", "--inhibit-cache", "--library-path", path, file]
    listing = subprocess.check_output(
        command, env={"LD_TRACE_LOADED_OBJECTS": "1"}, stderr=subprocess.STDOUT, text=True
    )
    assert "not found" not in listing
    return {Path(os.path.normpath(found)).parent for found in re.findall(r"=> (.+) \(0x", listing)}


@pytest.mark.parametrize("program", ["reduced", "reducectl"])
def test_a_program_needs_only_the_oldest_glibc(from_wheel, program):
    folders = loaded_on_the_oldest_glibc(from_wheel.package / "bin" / program)
    assert folders == {GLIBC, from_wheel.package / "lib"}


def test_the_extension_needs_only_that_and_the_oldest_cpp_runtime(from_wheel):
    folders = loaded_on_the_oldest_glibc(from_wheel.package / "_native.abi3.so", OLD_RUNTIME)
    assert folders == {GLIBC, OLD_RUNTIME, from_wheel.package / "lib"}


def test_no_file_names_the_build_environment_but_for_headers_in_messages(from_wheel):
    pattern = re.escape(bytes(BUILD_PREFIX.parent)) + rb"[^\0]*"
    files = [file for file in from_wheel.package.rglob("*") if file.is_file()]
    paths = {path for file in files for path in re.findall(pattern, file.read_bytes())}
    assert files
    assert [path for path in paths if b"/include/" not in path] == []


def test_it_holds_the_licences_of_what_it_bundles(from_wheel):
    licences = from_wheel.package / "licenses"
    names = {line.split()[0] for line in (licences / "index.txt").read_text().splitlines()}
    assert {"nanobind", "dlpack", "libabseil", "libhwy", "libgrpc", "cuda-cudart-static"} <= names
    # SQLite is in the public domain.
    for name in names - {"libsqlite"}:
        assert any(path.is_file() for path in (licences / name).rglob("*")), name


OURS = """
import tensorreduce as tr
assert tr.mean([[1.0, 2.0], [3.0, 5.0]], axis=1).tolist() == [1.5, 4.0]
try:
    tr.merge([tr.State(b"not a state")])
except tr.InvalidArgumentError:
    pass
else:
    raise AssertionError("no exception")
"""
THEIRS = """
import grpc, jax.numpy, pyarrow.compute
grpc.server(None)
assert jax.numpy.arange(4).sum() == pyarrow.compute.sum([1, 2, 3]).as_py()
"""
# The host's runtime has seen as many exceptions thrown as caught, and is the one under its name.
ONE_RUNTIME = """
import ctypes
runtime = ctypes.CDLL("libstdc++.so.6")
assert runtime._ZSt19uncaught_exceptionsv() == 0
address = ctypes.cast(runtime.__cxa_throw, ctypes.c_void_p).value
for line in open("/proc/self/maps"):
    start, end = (int(bound, 16) for bound in line.split()[0].split("-"))
    if start <= address < end:
        print(line.split(maxsplit=5)[5], end="")
"""


@pytest.mark.parametrize(
    "steps", [(OURS, THEIRS, OURS), (THEIRS, OURS, THEIRS)], ids=["first", "last"]
)
@pytest.mark.parametrize("scope", [None, "RTLD_LOCAL", "RTLD_GLOBAL"])
def test_it_works_beside_other_packages_on_the_cpp_runtime_of_the_host(from_wheel, steps, scope):
    """With a scope, an old runtime is loaded first. PyTorch makes the host's global."""
    old = [f"{OLD_RUNTIME}/{name}" for name in ["libgcc_s.so.1", "libstdc++.so.6"] if scope]
    start = f"import ctypes\nfor path in {old}: ctypes.CDLL(path, ctypes.{scope or 'RTLD_LOCAL'})"
    script = start + "".join(steps) + ONE_RUNTIME
    runtime = Path(from_wheel.run("python", "-c", script, PYTHONPATH=NEIGHBOURS).strip())
    assert not runtime.is_relative_to(from_wheel.package)
    assert (runtime.parent == OLD_RUNTIME) == bool(scope)
