"""The benchmarks' command, and the stored results from which the manual's tables are made."""

import ast
import importlib
import re
import shutil
import subprocess
import sys

from benchmarks.harness import results
from benchmarks.learning.time_to_score_curves import STORED, Curves, rows
from tests.helpers import ROOT


def test_the_command_lists_each_benchmark_of_the_manual():
    listed = subprocess.check_output([sys.executable, "-m", "benchmarks"], cwd=ROOT, text=True)
    manual = "".join(page.read_text() for page in ROOT.glob("docs/*.md"))
    named = set(re.findall(r"-m benchmarks (\w+)", manual))
    assert len(named) > 20 and named <= set(re.findall(r"(?m)^\w+", listed))


def test_the_manuals_tables_are_those_that_are_stored():
    text = results.PAGE.read_text()
    assert text == results.page()
    shown = re.findall(r"<!-- (\w+) -->", text)
    assert sorted(shown) == sorted(path.stem for path in results.RESULTS.glob("*.csv"))
    scripts = "".join(path.read_text() for path in ROOT.glob("benchmarks/*/*.py"))
    assert set(shown) <= set(re.findall(r'report\(\s*"(\w+)"', scripts))
    assert list(rows(Curves(STORED))) == results.stored("time_to_score")


def test_a_stored_row_replaces_its_own_alone_and_reaches_the_manual(monkeypatch, tmp_path, capsys):
    monkeypatch.setattr(results, "RESULTS", shutil.copytree(results.RESULTS, tmp_path / "data"))
    monkeypatch.setattr(results, "PAGE", shutil.copy(results.PAGE, tmp_path / "page.md"))
    before = results.stored("foraging")
    row = {"algorithm": before[1]["algorithm"], "task": before[1]["task"], "return": "0.5, or so"}
    results.report("foraging", row, keys=2)
    assert "| 0.5, or so |" in capsys.readouterr().out and results.stored("foraging") == before
    monkeypatch.setenv(results.STORE, "1")
    results.report("foraging", row, keys=2)
    assert results.stored("foraging") == [before[0], before[1] | row, *before[2:]]
    assert f"| {before[1]['steps']} | 0.5, or so |" in results.PAGE.read_text()


def test_what_the_benchmarks_import_from_the_package_exists():
    """Many of them need packages that the tests lack, so they are read and not run."""
    for path in ROOT.glob("benchmarks/*/*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("tfddpg"):
                module = importlib.import_module(node.module)
                for name in (alias.name for alias in node.names):
                    assert hasattr(module, name) or importlib.import_module(f"{node.module}.{name}")
