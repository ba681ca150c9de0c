"""What holds for both MADDPG and MAPPO."""

import json
import shutil
from functools import partial

import imageio.v2 as imageio
import numpy as np
import pytest
from gymnasium import spaces
from PIL import Image

import tfddpg
from tests.helpers import Eager, curves, differences, inputs_for, train
from tests.probes import Doors, Spaces, Walk
from tests.team_probes import Secret, Selfish, Shifts, Side
from tfddpg import InputError
from tfddpg.cli.main import main
from tfddpg.run.evaluate.evaluator import Evaluator

both = pytest.mark.parametrize("algorithm", ["maddpg", "mappo"])
TINY = {
    "maddpg": {"net_arch": [8], "batch_size": 8, "learning_starts": 0, "gradient_steps": 1},
    "mappo": {"net_arch": [8], "n_steps": 4, "n_epochs": 1},
}
SHARED = {"share_policy": True, "identify_agents": True}


@pytest.mark.parametrize(
    ("algorithm", "discrete", "settings"),
    [
        ("maddpg", False, {}),
        ("maddpg", True, SHARED),
        ("mappo", True, {}),
        ("mappo", False, SHARED),
    ],
)
def test_each_agents_reward_reaches_that_agent_alone(algorithm, discrete, settings):
    settings = settings | {"eval_every": 9000, "teams.b": "blue", "num_envs": 4}
    settings["normalize_rewards"] = False
    agent = train(partial(Selfish, discrete), "run", 2000, algorithm, **settings)
    logged = {tag: points[-1][1] for tag, points in curves("run").items()}
    assert (logged["eval/agent/a"], logged["eval/agent/b"]) == pytest.approx((-2, 8), abs=0.2)
    assert logged["eval/team/blue"] == logged["eval/agent/b"]
    assert logged["eval/mean_return"] == pytest.approx(3, abs=0.2)
    assert logged["reward"] == pytest.approx(
        (logged["reward/agent/a"] + logged["reward/team/blue"]) / 2
    )
    actions, _ = agent.predict({"b": [0.0]})
    assert list(actions) == ["b"] and actions["b"] == pytest.approx(0 if discrete else -1, abs=0.1)


@both
@pytest.mark.parametrize(
    ("teller", "settings", "follows"),
    [
        ("b", {}, True),
        ("b", {"central_critic": False}, False),
        ("state", {}, True),
        ("state", {"use_state": False}, False),
    ],
)
def test_a_critic_sees_the_others_or_the_state_as_it_is_told(algorithm, teller, settings, follows):
    agent = Eager(algorithm, partial(Secret, teller), TINY[algorithm] | settings).agent
    inputs = inputs_for(agent.policy, 0, 0, state=[0, 1])
    inputs["group0/vector"][1, 1] = teller == "b"
    value = agent.learner.values(inputs)
    assert (float(value[0, 0]) != float(value[1, 0])) == follows


@both
def test_agents_start_different_unless_they_share(algorithm):
    for shared in (False, True):
        settings = TINY[algorithm] | {"share_policy": shared, "identify_agents": False}
        settings["normalize_observations"] = False  # an untrained normaliser gives zeros
        run = Eager(algorithm, partial(Side, Walk, Walk, Walk), settings)
        policy = run.agent.policy
        actions = policy.act(inputs_for(policy, 0.5), {}, 0, "greedy").actions["group0"][""]
        assert len(np.unique(actions)) == (1 if shared else 3)
        kernels = [
            n for n in run.arrays() if n.startswith("policy/") and n.endswith("layer0/kernel")
        ]
        assert len(kernels) == (1 if shared else 3)


