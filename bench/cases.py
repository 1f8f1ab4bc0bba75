"""The benchmark's case files, read as bench/cases.cc reads them."""

import ast
import csv
import dataclasses
import math
import runpy
from pathlib import Path
from typing import Any

COLUMNS = ("name", "op", "dtype", "base_shape", "view", "dims")
# Read by its path, so that the peers need no installed package.
_OPS = runpy.run_path(str(Path(__file__).parent / "../client/python/src/tensorreduce/_ops.py"))
SCANS = [record.scan for record in _OPS["OPS"].values() if record.scan]

# The files' names for dtypes, and NumPy's and PyTorch's.
DTYPES = {
    "bool": "bool",
    **{f"i{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"u{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
    **{f"f{bits}": f"float{bits}" for bits in (16, 32, 64)},
    "bf16": "bfloat16",
    "e4m3": "float8_e4m3fn",
    "e5m2": "float8_e5m2",
}

Row = dict[str, str]
# An index, or None for a transpose.
Step = tuple[Any, ...] | None


@dataclasses.dataclass(frozen=True)
class Case:
    name: str
    op: str
    dtype: str  # By NumPy's name.
    base_shape: tuple[int, ...]
    steps: tuple[Step, ...]
    listed_dims: tuple[int, ...] | None  # None is all.
    pre: str | None

    @property
    def base_size(self) -> int:
        return math.prod(self.base_shape)

    def view(self, base: Any) -> Any:
        """The case's view of a NumPy, JAX or PyTorch array of the base shape."""
        for step in self.steps:
            if step is not None:
                base = base[step]
            elif hasattr(base, "permute"):
                base = base.permute(tuple(reversed(range(base.ndim))))
            else:
                base = base.T
        return base

    def dims(self, rank: int) -> tuple[int, ...]:
        if self.listed_dims is None:
            return tuple(range(rank))
        return tuple(sorted([dim + rank if dim < 0 else dim for dim in self.listed_dims]))


def read_rows(path: Path, columns: tuple[str, ...], comments: bool = False) -> list[Row]:
    """The rows of a TSV file whose header has `columns`; rows that start with # only on request."""
    try:
        lines = [line for line in path.read_text().splitlines() if line.strip()]
    except (OSError, UnicodeError) as error:
        raise SystemExit(f"can't read {str(path)!r}: {error}") from error
    if not comments:
        lines = [line for line in lines if not line.startswith("#")]
    reader = csv.DictReader(lines, delimiter="\t", quoting=csv.QUOTE_NONE, restval="")
    for column in columns:
        if column not in (reader.fieldnames or ()):
            raise SystemExit(f"{str(path)!r}: column {column!r} is missing from the header")
    rows = list(reader)
    for row in rows:
        if not row["name"].isprintable():
            row["name"] = repr(row["name"])[1:-1]
    return rows


def parse_case(row: Row, shrink: int = 1) -> Case:
    """Raises ValueError for a wrong row. `shrink` divides the first of the largest dims."""
    if row["dtype"] not in DTYPES:
        raise ValueError(f"dtype {row['dtype']!r} is unknown")
    shape = [int(size) for size in row["base_shape"].split(",")]
    if min(shape) < 1:
        raise ValueError(f"base_shape {row['base_shape']!r} must be positive sizes")
    shape[shape.index(max(shape))] = max(max(shape) // shrink, 1)
    dims = None if row["dims"] == "all" else tuple(int(dim) for dim in row["dims"].split(","))
    pre = row.get("pre", "")
    return Case(
        name=row["name"],
        op=row["op"],
        dtype=DTYPES[row["dtype"]],
        base_shape=tuple(shape),
        steps=_parse_view(row["view"]),
        listed_dims=dims,
        pre=None if pre in ("", "-") else pre,
    )


def _parse_view(text: str) -> tuple[Step, ...]:
    if text in ("", "-"):
        return ()
    try:
        return _steps(ast.parse("x" + text.replace("np.newaxis", "None"), mode="eval").body)
    except (SyntaxError, ValueError) as error:
        raise ValueError(f"view {text!r} is not a chain of .T and [...]") from error


def _steps(node: ast.expr) -> tuple[Step, ...]:
    match node:
        case ast.Name("x"):
            return ()
        case ast.Attribute(value, "T"):
            return (*_steps(value), None)
        case ast.Subscript(value, index):
            items = index.elts if isinstance(index, ast.Tuple) else [index]
            return (*_steps(value), tuple(_item(item) for item in items))
    raise ValueError(ast.dump(node))


def _item(node: ast.expr | None) -> Any:
    if isinstance(node, ast.Slice):
        return slice(_item(node.lower), _item(node.upper), _item(node.step))
    return None if node is None else ast.literal_eval(node)
