"""Calls with `dim=`, which take an xarray DataArray and give one. xarray is never imported here."""

import sys
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from . import _operands
from ._named import split_options
from ._ops import OPS, Op
from ._reduction import Axis, Ops, Reduction, State, named_reductions

# The same call on the array within.
Plain = Callable[..., Any]
# The name of the result's first dim, if there are labels, and its coordinate, if that is known.
Groups = Mapping[Hashable, Any]


def is_data_array(value: object) -> bool:
    return isinstance(value, getattr(sys.modules.get("xarray"), "DataArray", ()))


def reduce(call: Plain, a: Any, op: Op, axis: Axis, dtype: Any, options: Mapping[str, Any]) -> Any:
    reduction, rest, groups = _asked(a, op, axis, options)
    return _labelled(call(a.data, op, reduction.axis, dtype, **rest), a, reduction, groups)


def reduce_many(
    call: Plain, a: Any, ops: Ops, axis: Axis, options: Mapping[str, Any]
) -> dict[str, Any]:
    axes, rest = _numbered(a, axis, options)
    operands, rest = _operands.split(rest)
    reductions = named_reductions(ops, axes, rest)
    operands, groups = _grouped(a, operands)
    results = call(a.data, reductions, **plain_operands(a, operands))
    return {name: _labelled(results[name], a, each, groups) for name, each in reductions.items()}


def state(
    call: Callable[..., State], a: Any, op: Op, axis: Axis, options: Mapping[str, Any]
) -> State:
    reduction, rest, _ = _asked(a, op, axis, options)
    return call(a.data, op, reduction.axis, **rest)


def scan(call: Plain, a: Any, op: str, axis: Axis, dtype: Any, options: Mapping[str, Any]) -> Any:
    axes, rest = _numbered(a, axis, options)
    if len(axes) != 1:
        raise ValueError(f"dim is {options['dim']!r}, but a scan runs along one of {a.dims}")
    return _like(a, call(a.data, op, axes[0], dtype, **rest), a.dims, a.coords)


def _numbered(a: Any, axis: Axis, options: Mapping[str, Any]) -> tuple[tuple[int, ...], Any]:
    """The axes that `dim` names, and the other options."""
    if not is_data_array(a):
        # A Dataset, or the groups of one.
        several = type(a).__module__.startswith("xarray.") and hasattr(a, "map")
        advice = "call its map with this function" if several else "pass axis in its place"
        raise TypeError(f"dim is for an xarray DataArray, not a {type(a).__name__}; {advice}")
    if axis is not None:
        raise TypeError("pass axis or dim, not both")
    rest = dict(options)
    dim = rest.pop("dim")
    if dim is None or dim is ...:
        return tuple(range(a.ndim)), rest
    names = [dim] if isinstance(dim, str) or not isinstance(dim, Iterable) else list(dim)
    for name in names:
        if name not in a.dims:
            raise ValueError(f"dim {name!r} is none of the input's dims, {a.dims}")
    if len(set(names)) < len(names):
        raise ValueError(f"dim is {dim!r}, which repeats a dim")
    return tuple(map(a.dims.index, names)), rest


def _asked(a: Any, op: Op, axis: Axis, options: Mapping[str, Any]) -> tuple[Reduction, Any, Groups]:
    """With the options of the plain call."""
    axes, rest = _numbered(a, axis, options)
    reduction = Reduction(op, axes, **split_options(rest)[0])
    operands, groups = _grouped(a, _operands.split(rest)[0])
    for name in "prior", "initial":
        if is_data_array(rest.get(name)) and not OPS[op].orders:
            rest[name] = _aligned(name, rest[name], a, reduction, groups)
    return reduction, rest | plain_operands(a, operands), groups


def plain_operands(a: Any, operands: Mapping[str, Any]) -> dict[str, Any]:
    """Beside an input that is one too, a DataArray broadcasts by the names of its dims."""
    plain = _grouped(a, operands)[0]
    for role in _operands.ROLES:
        operand: Any = plain.get(role)
        if not is_data_array(operand):
            continue
        if not is_data_array(a):
            plain[role] = operand.data
        elif set(operand.dims) <= set(a.dims):
            plain[role] = _along(role, operand, a.dims, a.coords)
        else:
            raise ValueError(f"{role} has the dims {operand.dims}, but the input has {a.dims}")
    return plain


def check_groups_are_numbered(options: Mapping[str, Any]) -> None:
    by = options.get("by")
    if (isinstance(by, str) or is_data_array(by)) and options.get("groups") is None:
        raise TypeError("a state can't record its groups' values; number them, and pass groups")


