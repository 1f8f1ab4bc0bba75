"""The families of reducers. Each backend compiles its kernels once for each, in parallel."""

FAMILIES = [
    "ArgFamily",
    "BitsFamily",
    "BracketFamily",
    "CountFamily",
    "ExtremeFamily",
    "LogSumExpFamily",
    "MomentsFamily",
    "NormFamily",
    "ProdFamily",
    "SumFamily",
    "TruthFamily",
]

# Those whose reducers serve scans.
SCAN_FAMILIES = [
    "ExtremeFamily",
    "LogSumExpFamily",
    "ProdFamily",
    "RunningSumFamily",
]
