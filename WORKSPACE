workspace(name = "tensorreduce")

load("//tools/build:environment.bzl", "conda_environment")

# The compilers and libraries that tools/bazel installs.
conda_environment(name = "env")

register_toolchains("@env//:toolchain")

# Bazel's built-in rules load these repositories, and download them unless they
# are declared. The stand-ins hold the few symbols that are loaded.
[
    local_repository(
        name = name,
        path = "tools/build/stand_ins/" + name,
    )
    for name in [
        "bazel_skylib",
        "rules_cc",
        "rules_python",
    ]
]
