"""The manual's code runs as printed. test_installing.py runs the package tutorial."""

import re
import shlex

import pytest

from bench_core.testing import check_plugin
from tests.core.devtools.manual import read_code_blocks


@pytest.mark.parametrize(
    ("heading", "methods"),
    [("In YAML alone", ["my-svm", "my-ridge"]), ("In one Python file", ["spread-nearest"])],
)
def test_tutorial_methods_appear_on_leaderboard(cli, write_file, heading, methods):
    for language, code in read_code_blocks("add-a-method.md", heading):
        if language != "sh":
            write_file(code.splitlines()[0].removeprefix("# "), code)
            continue
        for line in code.splitlines():
            program, *arguments = shlex.split(line)
            extra_flags = (
                ["--jobs", "0"] if arguments[0] == "run" and "--jobs" not in arguments else []
            )
            result = cli(*arguments, *extra_flags)
            assert (program, result.status) == ("actionbench", 0), result.out + result.err
    leaderboard = cli("compare", "--format", "csv").out
    assert all(re.search(rf"\b{method},", leaderboard) for method in methods)


def execute_code_block(page, heading):
    ((_, code),) = read_code_blocks(page, heading)
    namespace = {"__name__": "__main__"}
    exec(code, namespace)
    return namespace


def test_notebook_tutorial(workspace):
    results = execute_code_block("add-a-method.md", "In a notebook")["results"].set_index("method")
    assert list(results.status) == ["FINISHED", "FINISHED"]
    assert results.accuracy["travel"] > 0.25  # three times chance


def test_plugin_guide_examples():
    check_plugin(execute_code_block("plugins.md", "Options")["InitialPose"])
    execute_code_block("plugins.md", "Checks")["test_plugin_contract"]()
