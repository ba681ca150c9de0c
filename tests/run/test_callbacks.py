"""What a callback can read, log and keep."""

from functools import partial

import numpy as np
import pytest

from tests.helpers import curves, differences, stored, train
from tests.probes import Walk
from tests.team_probes import Side
from tfddpg import InputError

NO_LEARNING = {"learning_starts": 1000, "train_freq": 3, "num_envs": 2}


class Talks(Walk):
    """It gives the same dict each time."""

    def step(self, action):
        self.info = getattr(self, "info", {})
        result = super().step(action)
        self.info |= {"t": np.int64(self.t), "mood": "calm", "at": np.float32([self.t, 0])}
        return *result[:4], self.info


def infos_of(env, algorithm="ddpg", **settings):
    seen = []
    train(
        env,
        "run",
        6,
        algorithm,
        lambda progress: seen.extend(progress.infos),
        **NO_LEARNING | settings,
    )
    return seen


@pytest.mark.parametrize(
    "settings", [{}, {"subprocesses": 2}, {"wrappers": ["FlattenObservation"]}]
)
def test_infos_are_the_environments_own_by_time_and_then_by_environment(settings):
    infos = [info | {"at": list(info["at"])} for info in infos_of(Talks, **settings)]
    assert infos == [{"t": t, "mood": "calm", "at": [t, 0]} for t in (1, 1, 2, 2, 3, 3)]


def test_a_teams_infos_are_by_agent():
    infos = infos_of(partial(Side, Talks, Talks), "maddpg")
    assert [info["player_1"]["t"] for info in infos] == [1, 1, 2, 2, 3, 3]


def test_an_environment_in_tensorflow_says_how_to_get_its_infos(capsys):
    assert infos_of("TFPendulum-v0") == [{}] * 6
    assert "only the keys that log_info names" in capsys.readouterr().err


def counting(progress):
    state = progress.state
    state["calls"] = state.get("calls", 0) + 1
    state["times"] = state.get("times", np.zeros(2)) + np.array([len(progress.infos), 0.5])
    state.setdefault("notes", {"worst": [np.float32(np.inf), None]})
    progress.log("mine/calls", state["calls"])


def test_state_and_logged_points_survive_a_crash_right_after_a_checkpoint():
    def crash(progress):
        if progress.time_step == 24:
            raise ZeroDivisionError

    settings, last = NO_LEARNING | {"checkpoint_every": 18}, []
    train(Walk, "unbroken", 42, "ddpg", counting, **settings)
    with pytest.raises(ZeroDivisionError):
        train(Walk, "broken", 42, "ddpg", [counting, crash], **settings)
    train(Walk, "broken", 42, "ddpg", [counting, last.append], **settings)
    assert last[0].time_step == 24 and differences("unbroken", "broken") == []
    assert curves("broken")["mine/calls"] == [(6 * n, n) for n in range(1, 8)]
    assert stored("broken")["loop/callbacks/times"].tolist() == [42, 3.5]
    assert last[-1].state["notes"] == {"worst": [np.inf, None]}
    train(Walk, "broken", 48, **settings)  # without the callback, its state is kept
    assert stored("broken")["loop/callbacks/times"].tolist() == [42, 3.5]


@pytest.mark.parametrize(
    ("callback", "message"),
    [
        (lambda progress: progress.state.update(seen={1, 2}), "but 'seen' is"),
        (lambda progress: progress.state.update(pair=(1, 2)), "but 'pair' is"),
        (lambda progress: progress.state.update(by_step={1: 2}), "but 'by_step' is"),
        (lambda progress: progress.log("tag", [1, 2]), "a tag and one number"),
    ],
)
def test_what_could_not_come_back_as_it_was_is_refused_at_once(callback, message):
    with pytest.raises(InputError, match=message) as refusal:
        train(Walk, "run", 600, "ddpg", callback, **NO_LEARNING)
    assert "stopped at step 6." in refusal.value.__notes__[0]
