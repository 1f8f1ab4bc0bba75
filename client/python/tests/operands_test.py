"""`where`, `weights`, `minus` and `by`, on both backends."""

import math
from fractions import Fraction

import numpy as np
import pytest
import tensorreduce as tr
from big_integers import FLOATS, KINDS, assert_rounded, exact_sums, hard_rows
from by_gathering import OPS, WEIGHTED, assert_right, random_case
from by_sorting import assert_same_bits
from harness import assert_same

SMALL = [
    ((7,), (0,)),
    ((5, 33), (1,)),
    ((33, 5), (0,)),
    ((4, 6, 20), (0, 2)),
    ((3, 40, 8), (1,)),
    ((6, 5, 4), (0, 1, 2)),
    ((700, 3), (1,)),
]
# Enough for several chunks, blocks and tasks.
LARGE = [
    ((150_000,), (0,)),
    ((3, 40_000), (1,)),
    ((9000, 16), (0,)),
    ((6, 300, 72), (1,)),
    ((40, 6, 600), (0, 2)),
    ((1200, 128), (1,)),
]
STATEFUL = [op for op, record in OPS.items() if not record.stateless]
NAN = math.nan


def layouts_for(op, layouts):
    return [(shape, axes) for shape, axes in layouts if op != "topk" or len(axes) == 1]


@pytest.mark.parametrize("op", OPS)
def test_any_operands_of_any_dtypes_and_layouts(on, op):
    rng = np.random.default_rng(list(OPS).index(op))
    layouts = SMALL * (24 if op in WEIGHTED else 8) + LARGE * (op != "prod")
    for shape, axes in layouts_for(op, layouts):
        case = random_case(rng, op, shape, axes)
        assert_right(case.on(on), case)


@pytest.mark.parametrize("op", ["sum", "mean", "abssum", "max", "absmax"])
@pytest.mark.parametrize("dtype", FLOATS[:4], ids=str)
def test_operands_that_lie_as_the_input_does(on, op, dtype):
    rng = np.random.default_rng([len(op), FLOATS.index(dtype)])
    for shape, axes in SMALL * 3 + LARGE * 2:
        case = random_case(rng, op, shape, axes, dtype)
        result = case.on(on)
        assert_right(result, case)
        assert_same_bits(result, case.on(tr))


@pytest.mark.parametrize("op", STATEFUL)
def test_parts_merge_and_continue(on, op):
    rng = np.random.default_rng(100 + STATEFUL.index(op))
    for shape, axes in layouts_for(op, SMALL * 3):
        case = random_case(rng, op, shape, axes)
        cuts = [0, *np.sort(rng.integers(0, shape[axes[0]] + 1, 2)).tolist(), shape[axes[0]]]
        a, b, c = (case.cut(*cuts[i : i + 2]) for i in range(3))
        first, second = (on.state(p.x, op, axes, **p.options | p.operands) for p in (a, b))
        assert_right(c.on(on, prior=tr.merge_states([second, first])), case)
        last = on.state(c.x, op, axes, prior=second, **c.options | c.operands)
        assert_right(on.merge([last, first]), case)


@pytest.mark.parametrize("op", [op for op in STATEFUL if not OPS[op].gives_index])
def test_a_plain_state_joins_a_masked_one(on, op):
    x = np.arange(1, 13).reshape(4, 3) % 5
    options = {"approx_quantile": {"q": 0.5}, "histogram": {"bins": [0, 2, 9]}}.get(op, {})
    mask = np.array([[True, False, True], [False, False, True]])
    plain = on.state(x[:2], op, 0, **options)
    masked = on.state(x[2:], op, 0, where=mask, **options)
    whole = on.reduce(x, op, 0, where=np.vstack([mask | True, mask]), **options)
    for result in (
        on.merge([plain, masked]),
        on.merge([masked, plain]),
        on.reduce(x[:2], op, 0, prior=masked, **options),
        on.reduce(x[2:], op, 0, where=mask, prior=plain, **options),
    ):
        assert_same(*(r[0] if op == "histogram" else r for r in (result, whole)), 1e-12)


