import subprocess
import sys

import pytest

from tests.faults.campaign import FAULTS
from tests.helpers import ROOT


@pytest.mark.extended
def test_one_run_meets_each_fault_and_loses_nothing():
    command = [sys.executable, "-m", "tests.faults.campaign", "td3", "--once"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert all(f"1  {fault}\n" in done.stdout for fault in FAULTS)
