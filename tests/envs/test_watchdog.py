import time

import pytest

from tfddpg import RunError
from tfddpg.envs.adapters.watchdog import pulse, watched


def test_a_call_that_hangs_is_interrupted():
    with pytest.raises(RunError, match=r"no answer in 0\.2 s"), watched(0.2):
        pulse.during(time.sleep, 60)


def test_neither_many_short_calls_nor_time_between_calls_count():
    with watched(0.5):
        answers = [pulse.during(time.sleep, 0.02) for _ in range(40)]
        time.sleep(0.7)
    assert len(answers) == 40 and pulse.current == 0
