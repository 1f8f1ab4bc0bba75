"""The order statistics by a sort and Fractions, and data that is hard to select from."""

import math
from fractions import Fraction

import ml_dtypes
import numpy as np
import tensorreduce as tr
from big_integers import FLOATS, exact_sums, hard_rows, nearest
from harness import assert_same

INTEGERS = [np.dtype(each) for each in ["i8", "u8", "i4", "u4", "i2", "u2", "i1", "u1", "?"]]
DTYPES = FLOATS + INTEGERS
KINDS = ["normal", "any bits", "sorted", "falling", "constant", "two", "periodic", "nan", "close"]
OPS = ["median", "quantile", "trimmed_mean", "topk", "histogram", "approx_quantile"]
METHODS = ["linear", "lower", "higher", "nearest", "midpoint"]


def rows_of(rng, kind, dtype, outputs, count):
    shape = outputs, count
    if dtype.kind == "b":
        rows = rng.random(shape) < 0.3
    elif dtype in INTEGERS:
        info, wide = np.iinfo(dtype), kind in ("any bits", "sorted", "two")
        ends = (info.min, info.max) if wide else (max(info.min, -99), 99)
        rows = rng.integers(*ends, shape, dtype, endpoint=True)
    elif kind in ("any bits", "nan"):
        rows = hard_rows(rng, "whole range" if kind == "any bits" else "normal", dtype, *shape)
        odd = rng.random(shape) < rng.choice([0, 2 / count, 0.3, 1], (outputs, 1))
        values = [np.nan, -np.nan] if kind == "nan" else [0.0, -0.0, np.inf, -np.inf]
        rows[odd] = rng.choice(values[:2] if dtype == FLOATS[4] else values, odd.sum())
    elif kind == "close":
        rows = (1 + rng.integers(0, 300, shape) * float(ml_dtypes.finfo(dtype).eps)).astype(dtype)
    else:
        rows = rng.standard_normal(shape).astype(dtype)
    if kind in ("sorted", "falling"):
        rows = np.sort(widened(rows)).astype(dtype)[:, :: 1 if kind == "sorted" else -1]
    period = {"constant": 1, "two": 2, "periodic": 64}.get(kind, count)
    return rows[:, np.arange(count) % period]


