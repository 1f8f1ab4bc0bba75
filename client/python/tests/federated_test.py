"""Four processes feed three rounds, while all that can go wrong does.

FEDERATED_MODEL in the environment names a .safetensors file to use in place of a small model.
"""

import multiprocessing
import os
import shutil
import threading

import numpy as np
import pytest
import tensorreduce as tr
from harness import eventually, numbers, own_host

SITES = range(4)
OPS = {
    "mean": "mean",
    "median": "median",
    "trimmed": tr.Reduction("trimmed_mean", fraction=0.25),
}


@pytest.fixture
def model(client, data_root):
    if path := os.environ.get("FEDERATED_MODEL"):
        shutil.copy(path, data_root / "model.safetensors")
        tensors = client.file("model.safetensors")
        return {key: client.max(tensor, axis=()) for key, tensor in tensors.items()}
    return {"w": numbers((600, 500)) / 7, "b": numbers(9, "f2"), "steps": np.int64(375272)}


def train(model, site, step, factor=1.0):
    rng = np.random.default_rng([site, step])
    return {
        key: ((x + 0.01 * rng.standard_normal(x.shape)) * (factor if x.itemsize > 2 else 1)).astype(
            x.dtype
        )
        if x.dtype.kind == "f"
        else x + site
        for key, x in model.items()
    }


def contribute(accumulator, generation, model, site, step, factor=1.0):
    update = train(model, site, step, factor)
    return accumulator.add(
        update, weight=0.1 * (site + 1), id=f"site-{site}", generation=generation
    )


def run_site(accumulator, generation, model, site, step, fault):
    """The exit status tells what became of it."""
    if fault == "crash while sending":
        pieces = tr._layout.Buffer.pieces
        tr._layout.Buffer.pieces = lambda self: (
            piece if i == 0 else os._exit(9) for i, piece in enumerate(pieces(self))
        )
    factor = {"NaN": np.nan, "scaled": 1e8}.get(fault, 1.0)
    try:
        receipt = contribute(accumulator, generation, model, site, step, factor)
    except tr.Error as error:
        os._exit({"INVALID_ARGUMENT": 3, "FAILED_PRECONDITION": 4}[error.code])
    os._exit(9 if fault == "crash after sending" else 2 if receipt.duplicate else 0)


def bits(result):
    return {(op, key): (x.dtype, x.tobytes()) for op in result for key, x in result[op].items()}


@pytest.mark.parametrize("ops", [{"mean": "mean"}, OPS], ids=["running", "robust"])
def test_faults_leave_the_bits_of_a_clean_run(client, name, start_server, tmp_path, model, ops):
    flags = ["--state-dir", tmp_path / "state"]
    server = start_server(*flags, listen=f"{own_host()}:0")
    options = {
        "like": model,
        "clip_norm": 2
        * np.hypot.reduce([tr.l2norm(x) for x in model.values() if x.dtype.kind == "f"]),
    }
    rounds = tr.Client(server.address).create_accumulator("model", ops, **options)
    spawn = multiprocessing.get_context("spawn")

    def start(generation, model, site, step, fault=None):
        process = spawn.Process(
            target=run_site, args=(rounds, generation, model, site, step, fault)
        )
        process.start()
        return process

    def statuses(*processes):
        for process in processes:
            process.join()
        return [process.exitcode for process in processes]

    # Two sites crash and try again.
    models, first = [model], rounds.generation()
    faults = ["crash while sending", "crash after sending", None, None]
    assert statuses(*(start(first, model, i, 0, faults[i]) for i in SITES)) == [9, 9, 0, 0]
    assert statuses(*(start(first, model, i, 0) for i in (0, 1))) == [0, 2]
    closed = [rounds.reset(wait_for=4, timeout=120)]

    # One sends NaNs, one is scaled up, and one comes too late.
    models.append(closed[0].result["mean"])
    second, faults = closed[0].next_generation, ["NaN", "scaled", None]
    running = [start(second, models[1], i, 1, faults[i]) for i in range(3)]
    assert statuses(*running) == [3, 0, 0]
    closed.append(rounds.reset(wait_for=2, timeout=120))
    assert statuses(start(second, models[1], 3, 1)) == [4]

    # The server is killed with the round half full, and the caller waiting.
    models.append(closed[1].result["mean"])
    third = closed[1].next_generation
    waiter = threading.Thread(target=lambda: closed.append(rounds.reset(wait_for=4, timeout=240)))
    waiter.start()
    running = [start(third, models[2], i, 2) for i in SITES[:3]]
    eventually(lambda: rounds.read(result=False).count > 0)
    server.process.kill()
    server.process.wait()
    running.append(start(third, models[2], 3, 2))
    start_server(*flags, listen=server.address)
    assert set(statuses(*running)) <= {0, 2}
    waiter.join()

    accepted = [SITES, [1, 2], SITES]
    assert [each.ids for each in closed] == [[f"site-{i}" for i in ids] for ids in accepted]
    rng = np.random.default_rng(0)
    with client.create_accumulator(name, ops, **options) as clean:
        for step in [0, 1, 2] * 2:
            generation = clean.generation()
            for site in rng.permutation(accepted[step]).tolist():
                factor = 1e8 if (step, site) == (1, 1) else 1.0
                contribute(clean, generation, models[step], site, step, factor)
            assert bits(clean.reset().result) == bits(closed[step].result)
