"""The docs' Python, Go and grpcurl examples run as written, but for the servers' ports."""

import doctest
import functools
import itertools
import json
import os
import re
import shlex

import numpy as np
import pytest
from harness import DOCUMENTED_ADDRESS, ROOT, python, run, tls_flags

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
GRPCURL = ROOT.parent / "env/bin"


def code_blocks(text):
    """Each as (language, code)."""
    return re.findall(r"^```(\w*)\n(.*?)^```$", text, re.MULTILINE | re.DOTALL)


def pages_with(pattern):
    found = [page for page in PAGES if re.search(pattern, page.read_text(), re.MULTILINE)]
    assert found
    return pytest.mark.parametrize("page", found, ids=lambda page: str(page.relative_to(ROOT)))


@pytest.fixture
def localize(start_server, tmp_path):
    """Gives each address in a text a fresh server."""
    server_for = functools.cache(lambda port: start_server("--data-root", tmp_path))
    return lambda text: DOCUMENTED_ADDRESS.sub(lambda match: server_for(match[1]).address, text)


@pages_with(r"^```pycon$")
def test_python_sessions(page, localize, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sessions = [code for language, code in code_blocks(page.read_text()) if language == "pycon"]
    test = doctest.DocTestParser().get_doctest(
        localize("\n".join(sessions)), {}, page.name, None, 0
    )
    with np.printoptions():
        failed, tried = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(test)
    assert tried and not failed


@pytest.mark.parametrize("guide", ["average-models.md", "dask-statistics.md"])
def test_guides(guide, localize, tmp_path):
    """A script starts with its name, and a block of text is what the script before it prints."""
    blocks = code_blocks((ROOT / "docs/guides" / guide).read_text())
    printed = []
    for language, code in blocks:
        if language == "python":
            script = tmp_path / re.match(r"# (\w+\.py)\n", code)[1]
            script.write_text(localize(code))
            printed.append(python(script, cwd=tmp_path))
    assert list(filter(None, printed)) == [code for language, code in blocks if language == "text"]


def grpcurl_commands(script):
    command = ""
    for line in script.splitlines(keepends=True):
        command += line
        try:
            words = shlex.split(command, comments=True)
        except ValueError:
            continue
        if not command.endswith(("\\\n", "|\n")):
            if any("grpcurl" in word for word in words):
                yield command
            command = ""


def holds(reply, shown):
    if isinstance(shown, dict):
        return all(key in reply and holds(reply[key], value) for key, value in shown.items())
    if isinstance(shown, list):
        return len(reply) == len(shown) and all(map(holds, reply, shown))
    return reply == shown


@pages_with(r"^[^`|\n]*\bgrpcurl -")
def test_grpcurl_calls(page, localize, tmp_path):
    """A page's calls run in order in one shell. JSON after a block is part of its last reply."""
    script, shown = "", {}
    blocks = [*code_blocks(page.read_text()), ("", "")]
    for number, ((language, code), after) in enumerate(itertools.pairwise(blocks)):
        commands = list(grpcurl_commands(code)) if language == "sh" else []
        for command in commands:
            assert DOCUMENTED_ADDRESS.search(command), "a call must go to 127.0.0.1:50051"
            script += f"{{\n{localize(command)}}} >{number}.json\n"
        if commands and after[0] == "json":
            shown[number] = json.loads(after[1])
    assert script
    environment = {"PATH": f"{GRPCURL}:{os.environ['PATH']}"}
    run("bash", "-euo", "pipefail", "-c", script, cwd=tmp_path, env=environment)
    for number, expected in shown.items():
        assert holds(json.loads((tmp_path / f"{number}.json").read_text()), expected)


def go_example():
    example = ROOT / "client/examples/go/example"
    if not example.stat().st_size:
        pytest.skip("apt-get couldn't fetch client/examples/go/debian_packages.txt here")
    return example


@pytest.mark.parametrize(("program", "printed"), [("grpcurl", '"backend"'), ("go run .", "[6 15]")])
def test_calls_with_tls_and_a_token(start_server, tmp_path, program, printed):
    run(ROOT / "tests/certificates", tmp_path)
    (tmp_path / "token").write_text("a-token\n")
    server = start_server(*tls_flags(tmp_path, mutual=True), "--token-file", tmp_path / "token")
    blocks = code_blocks((ROOT / "docs/other-languages.md").read_text())
    [script] = [code for language, code in blocks if language == "bash" and program in code]
    script = script.replace(
        program, str(GRPCURL / program if program == "grpcurl" else go_example())
    )
    assert printed in run(
        "bash", "-c", DOCUMENTED_ADDRESS.sub(server.address, script), cwd=tmp_path
    )


def test_the_go_example(start_server):
    output = run(go_example(), "-server", start_server().address)
    assert output == "row sums: [6 15]\nrunning sums: 2000000, the last 2000001000000\n"
    assert ("text", output) in code_blocks((ROOT / "docs/other-languages.md").read_text())
