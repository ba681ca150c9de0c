"""Videos, clips and trajectories."""

import csv
import json
from pathlib import Path

import imageio.v3 as imageio
import numpy as np
import pytest

from tests.helpers import differences, events, train, untrained_run
from tests.probes import Walk
from tests.team_probes import Shifts


class Drawn(Walk):
    """A frame's brightness is 15 times the step's number."""

    def __init__(self, render_mode=None):
        super().__init__()
        self.render_mode = render_mode

    def move(self, action):
        return super().move(action)[0], False, self.t == 13

    def render(self):
        return np.full((32, 48, 3), 15 * self.t, np.uint8)


def rows(name):
    with Path(name).open(newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("name", ["film.mp4", "film.gif"])
def test_a_video_has_each_frame_of_each_episode(name, run, command, monkeypatch):
    monkeypatch.delenv("DISPLAY", raising=False)
    arguments = "eval", run, "--env", f"{__file__}:Drawn", "--episodes", 2, "--video", name
    assert command(*arguments)[0] == 0
    brightness = [frame[..., :3].mean() for frame in imageio.imiter(name)]
    assert brightness == pytest.approx(np.tile(15 * np.arange(14), 2), abs=3)
    status, _, error = command(*arguments)
    assert status == 2 and "exists" in error


def test_clips_reach_tensorboard_and_leave_the_run_as_it_was():
    train(Drawn, "filmed", 256, "ppo", video_every=128)
    train(Drawn, "plain", 256, "ppo")
    clips = [v.image for e in events("filmed") for v in e.summary.value if v.HasField("image")]
    assert len(clips) >= 2 and len(imageio.imread(clips[0].encoded_image_string, index=None)) == 14
    assert differences("filmed", "plain") == []


def test_the_trajectories_add_up_to_the_summary(run, command):
    options = "--episodes 3 --json --trajectories t.csv --info t,absent"
    status, said, error = command("eval", run, "--env", "tests.probes:Walk", *options.split())
    summary, table = json.loads(said), rows("t.csv")
    assert status == 0 and "no step had a number in its info under 'absent'" in error
    assert sum(float(r["reward"]) for r in table) / 3 == pytest.approx(summary["mean_return"])
    assert summary["info"] == {
        "t": pytest.approx(np.mean([int(row["step"]) + 1 for row in table])),
        "absent": None,
    }
    for row, following in zip(table, [*table[1:], {"step": "0"}], strict=True):
        ended = "1" in (row["terminated"], row["truncated"])
        assert ended == (following["step"] == "0")
        assert ended or float(row["reward"]) == -abs(float(following["observation[0]"]))


def test_a_team_has_a_row_for_each_agent_while_it_plays(command):
    untrained_run("mappo", Shifts, {}, "run")
    options = "--env tests.team_probes:Shifts --episodes 1 --trajectories t.csv --info t"
    assert command("eval", "run", *options.split())[0] == 0
    columns = "step", "agent", "terminated", "truncated"
    found = ["".join(row[name] for name in columns) + row["info.t"][0] for row in rows("t.csv")]
    assert " ".join(found) == "0a001 0b001 1a102 1b002 1c003 2b013 2c004 3c105"
