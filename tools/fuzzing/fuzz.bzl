"""Fuzz targets, which are tests to Bazel and fuzzers to tools/fuzz."""

def fuzz_test(name, srcs, deps):
    """A test that replays the seeds of a target written against tools/fuzzing/fuzz.h.

    Args:
      name: the name of the test, and of the target for tools/fuzz.
      srcs: the files that define FuzzSeeds and FuzzOne.
      deps: the code under test.
    """
    native.cc_test(
        name = name,
        size = "small",
        srcs = srcs,
        copts = ["-O0"],
        deps = deps + ["//tools/fuzzing:replay"],
    )
