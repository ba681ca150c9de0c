"""Environments in JAX give what they give under JAX itself, and train like any compiled one."""

import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import jax
import jax.numpy as jnp
import mujoco
import numpy as np
import pgx
import pytest

import tfddpg
from tfddpg.envs.games.tensor_games import TensorRules
from tfddpg.envs.references import load_home
from tfddpg.envs.source import EnvSource, tensor_form
from tfddpg.envs.tensor.batch import TensorBatch
from tfddpg.ops.keys import Key
from tfddpg.runtime.backend import tf
from tfddpg.testing.runs import differences
from tfddpg.testing.runs import train_briefly as train

extended = pytest.mark.extended


def walk(**members):
    """A noisy walk, which ends beyond 1."""

    def step(x, action, key):
        x = x + 0.3 * action + 0.1 * jax.random.normal(key, [1])
        return x, -jnp.abs(x[0]), jnp.abs(x[0]) > 1

    usual = {"reset": lambda key: jax.random.uniform(key, [1], minval=-0.5, maxval=0.5)}
    usual |= {"step": step, "max_episode_steps": 9}
    spaces = {f"{what}_space": gym.spaces.Box(-2, 2, (1,)) for what in ("observation", "action")}
    return tfddpg.from_jax(**usual | spaces | members)


def made(env, **arguments):
    return EnvSource(env).make(arguments, None)


def compiled(function):
    return tf.function(function, jit_compile=True, autograph=False)


@pytest.mark.parametrize(
    "name", ["tic_tac_toe", *(pytest.param(x, marks=extended) for x in ("2048", "leduc_holdem"))]
)
def test_a_game_of_pgx_is_the_same_as_under_jax(name):
    game, env, rng = pgx.make(name), tensor_form(made(f"pgx/{name}")).env, np.random.default_rng(0)
    keys, players = Key.of(0, "test", 5), game.num_players
    bits = keys.fold(0).bits().numpy()
    theirs, ours = jax.vmap(game.init)(bits), compiled(lambda: env.reset(keys.fold(0)))()
    their_step = jax.jit(jax.vmap(game.step))
    our_step = compiled(lambda state, action, n: env.step(state, action, keys.fold(n)))
    for n in range(1, 10):
        seen = compiled(env.observe)(ours).numpy()
        seen = seen if players == 1 else seen[np.arange(5), theirs.current_player]
        assert np.array_equal(seen, theirs.observation)
        action = np.argmax(theirs.legal_action_mask * rng.uniform(1, 2, game.num_actions), 1)
        theirs = their_step(theirs, action, keys.fold(n).bits().numpy())
        for_all = action if players == 1 else np.stack([action] * players, 1)
        ours, reward, ended, *_ = our_step(ours, for_all, tf.constant(n))
        assert np.array_equal(np.reshape(reward, (5, -1)), theirs.rewards)
        assert np.array_equal(ended, theirs.terminated)


def test_only_a_game_that_uses_its_key_has_dice():
    rules = {n: TensorRules(tensor_form(made(f"pgx/{n}")).env) for n in ("tic_tac_toe", "2048")}
    assert rules["2048"].has_dice and not rules["tic_tac_toe"].has_dice


@extended
def test_gymnax_follows_gymnasium_and_its_time_limit_is_no_true_end():
    import gymnax

    task, params = gymnax.make("Pendulum-v1")
    env = tfddpg.from_jax(task, params.replace(max_steps_in_episode=5)).to_gymnasium()
    (cosine, sine, speed), _ = env.reset(seed=0)
    real = gym.make("Pendulum-v1").unwrapped
    real.state = np.array([np.arctan2(sine, cosine), speed])
    for step in range(1, 6):
        seen, reward, *ends, _ = env.step(action := np.float32([step - 3]))
        expected, paid, *_ = real.step(action)
        assert [*seen, reward] == pytest.approx([*expected, paid], abs=1e-4)
        assert ends == [False, step == 5]


@extended
def test_mjx_follows_mujoco():
    example = load_home(str(Path(__file__).parents[2] / "examples" / "jax_env.py"), "")
    env, model = example.make().to_gymnasium(), mujoco.MjModel.from_xml_string(example.ARM)
    data, _ = mujoco.MjData(model), env.reset(seed=0)
    for push in 1, 1, -0.5:
        data.ctrl[:] = push
        mujoco.mj_step(model, data)
        seen = env.step(np.float32([push]))[0]
        assert seen[:2] == pytest.approx([*data.qpos, *data.qvel], abs=1e-4)


