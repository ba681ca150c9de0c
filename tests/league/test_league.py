import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import tfddpg
from tests.helpers import Eager, curves, differences, events, made, new_settings, stored
from tests.probes import Walk
from tests.team_probes import Blind, Selfish, Shifts
from tfddpg import InputError, SelfPlayConfig
from tfddpg.core.records import under
from tfddpg.league.exploitability import strategies

KUHN = {
    "num_envs": 128,
    "n_steps": 8,
    "batch_size": 512,
    "snapshot_every": 4096,
    "pool_size": 3,
    "learning_rate": 0.01,
    "eval_every": 10**6,
    "eval_episodes": 400,
    "log_every": 4096,
    "progress": False,
    "steps": 65_536,
    "checkpoint_every": 16_384,
    "keep_checkpoints": 9,
}


def league(env, **settings):
    return Eager("selfplay", env, {"net_arch": [4], "n_epochs": 1, "n_steps": 4} | settings)


def test_a_league_learns_kuhn_poker_and_any_member_can_be_loaded_and_played(command):
    tfddpg.train("selfplay", "KuhnPoker-v0", dir="run", config=KUHN)
    found = curves("run")
    assert found["eval/exploitability/learner-0"][-1][1] < 0.25  # uniform play has 0.458
    assert found["league/snapshots"][-1][1] == 3 and "league/rating/both_0" in found
    shown = {v.tag: v for event in events("run") for v in event.summary.value}
    assert shown["league/payoffs"].image.encoded_image_string.startswith(b"\x89PNG")
    facts = json.loads(command("inspect", "run", "--json")[1])
    assert facts["best"]["exploitability"] == pytest.approx(
        found["eval/exploitability/learner-0"][-1][1]
    )
    assert [*facts["policies"]][::3] == ["step-0", "learner-0"]

    early, late = (tfddpg.load("run", step).policy.state().arrays for step in (16_384, "last"))
    frozen = under("role0/step-0", late)
    assert frozen and all((early[f"role0/step-0/{n}"] == x).all() for n, x in frozen.items())
    assert all((late[f"role0/learner-0/{n}"] != x).any() for n, x in frozen.items())

    king_facing_a_bet = np.eye(12)[[4 * 2 + 2] * 400]
    for name, calls in (("step-0", 0.5), ("learner-0", 1)):
        agent = tfddpg.load("run", policy=name)
        assert agent.predict(king_facing_a_bet, deterministic=False)[0].mean() == pytest.approx(
            calls, abs=0.1
        )

    Path("foe.py").write_text("def folds(observation, agent):\n    return 0\n")
    foes = "step-0,run@step-0,foe.py:folds"
    arguments = "--json", "--episodes", 600, "--policy", "mixture", "--opponent", foes
    result = json.loads(command("eval", "run", *arguments)[1])
    assert [sum(games.values()) for games in result["by_opponent"].values()] == [200] * 3
    assert result["by_opponent"]["foe.py:folds"]["wins"] > 100 and result["mean_return"] > 0
    for opponent, said in [
        ("step-7", "no policy 'step-7'"),
        ("scripted", "no scripted"),
        ("", "random"),
    ]:
        status, _, error = command("eval", "run", "--opponent", opponent)
        assert status == 2 and said in error


