"""Where the checkout and the lint environment are."""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
# tools/lint runs the environment's own Python, and tools/environment keeps that in the cache.
BIN = Path(sys.prefix) / "bin"
CACHE = Path(sys.prefix).parent


def output_of(*command: str | Path) -> str:
    """Runs a command at the root. If it fails, so does this program, with its message."""
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{result.stderr}")
    return result.stdout
