"""The C++ toolchain: the environment's GCC, with the project's flags."""

load("@bazel_tools//tools/build_defs/cc:action_names.bzl", "ACTION_NAMES")
load("@bazel_tools//tools/cpp:cc_toolchain_config_lib.bzl", "feature", "flag_group", "flag_set", "tool_path")

_COMPILE = [ACTION_NAMES.cpp_compile]
_LINK = [ACTION_NAMES.cpp_link_executable]

_COMPILE_FLAGS = [
    "-std=c++20",
    "-Wall",
    "-Wextra",
    "-Werror",
    # Designated initializers leave fields at their defaults on purpose.
    "-Wno-missing-field-initializers",
    # Compensated sums need each operation rounded as written.
    "-ffp-contract=off",
    "-fno-math-errno",
    "-fstack-protector-strong",
    # The same objects go into the programs and the Python extension, which exports none of them.
    "-fPIC",
    "-fno-semantic-interposition",
]

def _flags(name, actions, flags, enabled = False):
    return feature(
        name = name,
        enabled = enabled,
        flag_sets = [flag_set(actions = actions, flag_groups = [flag_group(flags = flags)])],
    )

def _config_impl(ctx):
    prefix = ctx.attr.prefix
    binutils = prefix + "/x86_64-conda-linux-gnu/bin/"
    cuda = prefix + "/targets/x86_64-linux"

    # wxWidgets keeps its headers apart, and one of them in a folder for each port.
    headers = [cuda + "/include", prefix + "/include/wx-3.3", prefix + "/lib/wx/include/gtk3-unicode-3.3"]
    return cc_common.create_cc_toolchain_config_info(
        ctx = ctx,
        toolchain_identifier = "conda-gcc",
        compiler = "gcc",
        target_cpu = "k8",
        target_libc = "glibc",
        target_system_name = "local",
        cxx_builtin_include_directories = [prefix],
        tool_paths = [tool_path(name = name, path = prefix + "/bin/g++") for name in ["cpp", "gcc"]] +
                     [tool_path(name = name, path = binutils + name) for name in ["ar", "ld", "nm", "objdump", "strip"]],
        features = [
            _flags("compile", _COMPILE, _COMPILE_FLAGS + [word for folder in headers for word in ["-isystem", folder]], True),
            _flags("link", _LINK, ["-pie", "-pthread", "-Wl,--as-needed", "-Wl,-z,relro,-z,now"], True),
            _flags("opt", _COMPILE, ["-O2", "-DNDEBUG"]),
            # The environment's Abseil and gRPC are built with NDEBUG, which is part of their ABI.
            _flags("fastbuild", _COMPILE, ["-DNDEBUG"]),
            _flags("dbg", _COMPILE, ["-g", "-DNDEBUG"]),
        ],
    )

_config = rule(
    implementation = _config_impl,
    attrs = {"prefix": attr.string()},
    provides = [CcToolchainConfigInfo],
)

def conda_toolchain(name, prefix):
    """Declares the toolchain of an environment.

    Args:
      name: the name of the toolchain.
      prefix: the environment's directory.
    """
    _config(name = name + "_config", prefix = prefix)
    native.filegroup(name = name + "_files")
    native.cc_toolchain(
        name = name + "_cc",
        toolchain_config = name + "_config",
        compiler_files = "@//tools/sanitizers:compiler_files",
        **{kind + "_files": name + "_files" for kind in ["all", "dwp", "linker", "objcopy", "strip"]}
    )
    native.toolchain(
        name = name,
        toolchain = name + "_cc",
        toolchain_type = "@bazel_tools//tools/cpp:toolchain_type",
    )
