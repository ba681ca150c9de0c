"""MAPPO in turn-based games of common reward."""

import numpy as np
import pytest

import tfddpg
from tests.helpers import differences, train
from tests.team_probes import Hint
from tfddpg import InputError

SEEN = np.eye(4, dtype=np.float32)


@pytest.mark.parametrize("share_policy", [True, False])
def test_a_move_earns_what_the_next_player_makes_of_it(share_policy):
    settings = {"gamma": 0.5, "num_envs": 4, "share_policy": share_policy}
    agent = train(Hint, "run", 3000, "mappo", **settings)
    assert tfddpg.evaluate(agent, Hint, episodes=30).agent_returns == {"teller": 1, "guesser": 1}
    words = agent.predict({"teller": SEEN[:2]})[0]["teller"]
    assert agent.predict({"guesser": SEEN[2 + words]})[0]["guesser"].tolist() == [0, 1]
    assert agent.values({"teller": SEEN[:2]})["teller"] == pytest.approx([0.5, 0.5], abs=0.1)
    assert agent.values({"guesser": SEEN[2:]})["guesser"] == pytest.approx([1, 1], abs=0.1)
    if share_policy:
        assert agent.predict(SEEN[:2])[0].tolist() == words.tolist()
    else:
        with pytest.raises(InputError, match="who is to move"):
            agent.predict(SEEN[0])


@pytest.mark.parametrize(
    ("env", "settings", "message"),
    [
        ("TFTicTacToe-v0", {}, "only if its players are all paid alike"),
        (Hint, {"recurrent": True}, "need every agent to act at each step"),
    ],
)
def test_other_games_and_memories_are_refused(env, settings, message):
    with pytest.raises(InputError, match=message):
        train(env, "run", 100, "mappo", **settings)


@pytest.mark.extended
def test_hanabi_trains_resumes_and_is_exported():
    settings = {"num_envs": 2, "env_kwargs": {"colors": 2, "ranks": 3, "hand_size": 2}}
    for folder, stops in (("whole", [400]), ("broken", [200, 400])):
        for steps in stops:
            train("openspiel/hanabi", folder, steps, "mappo", **settings)
    assert not differences("whole", "broken")
    assert len(tfddpg.export("whole", "savedmodel", "policy")) == 2