def test_known_answers(on):
    x, mask = np.arange(12).reshape(2, 2, 3), [True, False, True]
    assert on.mean(x, 2, where=mask).tolist() == [[1, 4], [7, 10]]
    assert on.var(x, 2, where=mask).tolist() == [[1, 1], [1, 1]]
    weighed = {"weights": [5, 1, 3], "skip_nan": True}
    assert (on.mean([NAN, 2, 8], **weighed), on.var([NAN, 2, 8], **weighed)) == (6.5, 6.75)
    counts, _ = on.histogram(np.float32([0.5, 1.5]), [0, 1, 2], weights=np.float32([2**30, 0.5]))
    assert_same(counts, np.array([2**30, 0.5]))
    assert on.argmax([-3, -1, 6], by=[0, 0, 2]).tolist() == [1, -1, 2]


def test_weights_and_labels_of_one_axis_lie_along_the_reduced_one(on):
    x = np.arange(9.0).reshape(3, 3)
    assert_same(on.mean(x, 0, weights=[1, 0, 3]), np.average(x, 0, [1, 0, 3]))
    assert on.sum(x, 0, by=[1, -1, 1], keepdims=True).tolist() == [[[0, 0, 0]], [[6, 8, 10]]]
    assert on.sum(x, 0, where=[True, False, False]).tolist() == [9, 0, 0]


def test_what_is_masked_may_hold_anything(on):
    x, mask = np.float32([1, NAN, np.inf, 3]), [True, False, False, True]
    assert on.mean(x, where=mask, weights=np.float32([1, -1, NAN, 1])) == 2
    assert on.absmax(x, where=mask, minus=x[::-1]) == 2
    assert on.histogram(x, 2, where=mask)[1].tolist() == [1, 2, 3]


def test_differences_neither_wrap_nor_overflow(on):
    assert on.min(np.uint8([0, 9]), minus=np.uint8([255, 0])) == -255
    assert on.absmax(np.int64([-(2**63)]), minus=np.int64([2**63 - 1])) == 2**64 - 1
    assert on.sum(np.uint64([2**64 - 1, 0]), minus=np.uint64([0, 2**64 - 2])) == 1
    for dtype in "f4", "f8":
        most = np.finfo(dtype).max
        x = np.array([most, 0, 0, 0], dtype)
        assert on.mean(x, minus=-x) == most / 2
    assert on.sum(np.float32([1e30, -1e30]), minus=np.float32([1, 2])) == -3
    with pytest.raises(tr.OutOfRangeError, match="minus"):
        on.max(np.int64([2**63 - 1]), minus=np.int64([-1]))


def test_pre_sees_the_difference(on):
    a, b = np.float32([1, 5, 2]), np.float32([4, 1, 2])
    assert_same(on.sum(a, minus=b, pre="square", post="sqrt"), np.float32(5))
    assert_same(on.mean(a, minus=b, pre="abs", weights=np.float32([1, 1, 2])), np.float32(1.75))
    assert_same(on.sum(a, minus=1), np.float32(5))


def test_an_output_in_which_nothing_took_part(on):
    x, mask = np.array([[1, 2], [3, 4]]), [[True], [False]]
    np.testing.assert_array_equal(on.max(x * 1.0, 1, where=mask), [2, NAN])
    np.testing.assert_array_equal(on.median(x, 1, where=mask), [1.5, NAN])
    assert on.max(x, 1, where=mask, initial=0).tolist() == [2, 0]
    with pytest.raises(tr.InvalidArgumentError, match="initial"):
        on.max(x, 1, where=mask)
    assert on.sum(np.zeros((0, 2)), 0, by=np.zeros(0, int), groups=3).tolist() == [[0, 0]] * 3


def test_a_masked_arrays_mask_is_honoured(on):
    x = np.ma.array([1.0, 100, 3, 8], mask=[0, 1, 0, 0])
    assert (on.mean(x), tr.max(x), on.mean(x, where=[True, True, True, False])) == (4, 8, 2)
    with pytest.raises(TypeError, match="mask would be ignored"):
        on.cumsum(x)


def test_grouped_results_repeat_bit_for_bit(on):
    rng = np.random.default_rng(1)
    x, by = rng.standard_normal(200_000, "f4"), rng.integers(0, 300, 200_000)
    for op in "var", "logsumexp", "l2norm":
        for labels in by, by % 3:
            assert_same_bits(*(on.reduce(x, op, by=labels) for _ in range(2)))


