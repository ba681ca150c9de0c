"""A shield corrects each action, for one agent or a team, and runs only when it is named."""

from functools import partial
from pathlib import Path

import numpy as np
import pytest

import tfddpg
from tests import safety_probes
from tests.helpers import NO_UPDATES, curves, stored, train
from tests.run.test_datasets import open_dataset
from tests.safety_probes import Throttle, at_most_a_fifth, each_at_most_a_fifth, half
from tfddpg.testing.probes import Side

NAMED = f"{safety_probes.__file__}:at_most_a_fifth"
TEAM = partial(Side, Throttle, Throttle)


@pytest.mark.parametrize(("env", "shield"), [(Throttle, NAMED), (TEAM, each_at_most_a_fifth)])
def test_the_corrected_action_is_applied_and_counted(env, shield):
    result = tfddpg.evaluate(half, env, episodes=2, config={"shield": shield})
    assert result.returns == pytest.approx([2, 2])
    assert result.measures["shielded"].totals == [10, 10]


@pytest.mark.parametrize("subprocesses", [0, 1])
def test_the_learner_pays_for_corrections_and_the_log_has_their_rate(subprocesses):
    settings = NO_UPDATES | {"shield": NAMED, "penalty_factor": 3, "subprocesses": subprocesses}
    train(Throttle, "run", 40, **settings)
    replay = stored("run")
    asked = (replay["replay/action"][:, 0] + 1) / 2
    applied = np.minimum(asked, 0.2)
    assert replay["replay/reward"] == pytest.approx(applied - 3 * (asked - applied) ** 2, abs=1e-5)
    points = {tag: [value for _, value in own] for tag, own in curves("run").items()}
    assert points["shield/rate"] == pytest.approx((asked > 0.2).reshape(4, 10).mean(axis=1))
    assert points["reward"] == pytest.approx(applied.reshape(4, 10).sum(axis=1), abs=1e-5)


@pytest.mark.parametrize("shield", [NAMED, at_most_a_fifth])
def test_a_stored_shield_is_never_run_or_dropped_unasked(shield):
    agent = train(Throttle, "run", 10, shield=shield, **NO_UPDATES)
    assert tfddpg.evaluate(agent, Throttle, episodes=1).returns == pytest.approx([2])
    env = agent.make_env()
    env.reset()
    assert env.step(np.float32([1]))[1] == pytest.approx(0.2)
    for attempt in (
        lambda: train(Throttle, "run", 20, **NO_UPDATES),
        lambda: train(Throttle, "next", 20, init_from="run"),
        lambda: tfddpg.evaluate("run", Throttle),
        lambda: tfddpg.load("run").make_env(Throttle),
    ):
        with pytest.raises(tfddpg.InputError, match=r"runs only when you name it.*shield="):
            attempt()
    assert train(Throttle, "run", 20, shield=shield, **NO_UPDATES).time_step == 20
    bare = tfddpg.evaluate("run", Throttle, episodes=1, config={"shield": None})
    assert bare.returns == pytest.approx([5], abs=0.1)


@pytest.mark.parametrize(
    ("env", "shield", "said"),
    [
        (Throttle, lambda _, action: action + 2, "shield's action should lie in Box"),
        (Throttle, lambda *_: None, "shield's action should be numbers"),
        (TEAM, lambda *_: {}, "an action for each of"),
    ],
)
def test_a_shield_with_a_wrong_action_stops_the_run(env, shield, said):
    with pytest.raises(tfddpg.RunError, match=said):
        tfddpg.evaluate(half, env, config={"shield": shield})


def test_a_controller_outside_the_space_is_refused():
    with pytest.raises(tfddpg.RunError, match=r"the controller gave .* should lie in Box"):
        tfddpg.evaluate(lambda _: [1.5], Throttle)


def test_a_log_holds_the_action_that_was_applied():
    tfddpg.record(half, "log", Throttle, episodes=1, config={"shield": NAMED})
    (episode,) = open_dataset("log", None).episodes()
    assert episode.action[""].ravel() == pytest.approx([0.2] * 10)


def test_a_correction_early_in_a_teams_hold_counts():
    def at_first(seen, actions):
        return each_at_most_a_fifth(seen, actions) if seen["player_0"][0] == 0 else actions

    result = tfddpg.evaluate(
        half, TEAM, episodes=1, config={"shield": at_first, "action_repeat": 5}
    )
    assert result.measures["shielded"].totals == [1]


def test_a_resume_takes_the_shield_that_is_named_now_and_refuses_another():
    Path("old").mkdir()
    Path("old/safety_probes.py").write_text(
        "def at_most_a_fifth(seen, action):\n    return [0.0]\n"
    )
    train(Throttle, "run", 10, shield="old/safety_probes.py:at_most_a_fifth", **NO_UPDATES)
    env = train(Throttle, "run", 10, shield=NAMED, **NO_UPDATES).make_env()  # it has finished
    env.reset()
    assert env.step(np.float32([1]))[1] == pytest.approx(0.2)
    with pytest.raises(tfddpg.InputError, match="cannot change its shield"):
        train(Throttle, "run", 20, shield=f"{safety_probes.__file__}:half", **NO_UPDATES)