def array_of(rng, kind, dtype, shape, axes):
    order = [*(d for d in range(len(shape)) if d not in axes), *axes]
    count = math.prod(shape[d] for d in axes)
    rows = rows_of(rng, kind, dtype, math.prod(shape) // count, count)
    return np.ascontiguousarray(
        rows.reshape([shape[d] for d in order]).transpose(np.argsort(order))
    )


def widened(x):
    return x.astype("f8") if x.dtype in FLOATS else x.astype("u1") if x.dtype.kind == "b" else x


def as_rows(x, axes):
    rows = np.moveaxis(widened(x), axes, range(-len(axes), 0))
    return rows.reshape(-1, math.prod(x.shape[d] for d in axes))


def numbers_of(row, skip_nan):
    """Sorted, or none if the result is NaN."""
    numbers = row[row == row]
    return np.sort(numbers) if skip_nan or len(numbers) == len(row) else numbers[:0]


def quantile(numbers, q, method, dtype):
    if len(numbers) == 0:
        return math.nan
    position = q * (len(numbers) - 1)
    whole = {"lower": math.floor, "higher": math.ceil, "nearest": round}.get(method)
    if whole:
        return numbers[whole(position)].item()
    a, b = numbers[math.floor(position)].item(), numbers[math.ceil(position)].item()
    if math.isinf(a) or math.isinf(b):
        return a + b
    share = Fraction(0.5 if method == "midpoint" else position % 1)
    return nearest(Fraction(a) + share * (Fraction(b) - Fraction(a)), dtype)


def trimmed_mean(numbers, fraction, dtype):
    cut = int(len(numbers) * fraction)
    staying = numbers[cut : len(numbers) - cut]
    if len(staying) == 0 or np.isinf(staying).any():
        return staying[0].item() + staying[-1].item() if len(staying) else math.nan
    return nearest(exact_sums(staying).item() / len(staying), dtype)


def top_indices(row, k, largest, skip_nan):
    nan = row != row
    keys = row if not largest else -row if row.dtype.kind == "f" else ~row
    order = np.lexsort((np.where(nan, 0, keys).astype(row.dtype), nan == skip_nan))[:k]
    return np.where(nan[order] & skip_nan, -1, order)


def counts(row, edges):
    # These hold every 64-bit integer.
    numbers, edges = np.sort(row[row == row]).astype(np.longdouble), edges.astype(np.longdouble)
    ends = np.searchsorted(numbers, edges)
    ends[-1] = np.searchsorted(numbers, edges[-1], "right")
    return np.diff(ends)


def assert_right(result, x, reduction, context=""):
    """Of many outputs, it checks some sixty. The reduction has no keepdims."""
    op, axes, skip_nan = reduction.op, reduction.reduced_axes(x.ndim), reduction.skip_nan
    rows, kept = as_rows(x, axes), [size for d, size in enumerate(x.shape) if d not in axes]
    values, second = map(np.asarray, result if reduction.gives_pair else (result, ()))
    assert values.dtype == reduction.result_dtype(x.dtype), context
    dtype = values.dtype
    if op == "topk":
        values, second = (np.moveaxis(each, axes[0], -1) for each in (values, second))
        second = second.reshape(len(rows), -1)
    elif op != "histogram":
        values = np.moveaxis(values, 0, -1) if reduction.width else values[..., None]
    assert values.shape == (*kept, reduction.width or 1), context
    values = widened(values).reshape(len(rows), -1)
    for i in {*range(0, len(rows), len(rows) // 60 + 1), len(rows) - 1}:
        row, where = rows[i], f"{context}: output {i} of {reduction}, {x.dtype} {x.shape}"
        if op == "topk":
            indices = top_indices(row, reduction.k, reduction.largest, skip_nan)
            np.testing.assert_array_equal(second[i], indices, where)
            wanted = np.where(indices < 0, np.nan, row[indices]) if -1 in indices else row[indices]
        elif op == "histogram":
            wanted = counts(row, second)
        elif op == "trimmed_mean":
            wanted = [trimmed_mean(numbers_of(row, skip_nan), reduction.fraction, dtype)]
        else:
            numbers = numbers_of(row, skip_nan)
            method = "lower" if op == "approx_quantile" else reduction.method
            listed = np.atleast_1d(0.5 if op == "median" else reduction.q).tolist()
            wanted = [quantile(numbers, q, method, dtype) for q in listed]
        if op == "approx_quantile":
            floor = np.abs(row[np.isfinite(row)].astype("f8")).max(initial=0) / 2**30
            wanted = np.array(wanted, "f8")
            np.testing.assert_allclose(
                values[i], wanted, 0.004, floor * np.any(np.abs(wanted) < floor), err_msg=where
            )
        else:
            np.testing.assert_array_equal(values[i], np.array(wanted, values.dtype), where)


def random_reduction(rng, op, x, axes):
    count = math.prod(x.shape[d] for d in axes)
    q = rng.choice([0, 1, 0.5, 0.999, 0.1, *rng.random(3)], rng.choice([1, 1, 1, 2, 7])).tolist()
    q = q[0] if len(q) == 1 and rng.random() < 0.7 else q
    some = widened(x[tuple(rng.integers(0, x.shape, (9, x.ndim)).T)]).astype("f8")
    edges = np.sort(np.append(some[np.isfinite(some)], [0, 1]))
    bins = int(rng.choice([1, 7, 256, 2048, 20_000] if x.size < 50 * count else [1, 7, 40]))
    options = {
        "median": {},
        "quantile": {"q": q, "method": rng.choice(METHODS).item()},
        "approx_quantile": {"q": q},
        "trimmed_mean": {"fraction": rng.choice([0, 0.1, 0.25, 0.499]).item()},
        "topk": {"k": min(count, int(2 ** rng.uniform(0, 11))), "largest": rng.random() < 0.5},
        "histogram": [{"bins": edges}, {"bins": bins, "range": edges[[0, -1]]}][rng.integers(2)],
    }
    return tr.Reduction(op, axes, skip_nan=rng.random() < 0.5, **options[op])


def assert_same_bits(actual, expected):
    pairs = zip(actual, expected, strict=True) if type(actual) is tuple else [(actual, expected)]
    for a, b in pairs:
        assert_same(a, b)
        assert np.array_equal(np.signbit(a[a == 0]), np.signbit(b[b == 0]))
