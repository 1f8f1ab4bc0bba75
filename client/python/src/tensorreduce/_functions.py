"""The in-process function of each op and scan.

Generated from kernels/ops/op.h by update_contract.
"""

from ._local import LOCAL as _LOCAL

sum = _LOCAL.sum
cumsum = _LOCAL.cumsum
abssum = _LOCAL.abssum
prod = _LOCAL.prod
cumprod = _LOCAL.cumprod
min = _LOCAL.min
cummin = _LOCAL.cummin
max = _LOCAL.max
cummax = _LOCAL.cummax
absmax = _LOCAL.absmax
bitand = _LOCAL.bitand
bitor = _LOCAL.bitor
bitxor = _LOCAL.bitxor
any = _LOCAL.any
all = _LOCAL.all
mean = _LOCAL.mean
var = _LOCAL.var
std = _LOCAL.std
l2norm = _LOCAL.l2norm
logsumexp = _LOCAL.logsumexp
logcumsumexp = _LOCAL.logcumsumexp
argmin = _LOCAL.argmin
argmax = _LOCAL.argmax
count = _LOCAL.count
count_nonzero = _LOCAL.count_nonzero
count_nan = _LOCAL.count_nan
count_inf = _LOCAL.count_inf
median = _LOCAL.median
quantile = _LOCAL.quantile
trimmed_mean = _LOCAL.trimmed_mean
topk = _LOCAL.topk
histogram = _LOCAL.histogram
approx_quantile = _LOCAL.approx_quantile