def _grouped(a: Any, operands: Mapping[str, Any]) -> tuple[dict[str, Any], Groups]:
    """Without `groups`, each distinct value of a DataArray in memory is a group, as in groupby."""
    by: Any = operands.get("by")
    if isinstance(by, str) and is_data_array(a):
        by = a[by]
    if not is_data_array(by):
        return dict(operands), {} if by is None else {"group": None}
    name = "group" if by.name is None else by.name
    if "groups" in operands or by.chunks is not None:
        return {**operands, "by": by}, {name: None}
    present, labels = by.notnull().to_numpy(), np.full(by.shape, -1)
    values, labels[present] = np.unique(by.to_numpy()[present], return_inverse=True)
    if not values.size:
        raise ValueError("by holds no values to group by")
    return {**operands, "by": by.copy(False, labels), "groups": values.size}, {name: values}


def _kept(a: Any, reduction: Reduction) -> tuple[list[Hashable], Any]:
    """The dims that the result keeps, and the coordinates that lie along no reduced one."""
    reduced = {a.dims[axis] for axis in reduction.reduced_axes(a.ndim)}
    gone = [name for name, coordinate in a.coords.items() if reduced & set(coordinate.dims)]
    dims = [dim for dim in a.dims if reduction.keepdims or dim not in reduced]
    return dims, a.drop_vars(gone).coords


def _aligned(name: str, prior: Any, a: Any, reduction: Reduction, groups: Groups) -> Any:
    """The prior's elements, in the order of the result's. `initial` may lack some dims."""
    dims, coords = _kept(a, reduction if name == "prior" else replace(reduction, keepdims=False))
    dims = [*groups, *dims]
    coords = coords.assign({dim: values for dim, values in groups.items() if values is not None})
    if not set(prior.dims) <= set(dims) or (prior.ndim < len(dims) and name == "prior"):
        raise ValueError(f"{name} has the dims {prior.dims}, but the result has {tuple(dims)}")
    return _along(name, prior, dims, coords)


def differing_labels(coords: Any, other: Any) -> Any:
    """The name of a coordinate that `other` has too, with other values."""
    for key, ours in coords.items():
        shared = ours.dims and key in other.coords and other.coords[key].dims
        if shared and not ours.variable.broadcast_equals(other.coords[key].variable):
            return key
    return None


def _along(name: str, other: Any, dims: Iterable[Hashable], coords: Any) -> Any:
    """Its elements in the order of `dims`, with a size of 1 in those that it lacks."""
    if (key := differing_labels(coords, other)) is not None:
        raise ValueError(f"{name} and the input have different labels in {key!r}")
    lacking = [dim for dim in dims if dim not in other.dims]
    return other.variable.set_dims([*lacking, *other.dims]).transpose(*dims).data


def _labelled(result: Any, a: Any, reduction: Reduction, groups: Groups) -> Any:
    dims, coords = _kept(a, reduction)
    for name, values in groups.items():
        if name in dims or name in coords:
            raise ValueError(f"the result needs the name {name!r}; rename `by`, or the input's")
        shape = (result[0] if reduction.gives_pair else result).shape
        numbers = range(shape[isinstance(reduction.q, tuple)])
        coords = coords.assign({name: numbers if values is None else values})
        dims.insert(0, name)
    added: Hashable = {"topk": "rank", "histogram": "bin"}.get(reduction.op, "quantile")
    if reduction.op == "topk" and len(reduction.dims) == 1:
        added = a.dims[reduction.dims[0]]
    elif (reduction.width or reduction.q is not None) and (added in dims or added in coords):
        raise ValueError(f"the result needs the name {added!r}; rename or drop the input's")
    if reduction.width is not None:
        dims[reduction.result_dim(a.ndim, bool(groups))] = [added]
    if reduction.op == "topk":
        return tuple(_like(a, part, dims, coords) for part in result)
    if reduction.op == "histogram":
        return _like(a, result[0], dims, coords), _like(a, result[1], ["edge"], None)
    labelled = _like(a, result, dims, coords)
    if reduction.q is None:
        return labelled
    return labelled.assign_coords(quantile=list(reduction.q) if reduction.width else reduction.q)


def _like(a: Any, data: Any, dims: Iterable[Hashable], coords: Any) -> Any:
    """Attributes are left behind: a var or a count doesn't have the input's units."""
    return sys.modules["xarray"].DataArray(data, coords, tuple(dims), a.name, attrs={})