@both
@pytest.mark.extended
def test_every_space_trains_every_layer(algorithm):
    camera = spaces.Box(0, 255, (16, 16, 1), np.uint8)
    seen = spaces.Dict(camera=camera, gear=spaces.MultiDiscrete([2, 3]), on=spaces.MultiBinary(2))
    picks = spaces.MultiDiscrete([2, 3], start=[-1, 4]), spaces.MultiBinary(2)
    does = spaces.Dict(push=spaces.Box(2, 5, (2, 1)), picks=spaces.Tuple(picks))
    env = partial(Side, *[partial(Spaces, seen, does)] * 2, partial(Doors, "observation"))
    small = {"conv_layers": [[2, 4, 4]], "features_dim": 4, "frame_stack": 2, "preset": "none"}
    run = Eager(algorithm, env, TINY[algorithm] | small | {"normalize_observations": True})
    before = run.arrays()
    for _ in range(2):  # the first rollout only starts the normaliser
        run.agent.learn(run.collector.collect(4))
    after, given = run.arrays(), run.envs[0].env.envs["player_1"].actions
    assert len(given) == 8 and all(map(does.contains, given)) and run.agent.policy.masked
    assert "policy/group0/actor/encoder/image.camera/conv0/1/kernel" in after
    learnt = [name for name in after if name.startswith(("policy/", "weights/"))]
    assert [name for name in learnt if np.array_equal(before[name], after[name])] == []


@pytest.mark.parametrize(
    ("algorithm", "env", "settings"),
    [
        ("maddpg", "Rally-v0", {"n_critics": 2, "policy_delay": 2, "prioritized_replay": True}),
        ("mappo", "TFSpread-v0", {"recurrent": True, "value_norm": "popart", "sequence_length": 4}),
    ],
)
@pytest.mark.graph_tab
@pytest.mark.extended
@pytest.mark.exhaustive
def test_a_run_in_one_graph_resumes_bit_for_bit_and_is_filmed(algorithm, env, settings, capfd):
    settings = settings | {"num_envs": 4, "preset": "none", "seconds_per_frame": 0.25}
    train(env, "unbroken", 320, algorithm, checkpoint_every=160, **settings)
    shutil.copytree("unbroken", "resumed", ignore=shutil.ignore_patterns("*-320"))
    train(env, "resumed", 320, algorithm)
    assert differences("unbroken", "resumed") == []

    file, real = {
        "maddpg": ("a.mp4", env),
        "mappo": ("a.gif", "mpe2.simple_spread_v4:parallel_env"),
    }[algorithm]
    command = ["eval", "resumed", "--env", real, "--episodes", "1", "--json", "--video", file]
    command += ["--set", "max_episode_steps=4"]
    for status in (0, 2):  # the second time, the file exists
        with pytest.raises(SystemExit) as exit:
            main(command)
        assert exit.value.code == status
    result = json.loads(capfd.readouterr().out)
    assert result["mean_return"] == pytest.approx(np.mean(list(result["agent_returns"].values())))
    if algorithm == "mappo":
        with Image.open(file) as film:
            assert (
                sum((film.seek(i), film.info["duration"])[1] for i in range(film.n_frames))
                == 5 * 250
            )
    else:
        with imageio.get_reader(file) as film:
            assert (film.count_frames(), film.get_meta_data()["fps"]) == (5, 4)


def test_evaluation_gives_the_same_episodes_on_any_number_of_environments():
    run = Eager("mappo", Side, TINY["mappo"] | {"num_envs": 2})
    alone, together = (Evaluator(run.envs[:n], 3, 0, 99).run(run.agent.policy) for n in (1, 2))
    assert len(set(alone.returns)) == 3 and together.lengths == alone.lengths
    assert together.returns == pytest.approx(alone.returns)


def test_predict_takes_batches_masks_and_any_agents_that_are_playing():
    agent = train(partial(Shifts, True), "run", 10, "mappo", n_epochs=1)
    masks = {"a": [[0, 1]] * 3, "c": [[1, 0]] * 3}
    actions, state = agent.predict({name: np.zeros((3, 1)) for name in "ac"}, action_masks=masks)
    assert {name: x.tolist() for name, x in actions.items()} == {"a": [1] * 3, "c": [0] * 3}
    assert state is None and curves("run")["reward/agent/b"] == [(4, 3), (8, 3)]
    for wrong, said in [
        (np.zeros(1), "a dict by agent"),
        ({"d": [0]}, "for 'd', but the agents are a, b, c"),
        ({"a": [0], "b": [[0], [0]]}, "as many observations of each"),
        ({"a": [0, 0]}, "one observation of a from Box"),
        ({}, "at least one"),
    ]:
        with pytest.raises(InputError, match=said):
            tfddpg.load("run").predict(wrong)
