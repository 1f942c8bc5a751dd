"""What a run prints, the help, and a project's own benches and defaults."""

import json
import re
import shutil
from pathlib import Path

import pytest
import typer
from support import GAIN_BENCH, cli

from bittrue import InputError
from bittrue.cli import project
from bittrue.cli.app import app

ROOT_COMMAND = typer.main.get_command(app)


def test_a_pass_takes_a_line_for_each_bench_unless_verbose(tmp_path):
    arguments = ("sim", GAIN_BENCH, "ternary-fc", "--examples", 4, "--no-html")
    verbose = cli(*arguments, "--verbose", cwd=tmp_path)
    assert "Bottleneck:" in verbose and "Functional coverage" in verbose
    first, second, verdict = cli(*arguments, cwd=tmp_path).splitlines()
    assert re.match(r"gain_bench: (\d+) of \1 cases passed, [\d,]+ values compared", first)
    assert second.endswith("Not compared: fc1_blocked, fc1_busy, fc1_starved")
    assert verdict.startswith("PASS")


def test_the_help_has_every_command_once_with_the_everyday_ones_first(tmp_path):
    text = cli("--help", cwd=tmp_path).partition("Every day:")[2].partition("Exit status")[0]
    listed = re.findall(r"^  (\w+)  ", text, re.M)
    assert listed[:2] == ["cosim", "sim"]
    assert sorted(listed) == sorted(ROOT_COMMAND.commands)


def test_a_bare_sim_runs_the_projects_benches_from_any_folder_in_it(tmp_path):
    shutil.copytree(GAIN_BENCH.parent, "hls")
    Path("pyproject.toml").write_text(
        '[tool.bittrue]\nbenches = ["hls/*_bench.py"]\nseed = 7\nexamples = 4\ntiming = "zynq"\n'
        'json = "report.json"\nno-html = true\n[tool.bittrue.fuzz]\nexamples = 3\n'
    )

    def run(*arguments):
        assert "Project: ../pyproject.toml" in cli("sim", *arguments, cwd=tmp_path / "hls")
        report = json.loads(Path("report.json").read_text())
        (bench,) = report["benches"]
        return bench["name"], report["seed"], {case["timing"] for case in bench["cases"]}

    assert run() == ("gain_bench", 7, {"zynq"})
    _, seed, (timing,) = run("--seed", 1, "--platform", "kria", "--html", "page.html")
    assert (seed, timing != "zynq", Path("hls/page.html").exists()) == (1, True, True)
    assert "3 examples" in cli("fuzz", cwd=tmp_path)
    Path("bittrue.toml").write_text("seed = 1.5")
    assert "'--seed'" in cli("sim", cwd=tmp_path, status=2)
    assert "Missing argument" in cli("--no-project", "fuzz", cwd=tmp_path, status=2)


def defaults(command, text, name="bittrue.toml", encoding="utf-8"):
    Path(name).write_text(text, encoding)
    found = project.defaults(ROOT_COMMAND, command)
    return found and found[1]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_which_commands_get_which_defaults(encoding):
    Path("fast").mkdir()
    text = (
        'benches = ["conv"]\r\nexports = ["fast"]\r\nclock_mhz = 150\r\nexamples = 9\r\nout = "o"'
    )
    assert defaults("sim", text, encoding=encoding) == {
        "benches": ["conv", "./fast"], "clock_mhz": "150", "examples": "9", "out": "o",
    }  # fmt: skip
    assert defaults("profile", text) == {"clock_mhz": "150", "out": "o"}
    assert defaults("export", text) is None
    assert defaults("cosim", '[cosim]\ncflags = ["-DN=8", "-O1"]') == {"cflags": ["-DN=8", "-O1"]}


def test_any_spelling_of_the_table_counts_and_patterns_reach_any_depth():
    Path("a/b").mkdir(parents=True)
    for name in ("x.py", "a/y.py", "a/b/z.py"):
        Path(name).touch()
    found = defaults("sim", '[tool]\nbittrue = {benches = ["**/*.py"]}', "pyproject.toml")
    assert found == {"benches": ["a/b/z.py", "a/y.py", "x.py"]}


def test_another_tools_pyproject_is_left_alone():
    assert defaults("sim", "[tool.ruff\nbroken", "pyproject.toml") is None


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("seed = ", "is not valid TOML"),
        ("a = " + "[" * 5000, "is not valid TOML"),
        ("bench = ['a.py']", "no option 'bench'. Did you mean `benches`"),
        ("exports = 'a'", "must be a list of paths"),
        ("exports = ['hls/*']", "'hls/\\*', which matches no file or folder"),
        ("seed = [1]", "`seed` must be a number or text"),
        ("verbose = 'no'", "`verbose` must be true or false"),
        ("benches = []", "lists no bench"),
        ("benches = ['conv']\n[tool.bittrue]\nseed = 1", "the table 'tool' is not one of"),
        ("[fuzz]\njobs = 2", "`fuzz` has no option 'jobs'"),
        ("[simulate]\nseed = 2", "the table 'simulate' is not one of sim"),
    ],
    ids=range(11),
)
def test_a_bad_file_is_named_with_its_fault(text, words):
    with pytest.raises(InputError, match=f"bittrue.toml.*{words}"):
        defaults("sim", text)
