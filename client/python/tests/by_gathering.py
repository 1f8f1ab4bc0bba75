"""Reductions with operands, by gathering each output's elements into Python's own integers."""

import functools
import math
import operator
from dataclasses import dataclass
from fractions import Fraction

import by_sorting
import numpy as np
import tensorreduce as tr
from big_integers import FLOATS, KINDS, hard_rows, nearest
from by_sorting import DTYPES, INTEGERS, widened
from harness import scrambled
from tensorreduce._ops import OPS

WEIGHTED = ["sum", "mean", "var", "std", "histogram"]
SUMS = ["sum", "abssum", "mean"]
BITS = {"bitand": operator.and_, "bitor": operator.or_, "bitxor": operator.xor}
OPTIONS = {
    "quantile": {"q": 0.3},
    "approx_quantile": {"q": 0.7},
    "trimmed_mean": {"fraction": 0.2},
    "topk": {"k": 2},
    "histogram": {"bins": [-3, -0.5, 0, 1, 40]},
}
# Every float64 is a multiple of 2^-SCALE.
SCALE = 1127


@dataclass
class Case:
    x: np.ndarray
    op: str
    axes: tuple
    options: dict
    # Of the input's rank.
    operands: dict

    def __str__(self):
        arrays = {"x": self.x, **self.operands}
        told = {k: (v.dtype, v.shape, v.strides) if np.ndim(v) else v for k, v in arrays.items()}
        return f"{self.op} over {self.axes}, {self.options}, {told}"

    def on(self, calls, x=None, **more):
        x = self.x if x is None else x
        return calls.reduce(x, self.op, self.axes, **self.options | self.operands | more)

    def cut(self, start, end):
        """Along the first reduced axis."""
        span = (slice(None),) * self.axes[0] + (slice(start, end),)
        operands = {
            name: value[span] if np.ndim(value) and value.shape[self.axes[0]] > 1 else value
            for name, value in self.operands.items()
        }
        options = dict(self.options)
        if OPS[self.op].gives_index:
            origin = [start * (d == self.axes[0]) for d in range(self.x.ndim)]
            options["placement"] = tr.Placement(origin, self.x.shape)
        return Case(self.x[span], self.op, self.axes, options, operands)

    @property
    def formed(self):
        dtype = self.x.dtype
        for role in "minus", "weights":
            if role in self.operands:
                both = dtype, self.operands[role].dtype
                if all(one in INTEGERS for one in both):
                    kinds = {one.kind for one in both} - {"b"}
                    dtype = np.dtype("u8" if kinds == {"u"} and role == "weights" else "i8")
                else:
                    narrow = all(one.itemsize <= (2 if one in INTEGERS else 4) for one in both)
                    dtype = np.dtype("f4" if narrow else "f8")
        return dtype


def numbers(rng, dtype, shape, hard):
    if dtype.kind == "b":
        return rng.random(shape) < 0.5
    if dtype in INTEGERS:
        most = min(np.iinfo(dtype).max, 2**20 if hard else 40)
        return rng.integers(-most if dtype.kind == "i" else 0, most, shape).astype(dtype)
    if hard:
        return hard_rows(rng, rng.choice(KINDS), dtype, 1, math.prod(shape)).reshape(shape)
    return (np.round(rng.standard_normal(shape) * 64) / 32).astype(dtype)


def labels(rng, shape, groups):
    by = rng.integers(-1, groups, shape)
    kind = rng.choice(["random", "sorted", "skewed"])
    if kind == "sorted":
        by = np.sort(by, None).reshape(shape)
    elif kind == "skewed":
        by[rng.random(shape) < 0.95] = groups // 2
    fitting = [dtype for dtype in INTEGERS[:-1] if np.iinfo(dtype).max >= groups]
    dtype = fitting[rng.integers(len(fitting))]
    return (np.maximum(by, 0) if dtype.kind == "u" else by).astype(dtype)


