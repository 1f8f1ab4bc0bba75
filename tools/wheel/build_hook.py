"""Has Bazel build the extension module and the programs, and adds them to the wheel."""

import os
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


def build_binaries(checkout: Path, scratch: Path) -> Path:
    """Leaves nothing but in `scratch` and the disk cache, as pip may soon delete the checkout."""
    command: list[str | Path] = [
        checkout / "tools/bazel",
        "--batch",
        f"--output_base={scratch}/output",
        "build",
        f"--symlink_prefix={scratch}/",
        *shlex.split(os.environ.get("TENSORREDUCE_BAZEL_FLAGS", "")),
        "//tools/wheel:binaries",
    ]
    # pip isolates a build through PYTHONPATH, which would break the Pythons that Bazel starts.
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    if subprocess.run(command, cwd=checkout, env=environment, check=False).returncode:
        sys.exit("The build failed. The pure client, in client/python, installs without one.")
    return scratch / "bin/tools/wheel/binaries"


def platform_of(binaries: Path) -> str:
    """The tag of the oldest glibc that has every symbol which the binaries use."""
    files = [*binaries.glob("*.so"), *binaries.glob("bin/*"), *binaries.glob("lib/*")]
    needs = (re.findall(rb"\0GLIBC_2\.(\d+)(?=\0)", file.read_bytes()) for file in files)
    return f"manylinux_2_{max(int(minor) for minors in needs for minor in minors)}_x86_64"


class Binaries(BuildHookInterface):  # type: ignore[misc]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            sys.exit("Only the pure client, in client/python, can be installed as editable.")
        self._scratch = tempfile.TemporaryDirectory(prefix="tensorreduce-build-")
        binaries = build_binaries(Path(self.root), Path(self._scratch.name))
        build_data["force_include"][str(binaries)] = "tensorreduce"
        build_data["pure_python"] = False
        build_data["tag"] = f"cp311-abi3-{platform_of(binaries)}"

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._scratch.cleanup()
