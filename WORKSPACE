workspace(name = "tensorreduce")

load("//tools/build:environment.bzl", "conda_environment")
load("//tools/build:extras.bzl", "conda_prefix", "conda_programs", "debian_packages", "extension_headers", "python_with_wheels")

# The compilers and libraries that tools/bazel installs.
conda_environment(name = "env")

register_toolchains("@env//:toolchain")

extension_headers(
    name = "extension_headers",
    packages = "//client/python/native:packages.txt",
    wheels = "//client/python/native:pip_packages.txt",
)

conda_prefix(
    name = "cccl",
    packages = "//bench:cccl_packages.txt",
)

# For the tests of the Python client and of the Go example.
conda_programs(
    name = "python",
    packages = "//client/python:packages.txt",
    programs = ["python"],
)

python_with_wheels(
    name = "pip_python",
    packages = "//client/python:packages.txt",
    wheels = "//client/python:pip_packages.txt",
)

python_with_wheels(
    name = "flower_python",
    packages = "//client/python:packages.txt",
    wheels = "//client/python:tests/flower/pip_packages.txt",
)

conda_programs(
    name = "go",
    packages = "//client/examples/go:packages.txt",
    programs = ["go"],
)

debian_packages(
    name = "go_libraries",
    packages = "//client/examples/go:debian_packages.txt",
    required_by = "TENSORREDUCE_REQUIRE_GO",
)

# For the tests of deploy/, which find Helm and the rest beside this Python.
conda_programs(
    name = "deploy_tools",
    packages = "//deploy/tests:packages.txt",
    programs = ["python"],
)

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
