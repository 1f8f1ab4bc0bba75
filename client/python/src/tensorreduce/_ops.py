"""The record of each op.

Generated from kernels/ops/op.h by update_contract.
"""

from typing import Literal, NamedTuple, TypeAlias

Op: TypeAlias = Literal["sum", "abssum", "prod", "min", "max", "absmax", "bitand", "bitor", "bitxor", "any", "all", "mean", "var", "std", "l2norm", "logsumexp", "argmin", "argmax", "count", "count_nonzero", "count_nan", "count_inf", "median", "quantile", "trimmed_mean", "topk", "histogram", "approx_quantile", ]
ScanOp: TypeAlias = Literal["sum", "prod", "min", "max", "logsumexp", ]


class Record(NamedTuple):
    result: str
    scan: str | None = None
    corrected: bool = False
    gives_index: bool = False
    orders: bool = False
    stateless: bool = False


OPS: dict[Op, Record] = {
    "sum": Record("total", scan="cumsum"),
    "abssum": Record("total"),
    "prod": Record("total", scan="cumprod"),
    "min": Record("same", scan="cummin"),
    "max": Record("same", scan="cummax"),
    "absmax": Record("magnitude"),
    "bitand": Record("bits"),
    "bitor": Record("bits"),
    "bitxor": Record("bits"),
    "any": Record("bool"),
    "all": Record("bool"),
    "mean": Record("real"),
    "var": Record("real", corrected=True),
    "std": Record("real", corrected=True),
    "l2norm": Record("real"),
    "logsumexp": Record("real", scan="logcumsumexp"),
    "argmin": Record("int64", gives_index=True),
    "argmax": Record("int64", gives_index=True),
    "count": Record("int64"),
    "count_nonzero": Record("int64"),
    "count_nan": Record("int64"),
    "count_inf": Record("int64"),
    "median": Record("real", orders=True, stateless=True),
    "quantile": Record("real", orders=True, stateless=True),
    "trimmed_mean": Record("real", orders=True, stateless=True),
    "topk": Record("same", gives_index=True, orders=True),
    "histogram": Record("int64", orders=True),
    "approx_quantile": Record("real", orders=True),
}