def test_pairs_are_drawn_at_the_stated_rates_and_each_plays_by_its_own_weights():
    run = league("MatchingPennies-v0", num_envs=1, pool_size=3, subpolicies=2)
    policy, size = run.agent.policy, 4000
    for key, cast in policy.stacks.items():
        for slot in range(6):  # the chance of action 1 rises with the slot
            bias = np.float32([0, (slot - 2) * (1 if key == "role0" else -1)])
            cast.assign(slot, cast.arrays(slot) | {"actor/output/bias": bias})
    odds = np.zeros((6, 6))
    odds[0, 2], odds[0, 4], odds[3, 1], odds[1, 1] = 0.1, 0.2, 0.3, 0.4
    policy.train_by(odds)
    inputs = {n: x.repeat(size, 0) for n, x in run.collector._inputs.items()}
    policy_output = policy.act(inputs, policy.initial_memory(size), 0, "train")
    seats, actions = policy_output.memory["seat"], policy_output.actions["group0"][""]
    drawn = np.histogram2d(*seats.T, bins=6, range=[[0, 6]] * 2)[0] / size
    assert drawn == pytest.approx(odds, abs=0.025) and not drawn[odds == 0].any()
    chances = strategies(policy, run.envs[0].env.inner, list(range(6)))[:, :, 0, 1]
    for side in range(2):
        for slot in np.unique(seats[:, side]):
            share = actions[seats[:, side] == slot, side].mean()
            assert share == pytest.approx(chances[slot, side], abs=0.06)
    assert (policy.act(inputs, policy_output.memory, 1, "train").memory["seat"] == seats).all()


def test_wolf_slows_only_the_winner_and_does_not_compound():
    run = league(
        Selfish, wolf=0.25, pool_size=0, learning_rate=1e-3, lr_schedule=[[0, 1], [8, 0.5]]
    )
    rates = [
        [x for tag, x in run.learn().items() if tag.startswith("learning_rate")] for _ in range(4)
    ]
    assert np.array(rates) == pytest.approx(1e-3 * np.outer([1, 0.75, 0.5, 0.5], [1, 0.25]))


def test_a_dropped_snapshot_is_restored_for_the_games_that_it_still_plays():
    run, other = (league(Selfish, pool_size=1, snapshot_every=4, seed=seed) for seed in range(2))
    run.learn(3)
    policy, restored = run.agent.policy, other.agent.policy
    spare = policy.pool.in_play["spare"]

    def kernels(of):
        return [cast.arrays(spare)["actor/output/kernel"].tolist() for cast in of.stacks.values()]

    assert kernels(restored) != kernels(policy)
    restored.restore(policy.state())
    assert kernels(restored) == kernels(policy)


@pytest.mark.parametrize(
    ("env", "kwargs", "symmetric"),
    [
        ("RockPaperScissors-v0", {"payoffs": [[0, 1], [-1, 0]]}, True),
        ("RockPaperScissors-v0", {"payoffs": [[1, 0], [0, 1]]}, False),
        ("BattlefieldSym-v0", {"unit_hp": 2}, True),
        ("BattlefieldSym-v0", {"def_unit_hp": 2}, False),
        ("BattlefieldSym-v0", {"depth": 3}, False),
    ],
)
def test_a_preset_is_symmetric_only_if_the_game_still_is(env, kwargs, symmetric):
    assert SelfPlayConfig(env_kwargs=kwargs).task_preset(env)["symmetric"] == symmetric


@pytest.mark.parametrize(
    ("typed", "expected"),
    [("BattlefieldSym-v0", {"distance_cost": 0.06, "unit_hp": 2}), ("my.py:make", {"unit_hp": 2})],
)
def test_a_presets_arguments_go_only_to_the_tasks_own_constructor(typed, expected):
    name, explicit = "BattlefieldSym-v0", {"env_kwargs": {"unit_hp": 2}}
    config = new_settings(SelfPlayConfig, name, made(name).spec, explicit, typed=typed)
    assert config.env_kwargs == expected


class Duel(Blind):
    """Two against two, for three steps. Each unit earns its push, and `r` is told that it won."""

    def __init__(self):
        super().__init__(names=["l0", "l1", "r0", "r1"])

    def step(self, actions):
        self.t += 1
        rewards = {
            agent: self.push(action) + 3 * (agent[0] == "l") for agent, action in actions.items()
        }
        if self.t < 3:
            return self.look(self.agents), rewards, {}, {}, {}
        return *self.end(rewards)[:4], {"r1": {"outcome": "win"}}


