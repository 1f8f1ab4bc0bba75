"""A SuperLink and SuperNodes on loopback run an app that differs from Flower's in one import."""

import contextlib
import json
import os
import signal
import socket
import subprocess
from pathlib import Path

import flwr
from harness import REDUCED, eventually, run

PROJECT = """
[project]
name = "demo"
version = "1.0.0"
description = ""
dependencies = []

[tool.flwr.app]
publisher = "test"

[tool.flwr.app.components]
serverapp = "demo.app:server"
clientapp = "demo.app:client"
"""

APP = """
import json
from pathlib import Path

import numpy as np
from flwr.app import Array, ArrayRecord, Message, MetricRecord, RecordDict
from flwr.clientapp import ClientApp
from flwr.serverapp import ServerApp

server = ServerApp()
client = ClientApp()


def record(w, steps):
    return ArrayRecord({"w": Array(np.asarray(w, "f4")), "steps": Array(np.asarray(steps))})


@client.train()
def train(message, context):
    site = context.node_config["site"]
    w, steps = message.content["arrays"].to_numpy_ndarrays()
    arrays = record([w + 1, w + 5, w * np.nan, w[1:]][site], steps + 1)
    metrics = MetricRecord({"num-examples": [3, 1, 1, 1][site]})
    return Message(RecordDict({"arrays": arrays, "metrics": metrics}), reply_to=message)


@server.main()
def main(grid, context):
    from tensorreduce import _serve, flower

    _serve.PROGRAM = Path(REDUCED)
    arrays, seen = record([0, 1], 375272), {}
    for name in flower.__all__:
        strategy = getattr(flower, name)(fraction_evaluate=0, min_train_nodes=4)
        arrays = strategy.start(grid, arrays, num_rounds=1, timeout=200).arrays
        seen[name] = [(str(x.dtype), x.tolist()) for x in arrays.to_numpy_ndarrays()]
    Path(OUTPUT).write_text(json.dumps(seen))
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def test_each_strategy_runs_a_round_with_two_faulty_sites(tmp_path, request):
    port, home, app, output = free_port(), tmp_path / "home", tmp_path / "app", tmp_path / "out"
    (app / "demo").mkdir(parents=True)
    (app / "pyproject.toml").write_text(PROJECT)
    (app / "demo/app.py").write_text(f"REDUCED, OUTPUT = {str(REDUCED)!r}, {str(output)!r}\n{APP}")
    home.mkdir()
    (home / "config.toml").write_text(
        '[superlink]\ndefault = "own"\n'
        f'[superlink.own]\naddress = "127.0.0.1:{port}"\ninsecure = true\n'
    )
    programs = Path(flwr.__file__).parents[1] / "bin"
    environment = os.environ | {
        "PATH": f"{programs}:{os.environ['PATH']}",
        "FLWR_HOME": str(home),
        "FLWR_TELEMETRY_ENABLED": "0",
        "FLWR_DISABLE_UPDATE_CHECK": "1",
        "FLWR_DISABLE_RUNTIME_DEPENDENCY_INSTALLATION": "1",
        "NO_PROXY": "127.0.0.1",
    }

    def start(program, port, *flags, **variables):
        command = [programs / program, "--insecure", "--host=127.0.0.1", f"--port={port}", *flags]
        process = subprocess.Popen(command, env=environment | variables, start_new_session=True)

        def stop():
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()

        request.addfinalizer(stop)

    start("flower-superlink", port)
    eventually(lambda: is_listening(port))
    for site in range(4):
        flags = [f"--superlink=127.0.0.1:{port}", f"--node-config=site={site}"]
        start("flower-supernode", free_port(), *flags, FLWR_HOME=str(tmp_path / f"node{site}"))
    log = run(programs / "flwr", "run", app, "own", "--stream", env=environment)

    assert log.count("Received 2 results and 2 failures") == 3, log
    assert json.loads(output.read_text()) == {
        "FedAvg": [["float32", [2, 3]], ["int64", 375273]],
        "FedMedian": [["float32", [5, 6]], ["int64", 375274]],
        "FedTrimmedAvg": [["float32", [8, 9]], ["int64", 375275]],
    }