def test_many_groups(on):
    rng = np.random.default_rng(2)
    x, by = rng.integers(-99, 99, 600_000).astype("f4"), rng.integers(0, 400_000, 600_000)
    for labels in by, np.where(by % 50, 7, by):
        assert_same(on.sum(x, by=labels), np.bincount(labels, x).astype("f4"))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("dtype", FLOATS[:2], ids=str)
def test_many_groups_of_hard_data(on, kind, dtype):
    rng = np.random.default_rng(KINDS.index(kind))
    rows = hard_rows(rng, kind, dtype, 120, 64)
    rows[:3, 0], rows[1, 1] = (np.inf, np.inf, NAN), -np.inf
    sums = exact_sums(rows[3:], 1)
    for order in np.arange(rows.size), rng.permutation(rows.size):
        x, by = rows.reshape(-1)[order], order // 64
        for result, exact in [
            (on.sum(x, by=by), sums),
            (on.mean(x, by=by), sums / 64),
            (on.merge([on.state(x, "mean", by=by)]), sums / 64),
            (on.sum(np.stack([x, x], 1), 0, by=by, weight=0.1)[:, 1], sums * Fraction(0.1)),
        ]:
            np.testing.assert_array_equal(result[:3], [np.inf, NAN, NAN])
            assert_rounded(result[3:], exact)


@pytest.mark.parametrize(
    ("op", "operands", "words"),
    [
        ("sum", {"where": [True] * 2}, r"where has shape \(2,\).*\(2, 3\)"),
        ("sum", {"minus": np.ones((2, 2, 3))}, "minus has shape"),
        ("sum", {"weights": [1, 2]}, "weights has shape .* reduced dimension 1"),
        ("sum", {"where": [1, 0, 1]}, "where is of int64.*bool"),
        ("sum", {"by": [0.0, 1, 1]}, "by is of float64.*integers"),
        ("sum", {"by": [0, 1, 2], "groups": 2}, "by holds the label 2, but groups is 2"),
        ("max", {"by": [0, 2**40, 2]}, "by holds the label"),
        ("sum", {"by": [0, 0, 0], "groups": 0}, "groups"),
        ("sum", {"groups": 2}, "groups is set"),
        ("mean", {"weights": [1, -1, 1]}, "weights holds -1"),
        ("var", {"weights": np.float32([1, NAN, 1])}, "weights holds nan"),
        ("max", {"weights": [1, 1, 1]}, "weights is set, but max takes none"),
        ("median", {"by": [0, 0, 0]}, "by is set, but median"),
    ],
)
def test_a_bad_operand_is_named(on, op, operands, words):
    for calls in on, tr:
        for dtype in "f4", "f8":
            with pytest.raises(ValueError, match=words):
                calls.reduce(np.ones((2, 3), dtype), op, 1, **operands)


def test_scans_take_no_operands(on):
    with pytest.raises(TypeError, match="where"):
        on.cumsum([1, 2], where=[True, False])


def test_diff():
    a = {"same": [NAN, np.inf], "w": np.float32([3, 0]), "cast": [1], "long": [1], "old": [1]}
    b = {"same": [NAN, np.inf], "w": np.float32([3, 4]), "cast": [1.0], "long": [1, 2], "new": [1]}
    table = tr.diff(*({name: np.array(x) for name, x in side.items()} for side in (a, b)))
    columns = "max_abs", "rel_l2", "cosine", "unequal", "mismatch"
    assert {name: [row[column] for column in columns] for name, row in table.items()} == {
        "same": [0, 0, 1, 0, None],
        "w": [4, 0.8, 0.6, 1, None],
        "cast": [0, 0, 1, 0, "dtype float64 in b"],
        "long": [None, None, None, None, "shape (2,) in b"],
        "old": [None, None, None, None, "only in a"],
        "new": [None, None, None, None, "only in b"],
    }
    assert tr.diff(a["w"], b["w"]) == table["w"]
    assert math.isnan(tr.diff([1.0], [NAN])["max_abs"])