def random_case(rng, op, shape, axes, dtype=None):
    """With `dtype`, the operands have it too, and lie in memory as the input does."""
    plain = dtype is not None
    choices = INTEGERS if op in BITS else FLOATS[:4] * 2 + DTYPES

    def values(shape, hard):
        return numbers(rng, dtype if plain else choices[rng.integers(len(choices))], shape, hard)

    def some_dims():
        forms = [shape, [n if d in axes else 1 for d, n in enumerate(shape)]]
        return tuple([*forms, [n if rng.random() < 0.5 else 1 for n in shape]][rng.integers(3)])

    roles = ["where", "minus"] + ["weights"] * (op in WEIGHTED) + ["by"] * (not OPS[op].stateless)
    roles = rng.choice(roles, min(rng.choice([1, 1, 2, 2, 4]), len(roles)), replace=False)
    hard = op in SUMS and rng.random() < 0.6
    x, operands = values(shape, hard), {}
    options = {"skip_nan": rng.random() < 0.3, **OPTIONS.get(op, {})}
    if "where" in roles:
        operands["where"] = rng.random(some_dims()) < rng.choice([0.02, 0.5, 0.9])
    if "minus" in roles:
        operands["minus"] = values(some_dims(), hard)
    if "weights" in roles:
        weights = values(some_dims(), hard)
        operands["weights"] = (
            weights if op == "sum" else abs(widened(weights)).astype(weights.dtype)
        )
    if "by" in roles:
        outputs = x.size // math.prod(shape[d] for d in axes)
        groups = int(rng.choice([1, 3, 12, 200] if outputs < 500 else [1, 3]))
        operands |= {"by": labels(rng, some_dims(), groups), "groups": groups}
    if x.dtype in FLOATS and rng.random() < 0.4:
        x[rng.random(shape) < rng.choice([1 / x.size, 0.1])] = np.nan
    if not plain:
        x = scrambled(rng, x)
        operands = {k: scrambled(rng, v) if np.ndim(v) else v for k, v in operands.items()}
    case = Case(x, op, axes, options, operands)
    if case.formed in INTEGERS and op in ("min", "max"):
        options["out_dtype"] = "float64"
    if case.formed in INTEGERS and op in ("sum", "prod"):
        options["wrap"] = True
    return case


def scaled(x):
    if x.dtype.kind != "f":
        return x.astype(object) << SCALE
    fraction, exponent = np.frexp(x)
    return (fraction * 2**53).astype("i8").astype(object) << (exponent + SCALE - 53).astype(object)


def gathered(case, group, output):
    """The indices of what takes part in an output, and its input, minus and weights."""
    order = [*(d for d in range(case.x.ndim) if d not in case.axes), *case.axes]

    def row(array):
        return widened(np.broadcast_to(array, case.x.shape).transpose(order)[output].reshape(-1))

    x, absent = row(case.x), {"where": True, "by": 0, "minus": 0, "weights": 1}
    where, by, minus, weights = (row(case.operands.get(*pair)) for pair in absent.items())
    taken = (where != 0) & (by == group) & ((x == x) | (not case.options["skip_nan"]))
    if case.op == "count_nan":
        taken = (where != 0) & (by == group)
    return np.flatnonzero(taken), x[taken], minus[taken], weights[taken]


def exactly(op, x, minus, weights):
    """A Fraction, or NaN."""
    if np.isnan(x).any():
        return math.nan
    terms, weights = scaled(x) - scaled(minus), scaled(weights)
    total, weight = int(((abs(terms) if op == "abssum" else terms) * weights).sum()), weights.sum()
    if op in ("sum", "abssum"):
        return Fraction(total, 4**SCALE)
    if weight == 0:
        return math.nan
    mean = Fraction(total, weight << SCALE)
    if op == "mean":
        return mean
    return Fraction((terms * terms * weights).sum(), weight << 2 * SCALE) - mean**2


