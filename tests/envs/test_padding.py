"""Unlike agents in one padded group. Nothing that a user sees is padded."""

import csv
import json
from functools import partial
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces

import tfddpg
from tests.helpers import differences, new_settings, stored, train, untrained_run
from tfddpg import InputError, RunError
from tfddpg.algorithms.registry import config_class
from tfddpg.core.padding import padded
from tfddpg.core.spaces import Space
from tfddpg.core.spec import EnvSpec, Group
from tfddpg.envs.adapters.tuple_team import TupleTeam

SIZES = 3, 2, 4


class Pointers(gym.Env):
    """Each agent sees which of its options pays, on a scale of its own. With `masks`, agent 2 may
    not take its first one."""

    def __init__(self, sizes=SIZES, masks=False):
        self.sizes, self.masks = sizes, masks
        self.observation_space = [spaces.Box(0, 99, (n,), np.float64) for n in sizes]
        self.action_space = [spaces.Discrete(n, start=5) for n in sizes]

    def seen(self, right):
        return [(k + 1.0) * np.eye(n)[right[k]] for k, n in enumerate(self.sizes)]

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.right = self.np_random.integers(self.sizes)
        masks = [[1] * 3, [1] * 2, [0, 1, 1, 1]]
        return self.seen(self.right), {"action_mask": masks} if self.masks else {}

    def step(self, actions):
        assert all(a in space for a, space in zip(actions, self.action_space, strict=True))
        assert not (self.masks and actions[2] == 5)
        return self.seen(self.right), 1.0 * (np.array(actions) - 5 == self.right), True, False, {}


def team(*pairs):
    groups = [Group(f"group{i}", (f"a{i}",), *pair) for i, pair in enumerate(pairs)]
    return EnvSpec(tuple(groups), team=True)


def box(*shape):
    return Space.leaf("Box", shape, "float32", -1, 1)


def discrete(n, start=0):
    return Space.leaf("Discrete", (), "int64", start, start + n - 1)


def test_only_what_padding_leaves_equivalent_is_merged():
    vectors = (box(2), discrete(4)), (box(5), discrete(3)), (box(1), box(2)), (box(3), box(2))
    apart = (box(2), box(3)), (box(2, 2), discrete(4)), (box(2), discrete(4, 1))
    spec = padded(team(*vectors, *apart))
    assert [g.players for g in spec.groups] == [
        ("a0", "a1"),
        ("a2", "a3"),
        ("a4",),
        ("a5",),
        ("a6",),
    ]
    assert (spec.groups[0].observation.shape, spec.groups[0].action) == ((5,), discrete(4))
    assert spec.groups[0].real_options.tolist() == [[True] * 4, [True] * 3 + [False]]
    assert EnvSpec.from_json(json.loads(json.dumps(spec.to_json()))) == spec == padded(spec)
    assert not spec.accepts(padded(team(vectors[0], (box(5), discrete(2)), *vectors[2:], *apart)))


@pytest.mark.parametrize("algorithm", ["mappo", "maddpg", "qmix"])
@pytest.mark.parametrize(
    ("lengths", "pads"), [(range(2, 8), True), (range(2, 7), False), ([*range(2, 7), 500], False)]
)
def test_the_preset_pads_many_unlike_agents_unless_one_dwarfs_the_rest(algorithm, lengths, pads):
    spec = team(*((box(n), discrete(2)) for n in lengths))
    assert new_settings(config_class(algorithm), "task", spec, {}).pad_spaces == pads
    assert not new_settings(config_class(algorithm), "task", spec, {"pad_spaces": False}).pad_spaces


def test_the_preset_says_that_it_pads_and_makes_the_environment_once(capsys):
    made = []
    config = {"eval_every": 0, "net_arch": [4]}
    tfddpg.train("vdn", lambda: made.append(1) or Pointers(range(2, 8)), steps=1, config=config)
    assert len(made) == 1 and "padding the agents' spaces" in capsys.readouterr().err


def test_a_padded_observation_keeps_its_precision():
    fine = Space.leaf("Box", (1,), "float64", 0, 1)
    assert padded(team((box(2), box(1)), (fine, box(1)))).solo.observation.dtype == "float64"


@pytest.fixture(scope="module")
def learnt(tmp_path_factory):
    settings = {"pad_spaces": True, "normalize_observations": True, "share_policy": "alike"}
    return train(Pointers, tmp_path_factory.mktemp("padded"), 2000, "mappo", **settings)


