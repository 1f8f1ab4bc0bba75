"""Exposes the conda environment of tools/bazel as the repository @env."""

# Target name -> pkg-config packages.
_LIBRARIES = {
    "crypto": ["libcrypto"],
    "grpc": ["grpc++", "protobuf"],
    "gtest": ["gmock", "gtest"],
    "highway": ["libhwy"],
    "highway_sort": ["libhwy-contrib"],
    "prometheus": ["prometheus-cpp-pull"],
    "protobuf": ["protobuf"],
    "spdlog": ["spdlog"],
    "sqlite": ["sqlite3"],
    "ssl": ["libssl"],
    "xxhash": ["libxxhash"],
    "zip": ["libzip"],
}

_PROGRAMS = ["grpc_cpp_plugin", "grpcurl", "openssl", "protoc", "xz"]

def _pkg_config(ctx, prefix, flag, packages):
    result = ctx.execute(
        [prefix + "/bin/pkg-config", flag] + packages,
        environment = {"PKG_CONFIG_LIBDIR": prefix + "/lib/pkgconfig", "PKG_CONFIG_PATH": ""},
    )
    if result.return_code:
        fail("pkg-config: " + result.stderr)
    return [word for word in result.stdout.strip().split(" ") if word]

def _library(ctx, prefix, name, packages):
    cflags = _pkg_config(ctx, prefix, "--cflags-only-other", packages)
    return "cc_library(name = {}, defines = {}, linkopts = {})".format(
        repr(name),
        {flag[2:]: None for flag in cflags if flag.startswith("-D")}.keys(),
        {flag: None for flag in _pkg_config(ctx, prefix, "--libs-only-l", packages)}.keys(),
    )

def _cuda_archs(ctx):
    """The architectures asked for, else those of the local GPUs, else sm_90."""
    asked = ctx.os.environ.get("TENSORREDUCE_CUDA_ARCHS")
    if asked:
        return asked.split(",")
    if ctx.which("nvidia-smi"):
        result = ctx.execute(["nvidia-smi", "--query-gpu=compute_cap", "--format=csv,noheader"])
        found = [line.replace(".", "").strip() for line in result.stdout.splitlines()]
        usable = {int(arch): None for arch in found if arch.isdigit() and int(arch) >= 75}
        if usable:
            return [str(arch) for arch in sorted(usable)]
    return ["90"]

def _conda_environment_impl(ctx):
    prefix = ctx.os.environ.get("TENSORREDUCE_PREFIX")
    if not prefix:
        fail("Run tools/bazel instead of bazel: it installs the compilers and libraries.")
    for program in _PROGRAMS:
        ctx.symlink(prefix + "/bin/" + program, "bin/" + program)
    abseil = [
        path.basename.removesuffix(".pc")
        for path in ctx.path(prefix + "/lib/pkgconfig").readdir()
        if path.basename.startswith("absl_") and
           not [word for word in ["test", "mock", "matchers"] if word in path.basename]
    ]
    libraries = dict(_LIBRARIES, abseil = sorted(abseil))
    ctx.template("BUILD.bazel", ctx.attr._template, {
        "%{libraries}": "\n".join([_library(ctx, prefix, *item) for item in libraries.items()]),
        "%{prefix}": prefix,
    })
    ctx.file("config.bzl", "PREFIX = {}\nCUDA_ARCHS = {}\n".format(repr(prefix), _cuda_archs(ctx)))

conda_environment = repository_rule(
    implementation = _conda_environment_impl,
    attrs = {"_template": attr.label(default = "//tools/build:env.BUILD.tpl")},
    environ = ["TENSORREDUCE_CUDA_ARCHS", "TENSORREDUCE_PREFIX"],
)
