"""Compiles CUDA C++ with nvcc."""

load("@env//:config.bzl", "CUDA_ARCHS", "PREFIX")

_NVCC_FLAGS = [
    "-std=c++20",
    "-O3",
    "-DNDEBUG",
    "--expt-relaxed-constexpr",
    # Compensated sums need each operation rounded as written; kernels say fma() where they mean it.
    "--fmad=false",
    "--Werror=all-warnings",
    "-Xcompiler=-fPIC,-ffp-contract=off,-Wall,-Werror",
    "--compress-mode=size",
] + [
    "-gencode=arch=compute_{0},code=sm_{0}".format(arch)
    for arch in CUDA_ARCHS[:-1]
] + [
    # The newest architecture keeps its PTX too, for GPUs newer than the build.
    "-gencode=arch=compute_{0},code=[sm_{0},compute_{0}]".format(CUDA_ARCHS[-1]),
]

def _cuda_object_impl(ctx):
    headers = [dep[CcInfo].compilation_context.headers for dep in ctx.attr.deps]
    output = ctx.actions.declare_file(ctx.label.name + ".o")
    ctx.actions.run(
        executable = PREFIX + "/bin/nvcc",
        arguments = _NVCC_FLAGS + ["-D" + define for define in ctx.attr.defines] + ctx.attr.flags +
                    ["-ccbin", PREFIX + "/bin/g++", "-I.", "-c", ctx.file.src.path, "-o", output.path],
        inputs = depset([ctx.file.src], transitive = headers),
        outputs = [output],
        env = {"PATH": PREFIX + "/bin:/usr/bin:/bin"},
        mnemonic = "CudaCompile",
        progress_message = "Compiling %{label} with nvcc",
    )
    return DefaultInfo(files = depset([output]))

cuda_object = rule(
    doc = "One .cu file as an object file, for the `srcs` of a cc_library that depends on @env//:cudart.",
    implementation = _cuda_object_impl,
    attrs = {
        "defines": attr.string_list(),
        "deps": attr.label_list(providers = [CcInfo]),
        "flags": attr.string_list(),
        "src": attr.label(allow_single_file = [".cu"], mandatory = True),
    },
)