def test_each_agent_learns_and_answers_in_its_own_spaces(learnt):
    agent, env = tfddpg.load(learnt.dir), Pointers()
    for right in ([0, 1, 3], [2, 0, 1]):
        assert agent.predict(env.seen(right))[0] == tuple(5 + n for n in right)
    chances = agent.action_probabilities(env.seen([0, 0, 0]))
    assert [len(x) for x in chances] == list(SIZES)
    assert [x.sum() for x in chances] == pytest.approx([1, 1, 1])
    masks = [[0, 1, 0], [1, 0], [1, 0, 0, 0]]
    assert agent.predict(env.seen([0, 1, 3]), action_masks=masks)[0] == (6, 5, 5)
    with pytest.raises(InputError, match=r"agent_1.*should have shape \(2,\)"):
        agent.predict([np.zeros(3), np.zeros(4), np.zeros(4)])


def test_each_agent_has_its_own_network_and_normaliser(learnt):
    arrays = stored(learnt.dir)
    assert any(name.startswith("policy/group0/actor") and "/2/" in name for name in arrays)
    expected = [[1 / 3] * 3 + [0], [1, 1, 0, 0], [3 / 4] * 4]
    np.testing.assert_allclose(arrays["policy/group0/observation_moments/mean"], expected, atol=0.1)


def test_partners_and_tables_get_no_padding(learnt):
    Path("mine.py").write_text(
        "def point(seen, agent):\n    return 4 + len(seen)\ndef over(seen, agent):\n    return 7\n"
    )
    play = partial(tfddpg.evaluate, learnt, Pointers, episodes=40, partner_agents="agent_1")
    for partner in ("mine.py:point", "random"):
        returns = play(partner=partner).agent_returns
        assert returns["agent_0"] == 1 and 0.25 < returns["agent_1"] < 0.75
    with pytest.raises(RunError, match=r"should lie in Discrete\(2, start=5\)"):
        play(partner="mine.py:over")
    untrained_run("mappo", lambda: TupleTeam(Pointers()), {}, "plain")
    with pytest.raises(InputError, match="same pad_spaces"):
        play(partner="plain")
    tfddpg.evaluate(learnt, Pointers, episodes=1, trajectories="steps.csv")
    rows = list(csv.DictReader(Path("steps.csv").read_text().splitlines()))
    filled = [sum(bool(x) for n, x in row.items() if n.startswith("observation")) for row in rows]
    assert filled == list(SIZES)


def test_init_from_compares_the_agents_own_spaces(learnt):
    run = partial(tfddpg.train, "mappo", steps=1, config={"init_from": str(learnt.dir)})
    with pytest.raises(InputError, match="padded from lengths of 3, 2, 4"):
        run(partial(Pointers, (2, 3, 4)))
    with pytest.raises(InputError, match="are for padded spaces"):
        train(Pointers, "next", 1, "mappo", init_from=str(learnt.dir), pad_spaces=False)


def test_an_export_takes_one_agents_own_observation(learnt):
    (facts,) = tfddpg.export(learnt.dir, "savedmodel", "out", policy="agent_1").values()
    assert {name: x["shape"][1:] for name, x in facts["inputs"].items()} == {"observation": [2]}
    assert facts["outputs"]["probabilities"]["shape"][1:] == [2]


@pytest.mark.extended
@pytest.mark.parametrize(
    ("algorithm", "settings"),
    [
        ("qmix", {"share_policy": True, "identify_agents": True, "exploration_steps": 50}),
        ("maddpg", {"frame_stack": 2, "num_envs": 2, "subprocesses": 1}),
    ],
)
def test_masks_resuming_and_exports(algorithm, settings):
    env = partial(Pointers, masks=True)
    settings = settings | {"pad_spaces": True, "normalize_observations": True}
    train(env, "whole", 400, algorithm, **settings)
    train(env, "broken", 200, algorithm, **settings)
    train(env, "broken", 400, algorithm, **settings)
    assert not differences("whole", "broken")
    del settings["pad_spaces"]
    assert train(env, "next", 10, algorithm, init_from="whole", **settings).config.pad_spaces
    (facts,) = tfddpg.export("whole", "onnx", "out.onnx", policy="agent_0").values()
    assert [facts["inputs"][name]["shape"][1:] for name in ("observation", "action_mask")] == [
        [3]
    ] * 2


def test_padding_that_cannot_be_done_is_mentioned_or_refused(capsys):
    with pytest.raises(InputError, match="A league cannot take pad_spaces"):
        tfddpg.train("selfplay", partial(Pointers, (2, 3)), config={"pad_spaces": True})
    with pytest.raises(InputError, match="pad_spaces=true would make them all equal"):
        train(Pointers, "run", 1, "vdn", share_policy=True)
    train(partial(Pointers, (2, 2)), "run", 1, "vdn", pad_spaces=True)
    assert "pad_spaces has no effect" in capsys.readouterr().err
