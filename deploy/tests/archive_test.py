"""The release archive, away from the checkout and the build environment."""

import os
import re
from pathlib import Path

import yaml
from container import IMAGE_VOLUME
from programs import output_of


def test_reducectl_works_with_nothing_but_glibc(root, files):
    done = root.attempt("reducectl", "sum", "matrix.npy", "--dim=1", files=files)
    assert output_of(done) == "[ 6. 22. 38.]\n"


def test_the_server_takes_the_cpu_and_serves_mutual_tls(start, reducectl, files):
    flags = ["--tls-cert=/tls/server.pem", "--tls-key=/tls/server.key"]
    server = start(
        arguments=[*flags, "--tls-client-ca=/tls/ca.pem"], mounts=[(files, "/tls", True)]
    )
    tls = "--tls-ca=ca.pem --tls-cert=client.pem --tls-key=client.key"
    assert output_of(reducectl(server, f"sum matrix.npy {tls}")) == "66.0\n"
    assert "cpu" in output_of(reducectl(server, f"info {tls}"))


def test_the_image_keeps_accumulators_on_its_volume(start, reducectl, tmp_path):
    (tmp_path / "volume").mkdir()
    mounts = [(tmp_path / "volume", IMAGE_VOLUME, False)]
    first = start(mounts=mounts)
    output_of(reducectl(first, "acc create total --op=sum"))
    output_of(reducectl(first, "acc add total matrix.npy"))
    first.terminate()
    assert first.process.wait(timeout=60) == 0
    assert "66" in output_of(reducectl(start(mounts=mounts), "acc get total"))


def test_the_docs_name_the_newest_glibc_that_any_file_needs(unpacked):
    binaries = [*unpacked.glob("bin/*"), *unpacked.glob("lib/*")]
    needs = (re.findall(rb"GLIBC_2\.(\d+)\0", path.read_bytes()) for path in binaries)
    newest = max(int(version) for versions in needs for version in versions)
    assert f"glibc 2.{newest} or later" in Path("docs/deploying.md").read_text()


def test_no_library_looks_into_the_build_environment(unpacked):
    prefix = os.environb[b"BUILD_PREFIX"]
    libraries = list((unpacked / "lib").iterdir())
    assert libraries
    assert [library.name for library in libraries if prefix in library.read_bytes()] == []


def test_it_holds_the_licences_of_what_it_bundles(unpacked):
    lines = (unpacked / "licenses/index.txt").read_text().splitlines()
    licences = dict(re.fullmatch(r"(\S+) \S+: (.+)", line).groups() for line in lines)
    assert {"libgrpc", "libstdcxx", "openssl", "cli11", "cuda-cudart-static"} <= licences.keys()
    # SQLite is in the public domain.
    for package in licences.keys() - {"libsqlite"}:
        assert any(path.is_file() for path in (unpacked / "licenses" / package).rglob("*")), package


def test_the_chart_and_compose_name_the_version_of_the_programs(root):
    version = yaml.safe_load(Path("deploy/chart/Chart.yaml").read_text())["appVersion"]
    for program in "reduced", "reducectl":
        assert output_of(root.attempt(program, "--version")) == f"{program} {version}\n"
    for name in "deploy/compose.yaml", "deploy/Dockerfile", "docs/deploying.md":
        assert set(re.findall(r"tensorreduce:([\d.]+)", Path(name).read_text())) == {version}, name