def expected(case, dtype, indices, x, minus, weights):
    """The value, and the relative error that docs/semantics.md allows it."""
    op, floats = case.op, case.formed in FLOATS
    if op in SUMS:
        value = exactly(op, x, minus, weights)
        if dtype in INTEGERS:
            return np.array(int(value) % 2**64, "u8").astype(dtype), 0
        return value if value != value else nearest(value, dtype), 0
    loose = 1e-9 if dtype == "f8" else 1e-5
    if op in ("var", "std"):
        return float(exactly(op, x, minus, weights)) ** (0.5 if op == "std" else 1), loose
    x = x.astype("f8" if floats else "i8") - minus.astype("f8" if floats else "i8")
    if op == "histogram":
        edges = case.options["bins"]
        bins = np.digitize(x, [*edges[:-1], np.nextafter(edges[-1], np.inf)])
        totals = (
            Fraction(scaled(weights[bins == i]).sum(), 2**SCALE) for i in range(1, len(edges))
        )
        return [nearest(total, "f8") for total in totals], 0
    if op in BITS:
        start = (1 if dtype.kind == "b" else -1) if op == "bitand" else 0
        return np.array(functools.reduce(BITS[op], x.tolist(), start)).astype(dtype), 0
    if op in ("min", "max"):
        return getattr(x, op)() if len(x) else math.nan, 0
    if op in ("argmin", "argmax"):
        return indices[getattr(x, op)()] if len(x) else -1, 0
    if op == "topk":
        best = by_sorting.top_indices(x, 2, True, False)
        return [*indices[best], -1, -1][:2], 0
    if OPS[op].orders:
        numbers = by_sorting.numbers_of(x, False)
        if op == "trimmed_mean":
            return by_sorting.trimmed_mean(numbers, 0.2, dtype), 0
        if op == "approx_quantile":
            return by_sorting.quantile(numbers, 0.7, "lower", dtype), 0.004
        return by_sorting.quantile(numbers, case.options.get("q", 0.5), "linear", dtype), 0
    if op == "prod":
        return (0.0 if (x == 0).any() and (x == x).all() and floats else x.prod()), loose * floats
    if op == "l2norm":
        return np.linalg.norm(x), loose
    if op == "logsumexp":
        return np.logaddexp.reduce(x.astype("f8"), initial=-np.inf), loose
    simple = {
        "absmax": abs(x).max(initial=0) if len(x) or not floats else math.nan,
        "any": x.any(),
        "all": x.all(),
        "count": len(x),
        "count_nonzero": np.count_nonzero(x),
        "count_nan": np.isnan(x).sum(),
        "count_inf": np.isinf(x).sum(),
    }
    return simple[op], 0


def assert_right(result, case):
    """Of many outputs, it checks a dozen."""
    op, grouped = case.op, "by" in case.operands
    reduction = tr.Reduction(op, case.axes, **OPTIONS.get(op, {}))
    if op == "topk":
        result = np.moveaxis(result[1], case.axes[0] + grouped, -1)
    elif op == "histogram":
        result = result[0]
        assert result.dtype == ("f8" if "weights" in case.operands else "i8"), str(case)
    else:
        assert result.dtype == case.options.get("out_dtype", reduction.result_dtype(case.formed))
    result = np.asarray(result) if grouped else np.asarray(result)[None]
    kept = [n for d, n in enumerate(case.x.shape) if d not in case.axes]
    shape = case.operands.get("groups", 1), *kept
    assert result.shape == shape + (reduction.width,) * reduction.gives_pair, str(case)
    outputs = math.prod(shape)
    for i in {*range(0, outputs, outputs // 11 + 1), outputs // 2, outputs - 1}:
        group, *output = place = np.unravel_index(i, shape)
        with np.errstate(all="ignore"):
            wanted, error = expected(case, result.dtype, *gathered(case, group, tuple(output)))
            wanted = widened(np.asarray(wanted).astype(result.dtype))
        actual, context = widened(np.asarray(result[place])), f"output {place} of {case}"
        if error:
            floor = error if op == "logsumexp" else 1e-40
            np.testing.assert_allclose(actual, wanted, error, floor, err_msg=context)
        else:
            np.testing.assert_array_equal(actual, wanted, context)
