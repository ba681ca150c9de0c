"""The benchmarks' command knows every name that the manual gives it."""

import re
import subprocess
import sys

from benchmarks.learning.time_to_score_curves import STORED, Curves, table
from tests.helpers import ROOT


def test_the_command_lists_each_benchmark_of_the_manual():
    listed = subprocess.check_output([sys.executable, "-m", "benchmarks"], cwd=ROOT, text=True)
    manual = "".join(page.read_text() for page in ROOT.glob("docs/*.md"))
    named = set(re.findall(r"-m benchmarks (\w+)", manual))
    assert len(named) > 20 and named <= set(re.findall(r"(?m)^\w+", listed))


def test_the_manuals_times_to_a_score_are_those_that_are_stored():
    assert table(Curves(STORED)) in (ROOT / "docs" / "benchmarks.md").read_text()
