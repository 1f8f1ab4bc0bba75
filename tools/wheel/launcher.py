"""The commands on PATH, which become the programs in tensorreduce/bin.

Only Python knows where a package was installed. This module lies beside the package, because
importing the package would load NumPy and gRPC for every run.
"""

import os
import signal
import sys


def _become(name: str) -> None:
    # Python ignores these, and a program would inherit that.
    for number in signal.SIGPIPE, signal.SIGXFSZ:
        signal.signal(number, signal.SIG_DFL)
    program = os.path.join(os.path.dirname(__file__), "tensorreduce", "bin", name)
    os.execv(program, [program, *sys.argv[1:]])


def reducectl() -> None:
    _become("reducectl")


def reduced() -> None:
    _become("reduced")