@extended
def test_a_jumanji_team_has_a_view_and_a_mask_for_each_agent_and_is_cut_by_its_own_limit():
    env = made("jumanji/LevelBasedForaging-v0", time_limit=3).env
    seen, infos = env.reset(seed=0)
    assert not np.array_equal(*(view["agents_view"] for view in seen.values()))
    assert [info["action_mask"].shape for info in infos.values()] == [(6,), (6,)]
    ends = [env.step(dict.fromkeys(seen, 0))[2:4] for _ in range(3)]
    assert ends[-1] == (dict.fromkeys(seen, False), dict.fromkeys(seen, True))
    assert not any(ends[1][1].values())


@extended
def test_choices_of_jumanji_that_share_a_mask_are_one_choice():
    env = made("jumanji/Minesweeper-v0")
    assert env.action_space == gym.spaces.Discrete(100)
    env.reset(seed=0)
    seen, *_ = env.step(37)
    assert np.argwhere(seen["board"] >= 0).tolist() == [[3, 7]]


def test_a_run_resumes_exactly_and_its_policy_loads_and_exports_without_jax():
    train(walk, "unbroken", 300, "ppo", num_envs=3)
    for steps in 120, 300:
        train(walk, "broken", steps, "ppo", num_envs=3)
    assert not differences("unbroken", "broken")
    script = """
import sys; sys.modules["jax"] = None
import tfddpg; tfddpg.load("broken").predict([0.0]); tfddpg.export("broken", "savedmodel", "out")"""
    subprocess.run([sys.executable, "-c", script], check=True, cwd=Path.cwd())


@extended
def test_alphazero_searches_by_the_rules_of_pgx():
    agent = train("pgx/tic_tac_toe", "run", 40, "alphazero", eval_simulations=200, num_envs=4)
    games = tfddpg.evaluate(agent, episodes=30).by_opponent["random"]
    assert games["wins"] >= 22 and games["losses"] <= 2


@pytest.mark.parametrize("size", [1, 20])
def test_resets_that_are_made_a_few_at_a_time_are_those_of_the_whole_batch(size):
    batch, rng = TensorBatch(walk(), size, 9, 0), np.random.default_rng(0)
    batch.reset()
    starts = compiled(lambda episodes: batch.rules.start(episodes).state[""])
    for _ in range(12):
        step = batch.step({"agent": {"": np.float32(rng.uniform(-2, 2, (size, 1, 1)))}})
        now, final = (
            x.views["agent"].observation[""][:, 0] for x in (step.observations, step.final)
        )
        ended = (step.terminated | step.truncated)[:, None]
        assert np.array_equal(now, np.where(ended, starts(batch.read().episode), final))


def test_a_typed_key_may_be_part_of_the_state():
    env = walk(
        reset=lambda key: {"key": jax.random.wrap_key_data(key)},
        step=lambda state, *_: ({"key": jax.random.split(state["key"])[0]}, 0.0, False),
        observe=lambda state: jax.random.uniform(state["key"], [1]),
    ).to_gymnasium()
    assert env.reset(seed=0)[0] != env.step([0.0])[0]


def calls_back(x, action, key):
    return jax.pure_callback(np.sin, x, x, vmap_method="expand_dims"), 0.0, False


def calls_a_library(x, action, key):
    like = jax.ShapeDtypeStruct(x.shape, x.dtype)
    return jax.ffi.ffi_call("own_kernel", like, vmap_method="expand_dims")(x), 0.0, False


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"step": lambda x, *_: (jnp.hstack([x, x]), 0.0, False)}, "state like that of reset"),
        ({"step": lambda x, *_: (x[x > 0], 0.0, False)}, r"step\(\) of JaxEnv .* fixed shapes"),
        ({"step": calls_back}, "cannot be compiled.*callback"),
        ({"step": calls_a_library}, "cannot be compiled.*custom calls"),
        ({"step": lambda x, *_: x}, r"should give \(state, reward, terminated\)"),
        ({"step": None}, "needs step"),
        ({"obsreve": abs}, "Did you mean observe"),
        ({"params": 1}, "for gymnax's interface"),
    ],
)
def test_what_cannot_be_compiled_is_refused_before_training(members, message):
    with pytest.raises(tfddpg.InputError, match=message):
        train(lambda: walk(**members), "run", 20, "ppo")


def test_an_untried_jax_and_an_unknown_game_are_refused(monkeypatch):
    with pytest.raises(tfddpg.InputError, match="Did you mean othello"):
        made("pgx/otello")
    with pytest.raises(tfddpg.InputError, match="makes go_19x19 in place of go_9x9"):
        made("pgx/go_9x9", komi=6.5)
    monkeypatch.setattr(jax, "__version__", "0.12.0")
    with pytest.raises(tfddpg.InputError, match=r"need JAX 0\.10\.x.* 0\.12\.0 is installed"):
        made("pgx/othello")
