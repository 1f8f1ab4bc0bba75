"""Packs programs, tests, their data and their shared libraries so that they run anywhere."""

load("@env//:config.bzl", "PREFIX")

def _pack(ctx, step, output, arguments, inputs):
    ctx.actions.run(
        executable = ctx.file._pack,
        arguments = [step, output.path] + arguments,
        inputs = inputs,
        outputs = [output],
        env = {"PATH": PREFIX + "/bin:/usr/bin:/bin", "PREFIX": PREFIX, "TOP": ctx.workspace_name},
        mnemonic = "Pack",
        progress_message = "Packing %{output}",
    )

def _placements(files):
    """`SOURCE=DESTINATION` for each file, laid out as a test's runfiles are."""
    return [file.path + "=" + file.short_path.replace("../", "external/") for file in files]

def _test_runner(ctx):
    lines = []
    for test in ctx.attr.tests:
        environment = test[RunEnvironmentInfo].environment if RunEnvironmentInfo in test else {}
        words = ["{}='{}'".format(*item) for item in environment.items()]
        lines.append(" ".join(words + ["run", test.files_to_run.executable.short_path]))
    runner = ctx.actions.declare_file(ctx.label.name + ".run_tests")
    ctx.actions.expand_template(
        template = ctx.file._run_tests,
        output = runner,
        substitutions = {"# %{tests}": "\n".join(lines)},
        is_executable = True,
    )
    return runner

def _archive_impl(ctx):
    targets = ctx.attr.programs + ctx.attr.tests
    runfiles = [target[DefaultInfo].default_runfiles.files for target in targets]
    files = depset(ctx.files.data, transitive = runfiles).to_list()
    ours = [file for file in files if not file.owner.workspace_name]
    theirs = [file for file in files if file.owner.workspace_name]

    # The list seldom changes when a program does, so the libraries are seldom compressed again.
    names = ctx.actions.declare_file(ctx.label.name + ".libraries.txt")
    _pack(ctx, "list", names, [file.path for file in files], files)
    libraries = ctx.actions.declare_file(ctx.label.name + ".libraries.xz")
    _pack(ctx, "libraries", libraries, [names.path] + _placements(theirs), [names] + theirs)

    runners = [_test_runner(ctx)] if ctx.attr.tests else []
    archive = ctx.actions.declare_file(ctx.label.name + ".tar.xz")
    _pack(
        ctx,
        "archive",
        archive,
        [libraries.path, " ".join([p.files_to_run.executable.short_path for p in ctx.attr.programs])] +
        _placements(ours) + [runner.path + "=run_tests" for runner in runners],
        [libraries] + ours + runners,
    )
    return DefaultInfo(files = depset([archive]))

relocatable_archive = rule(
    doc = "`<name>.tar.xz`, which runs wherever it is unpacked. It needs only glibc from its host.",
    implementation = _archive_impl,
    attrs = {
        "data": attr.label_list(allow_files = True),
        "programs": attr.label_list(doc = "Each gets a link in bin/."),
        "tests": attr.label_list(doc = "The archive's run_tests script runs them."),
        "_pack": attr.label(default = "//tools/archive:pack", allow_single_file = True),
        "_run_tests": attr.label(default = "//tools/archive:run_tests", allow_single_file = True),
    },
)

def _wheel_binaries_impl(ctx):
    folder = ctx.actions.declare_directory(ctx.label.name)
    files = [ctx.file.extension] + ctx.files.programs
    environments = [ctx.attr.extension_prefix, ctx.attr.extension_wheels]
    _pack(ctx, "wheel", folder, environments + [file.path for file in files], files)
    return DefaultInfo(files = depset([folder]))

wheel_binaries = rule(
    doc = "A folder with the extension module, bin/, lib/ and licenses/, as the Python package has them.",
    implementation = _wheel_binaries_impl,
    attrs = {
        "extension": attr.label(allow_single_file = True, mandatory = True),
        "extension_prefix": attr.string(doc = "The environment that has DLPack and patchelf.", mandatory = True),
        "extension_wheels": attr.string(doc = "The folder that has nanobind.", mandatory = True),
        "programs": attr.label_list(allow_files = True, mandatory = True),
        "_pack": attr.label(default = "//tools/archive:pack", allow_single_file = True),
    },
)
