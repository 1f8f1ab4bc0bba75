"""Repositories that only some targets need. Bazel installs each when a target first asks for it."""

def _install(ctx, script, *package_lists):
    """Runs one of the installers in tools/, which print where they put the packages."""
    command = [ctx.path(label) for label in (script,) + package_lists]
    for path in command:
        ctx.watch(path)
    return ctx.execute(command, timeout = 3600)

def _conda_programs_impl(ctx):
    result = _install(ctx, ctx.attr._installer, ctx.attr.packages)
    if result.return_code:
        fail("tools/environment: " + result.stderr)
    prefix = result.stdout.strip()

    # These programs find their libraries beside their real path, which a link would hide.
    for program in ctx.attr.programs:
        ctx.file(program, "#!/bin/sh\nexec '{}/bin/{}' \"$@\"\n".format(prefix, program))
    ctx.file("BUILD.bazel", "exports_files({})\n".format(ctx.attr.programs))

conda_programs = repository_rule(
    doc = "Programs from an environment of their own, which tools/environment makes.",
    implementation = _conda_programs_impl,
    attrs = {
        "packages": attr.label(mandatory = True),
        "programs": attr.string_list(mandatory = True),
        "_installer": attr.label(default = "//tools:environment"),
    },
    environ = ["TENSORREDUCE_PREFIX"],
)

def _conda_prefix_impl(ctx):
    result = _install(ctx, ctx.attr._installer, ctx.attr.packages)
    if result.return_code:
        fail("tools/environment: " + result.stderr)
    ctx.file("config.bzl", "PREFIX = {}\n".format(repr(result.stdout.strip())))
    ctx.file("BUILD.bazel")

conda_prefix = repository_rule(
    doc = "An environment of its own, whose path is PREFIX in config.bzl.",
    implementation = _conda_prefix_impl,
    attrs = {
        "packages": attr.label(mandatory = True),
        "_installer": attr.label(default = "//tools:environment"),
    },
    environ = ["TENSORREDUCE_PREFIX"],
)

def _python_with_wheels_impl(ctx):
    result = _install(ctx, ctx.attr._installer, ctx.attr.wheels, ctx.attr.packages)
    if result.return_code:
        fail("tools/pip_packages: " + result.stderr)
    prefix = _install(ctx, ctx.attr._environment, ctx.attr.packages).stdout.strip()
    ctx.file("python", "\n".join([
        "#!/bin/sh",
        "export PYTHONPATH='{}'${{PYTHONPATH:+:$PYTHONPATH}}".format(result.stdout.strip()),
        "exec '{}/bin/python' \"$@\"\n".format(prefix),
    ]))
    ctx.file("BUILD.bazel", 'exports_files(["python"])\n')

python_with_wheels = repository_rule(
    doc = "The python of a conda environment, in which wheels from pip hide its own builds.",
    implementation = _python_with_wheels_impl,
    attrs = {
        "packages": attr.label(mandatory = True),
        "wheels": attr.label(mandatory = True),
        "_environment": attr.label(default = "//tools:environment"),
        "_installer": attr.label(default = "//tools:pip_packages"),
    },
    environ = ["TENSORREDUCE_PREFIX"],
)

def _extension_headers_impl(ctx):
    result = _install(ctx, ctx.attr._installer, ctx.attr.wheels, ctx.attr.packages)
    if result.return_code:
        fail("tools/pip_packages: " + result.stderr)
    prefix = _install(ctx, ctx.attr._environment, ctx.attr.packages).stdout.strip()
    ctx.symlink(result.stdout.strip() + "/nanobind/include/nanobind", "include/nanobind")
    ctx.symlink(prefix + "/include/dlpack", "include/dlpack")
    ctx.symlink(prefix + "/include/python3.11", "python")
    ctx.file("config.bzl", "PREFIX = {}\nWHEELS = {}\n".format(repr(prefix), repr(result.stdout.strip())))
    ctx.file("BUILD.bazel", """
cc_library(
    name = "{}",
    hdrs = glob(["include/**", "python/**"]),
    defines = [
        "Py_LIMITED_API=0x030B0000",
        "NB_BACKEND_MODULE=nanobind_backend",
        "NB_BACKEND_PYPI=nanobind-backend",
    ],
    includes = ["include", "python"],
    visibility = ["//visibility:public"],
)
""".format(ctx.name))

extension_headers = repository_rule(
    doc = "The headers of Python's stable ABI, of nanobind and of DLPack.",
    implementation = _extension_headers_impl,
    attrs = {
        "packages": attr.label(mandatory = True),
        "wheels": attr.label(mandatory = True),
        "_environment": attr.label(default = "//tools:environment"),
        "_installer": attr.label(default = "//tools:pip_packages"),
    },
    environ = ["TENSORREDUCE_PREFIX"],
)

def _debian_packages_impl(ctx):
    result = _install(ctx, ctx.attr._installer, ctx.attr.packages)
    if result.return_code and ctx.getenv(ctx.attr.required_by) == "1":
        fail("tools/debian_packages: " + result.stderr)
    ctx.file("root.txt", "" if result.return_code else result.stdout)
    ctx.file("BUILD.bazel", 'exports_files(["root.txt"])\n')

debian_packages = repository_rule(
    doc = "root.txt says where tools/debian_packages unpacked them, or is empty if it couldn't.",
    implementation = _debian_packages_impl,
    attrs = {
        "packages": attr.label(mandatory = True),
        "required_by": attr.string(doc = "If this variable is 1, a failure is an error."),
        "_installer": attr.label(default = "//tools:debian_packages"),
    },
    environ = ["TENSORREDUCE_PREFIX"],
)
