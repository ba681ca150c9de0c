import pytest

from tfddpg.core.config import RunSettings
from tfddpg.run.checkpoint_timer import CheckpointTimer


@pytest.mark.parametrize(
    ("settings", "seconds_to_save", "expected"),
    [
        ({}, 0.025, [10, 20, 30, 40, 50, 60, 70]),
        ({}, 0.125, [10, 40, 70]),  # 0.5% of 25 seconds
        ({"checkpoint_minutes": 0.5}, 9, [10, 41]),
        ({"checkpoint_every": 20_000}, 9, [20, 40, 60]),
        ({"checkpoint_every": 0}, 0.05, []),
    ],
)
def test_only_the_default_pace_yields_to_slow_saves(settings, seconds_to_save, expected):
    second, saves = 0, []
    timer, config = CheckpointTimer(lambda: second), RunSettings(**settings)
    for second in range(1, 71):  # at 1,000 steps a second
        if timer.is_due(config, 1000 * (second - 1), 1000 * second):
            timer.saved(seconds_to_save)
            saves.append(second)
    assert saves == expected