@pytest.mark.parametrize(
    "settings",
    [
        {"learner": "mappo", "n_steps": 16, "batch_size": 64, "n_epochs": 8, "gamma": 0.0},
        {"learner": "sac", "train_freq": 16, "learning_starts": 0, "batch_size": 32, "gamma": 0.0}
        | {"ent_coef": 0.01, "gradient_steps": 60},
    ],
    ids=["mappo", "sac"],
)
@pytest.mark.extended
def test_other_learners_learn_resume_and_go_by_the_outcome(settings):
    config = {"net_arch": [8], "learning_rate": 0.02, "symmetric": True, "num_envs": 2} | settings
    config |= {"pool_size": 2, "snapshot_every": 64, "eval_every": 0, "progress": False}
    agent = tfddpg.train(
        "selfplay", Duel, steps=640, dir="run", config=config | {"checkpoint_every": 320}
    )
    assert all(x[0] > 0.5 for x in agent.predict({"l0": [0.0], "r1": [0.0]})[0].values())
    shutil.copytree("run", "again", ignore=shutil.ignore_patterns("selfplay-640"))
    tfddpg.train("selfplay", Duel, dir="again")
    assert differences("run", "again") == []
    payoffs = under("policy/payoffs", stored("run"))
    assert (
        np.abs(payoffs["leads"]).sum() <= payoffs["games"].sum() > 0
    )  # by returns, each were near 4.5


@pytest.mark.parametrize(
    ("env", "settings", "said"),
    [
        (Walk, {}, "single-agent one"),
        (Shifts, {}, "has 3 .*teams.AGENT=SIDE"),
        (Duel, {"teams.l2": "x"}, "teams names 'l2'"),
        (Duel, {"policies.x": "x"}, "policies names 'x'"),
        (Duel, {"subpolicies": 0}, "greater than or equal to 1"),
        (Duel, {"wolf": -1}, "wolf"),
        (Duel, {"tau": 0.1}, "tau is a setting of learner=sac"),
        (Duel, {"use_sde": True}, "cannot take use_sde"),
        (Duel, {"learner": "dqn"}, "ppo, mappo, sac, or an algorithm"),
        (Duel, {"learner": "sac", "n_epochs": 1}, "n_epochs is a setting of learner=ppo"),
        (
            Duel,
            {"learner": "mappo", "symmetric": True, "teams.l1": "r"},
            "differ in their spaces or",
        ),
        ("KuhnPoker-v0", {"learner": "mappo"}, "turn-based"),
        ("mpe/simple_adversary-v3", {"symmetric": True}, "same spaces and policies"),
        ("BattlefieldSym-v0", {"env_kwargs.unit_hq": 1}, "Unknown setting 'unit_hq'"),
        ("BattlefieldSym-v0", {"eval_opponent": "minimax"}, "needs players who take turns"),
    ],
)
def test_bad_input_is_refused_before_training(env, settings, said):
    with pytest.raises(InputError, match=said):
        tfddpg.train("selfplay", env, dir="run", config=settings)
    assert not Path("run").exists()


def test_a_side_with_two_kinds_of_agent_gets_a_policy_for_each():
    spec = made("mpe/simple_world_comm-v3").spec
    roles = SelfPlayConfig(teams={"leadadversary_0": "adversary"}).lineup(spec).roles
    assert [(r.name, r.units) for r in roles] == [
        ("adversary-group0", 1),
        ("adversary-group1", 3),
        ("agent", 2),
    ]


@pytest.mark.extended
def test_the_learner_itself_settles_in_rock_paper_scissors():
    config = {"weight_averaging": 0.0, "eval_every": 40_000, "eval_episodes": 2, "progress": False}
    tfddpg.train("selfplay", "RockPaperScissors-v0", steps=400_000, dir="run", config=config)
    later = [x for step, x in curves("run")["eval/exploitability/learner-0"] if step > 150_000]
    assert len(later) > 5 and max(later) < 0.1  # a policy that circles comes near 1
