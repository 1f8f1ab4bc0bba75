# The environment's headers are system headers of the toolchain, so a library
# here is only its defines and link flags.

load("@//tools/build:toolchain.bzl", "conda_toolchain")

package(default_visibility = ["//visibility:public"])

exports_files(glob(["bin/*"]))

conda_toolchain(
    name = "toolchain",
    prefix = "%{prefix}",
)

%{libraries}

cc_library(
    name = "grpc_reflection",
    # It registers itself when loaded, so nothing need refer to it.
    linkopts = ["-Wl,--push-state,--no-as-needed,-lgrpc++_reflection,--pop-state"],
    deps = [":grpc"],
)

cc_library(
    name = "gtest_main",
    linkopts = ["-lgmock_main"],
    deps = [":gtest"],
)

cc_library(name = "cli11")

cc_library(name = "json")

# The part of wxWidgets that has no GUI, for its text decoder.
cc_library(
    name = "wx_base",
    defines = ["WXUSINGDLL", "wxUSE_GUI=0", "_FILE_OFFSET_BITS=64"],
    linkopts = ["-lwx_baseu-3.3"],
)

cc_library(
    name = "cudart",
    linkopts = ["-lcudart_static", "-ldl", "-lrt"],
    visibility = ["@//kernels/cuda:__subpackages__", "@//bench:__subpackages__"],
)
