"""Sums in Python's own integers, and data that is hard to sum."""

import math
from fractions import Fraction

import ml_dtypes
import numpy as np

NARROW = [ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2]
FLOATS = [np.dtype(each) for each in ["f8", "f4", "f2", *NARROW]]
KINDS = ["normal", "spread", "whole range", "cancelling", "ties", "subnormal", "huge"]


def exact_sums(x, axis=None):
    """An array of Fractions. `x` is finite."""
    if x.dtype.kind in "biu":
        whole, unit = x.astype(object) + 0, Fraction(1)
    else:
        fraction, exponent = np.frexp(x.astype("f8"))
        least = int(exponent.min())
        whole = (fraction * 2**53).astype("i8").astype(object) << (exponent - least).astype(object)
        unit = Fraction(2) ** (least - 53)
    return np.asarray(np.asarray(whole, object).sum(axis) * unit, object)


def nearest(value, dtype):
    """The float of that dtype which is nearest to a Fraction, ties to even, as a Python float."""
    info = ml_dtypes.finfo(dtype)
    size = abs(Fraction(value))
    exponent = size.numerator.bit_length() - size.denominator.bit_length()
    exponent -= size < Fraction(2) ** exponent
    unit = Fraction(2) ** (max(exponent, info.minexp) - info.nmant)
    size = round(size / unit) * unit
    return (math.inf if size > float(info.max) else float(size)) * (-1 if value < 0 else 1)


def assert_rounded(result, exact, context=""):
    result = np.asarray(result)
    wanted = np.vectorize(nearest, "d", excluded={1})(exact, result.dtype).astype(result.dtype)
    assert result.shape == wanted.shape, context
    np.testing.assert_array_equal(result.astype("f8"), wanted.astype("f8"), context)
    zeros = wanted == 0
    np.testing.assert_array_equal(np.signbit(result[zeros]), np.signbit(wanted[zeros]), context)


def hard_rows(rng, kind, dtype, outputs, count):
    """Each row is one output's elements."""
    info = ml_dtypes.finfo(dtype)
    shape, least, most = (outputs, count), info.minexp - info.nmant, info.maxexp - 2

    def between(low, high):
        exponents = rng.integers(max(low, least), min(high, most) + 1, shape)
        return np.ldexp(rng.uniform(1, 2, shape) * rng.choice([-1, 1], shape), exponents)

    if kind == "normal":
        rows = rng.standard_normal(shape)
    elif kind == "spread":
        rows = between(-20, 20)
    elif kind == "subnormal":
        rows = between(least, info.minexp + 1)
    elif kind == "huge":
        rows = between(most - 2, most)
    else:
        rows = between(least, most)
    if kind in ("cancelling", "ties"):
        # All but the last three cancel in pairs.
        half = max(count - 3, 0) // 2
        rows[:, half : 2 * half] = -rows[:, :half]
        rows[:, 2 * half : -3] = 0
    if kind == "ties" and count >= 3:
        # Half a unit in the last place of some dtype, and then nothing or the least there is.
        rows[:, -3] = 1 + rng.integers(0, 2, outputs) * float(info.eps)
        rows[:, -2] = np.ldexp(1.0, -rng.choice([8, 11, 24, 53], outputs))
        rows[:, -1] = np.ldexp(rng.integers(-1, 2, outputs) * 1.0, least)
    return rng.permuted(rows, axis=1).astype(dtype)


def hard_array(rng, kind, dtype, shape, axes):
    kept = [d for d in range(len(shape)) if d not in axes]
    sizes = [math.prod(shape[d] for d in dims) for dims in (kept, axes)]
    order = [*kept, *axes]
    rows = hard_rows(rng, kind, dtype, *sizes).reshape([shape[d] for d in order])
    return np.ascontiguousarray(rows.transpose(np.argsort(order)))
