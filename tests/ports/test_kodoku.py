import json
import runpy
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from gymnasium import spaces
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import tfddpg
from tests.helpers import ROOT, differences, files_of, learn_eagerly
from tfddpg import (
    FictitiousSelfPlayManager,
    GymEnv,
    InputError,
    KODOKUTrainer,
    MultiEnvWrapper,
    RunError,
    ScheduleScaler,
    SelfPlayManager,
    SimpleBattlefieldEnv_Asym,
    SimpleBattlefieldEnv_Sym,
    SingleAgentTrainer,
)
from tfddpg.core.settings import merge
from tfddpg.ports.classes.kodoku import rllib_config
from tfddpg.storage.manifest import read_manifest

SAMPLE = {
    "algorithm": "PPO",
    "general": {
        "framework": "torch",
        "seed": 12345,
        "num_workers": 0,
        "num_gpus": 1,
        "num_cpus_per_worker": 0,
        "num_gpus_per_worker": 0,
        "num_envs_per_worker": 8,
        "create_env_on_driver": True,
        "evaluation_duration": 10,
        "evaluation_duration_unit": "episodes",
        "evaluation_num_workers": 0,
    },
    "environment": {"render_env": True, "horizon": None, "batch_mode": "truncate_episodes"},
    "training": {
        "gamma": 0.99,
        "lr": 1e-4,
        "train_batch_size": 40000,
        "rollout_fragment_length": 4096,
        "vf_loss_coeff": 1.0,
        "model": "default",
    },
    "multiagent": {"policies_to_train": None},
}
SMALL = {"train_batch_size": 48, "num_envs_per_worker": 4, "num_sgd_iter": 1, "lr": 0.01}
SMALL |= {"model": {"fcnet_hiddens": [4]}}
SCENARIO = {"depth": 2.0, "width": 1.0, "atk_spawn_line": 1.5, "def_spawn_line": 0.5, "atk_num": 3}
SCENARIO |= {"def_num": 3, "unit_hp": 1.0, "unit_power": 0.1, "unit_range": 0.1, "unit_speed": 0.05}


def force(agent):
    return "blufor" if agent.startswith("atk") else "redfor"


def wolf(mean_return):
    return 0.25 if mean_return > 0 else 1.0


class Tug(MultiEnvWrapper):
    """For five steps the attacker earns 1 more than its push, and the defender pays that."""

    def initialize_env(self, config):
        return config

    def get_spaces(self):
        pair = spaces.Box(-9, 9, (self.env.get("size", 1),)), spaces.Box(-1, 1, (1,))
        return {"atk": pair, "def": pair}

    def get_policy_mapping_fn(self):
        return lambda agent_id, episode, **_: self.env.get("policy", agent_id[:3])

    def reset_impl(self):
        self.t, self.seen = 0, self.np_random.uniform(size=self.env.get("size", 1))
        return {"atk0": self.seen, "def0": self.seen}

    def step(self, action):
        self.t, gain = self.t + 1, 1.1 + action["atk0"][0]
        seen = dict.fromkeys(action, self.seen)
        return seen, {"atk0": gain, "def0": -gain}, {"__all__": self.t == 5}, {}

    def log(self):
        return self.t


def tug(manager=None, scenario=lambda: ("default", {}), **config):
    return KODOKUTrainer("log", Tug, SMALL | config, scenario, manager)


@pytest.fixture
def uncompiled(monkeypatch):
    """Each learner compiles for seconds, and these tests are about what surrounds them."""
    from tfddpg.agents.on_policy import OnPolicyAgent

    monkeypatch.setattr(OnPolicyAgent, "learn", learn_eagerly)


def test_the_sample_config_maps_onto_ours_and_one_notice_names_the_rest(capsys):
    schedule = {"training": {"lr_schedule": [[0, 1e-3], [100, 1e-4]]}}
    settings = rllib_config.read_train_config(merge(SAMPLE, schedule), {"num_cpus": 2}).settings
    expected = {"num_envs": 8, "n_steps": 5000, "seed": 12345, "vf_coef": 1.0, "device": "cuda"}
    expected |= {"learning_rate": 1e-3, "lr_schedule": [(0, 1), (100, pytest.approx(0.1))]}
    assert {name: settings[name] for name in expected} == expected
    (line,) = capsys.readouterr().err.splitlines()
    assert line.rstrip(".").partition("used: ")[2].split(", ") == [
        *("framework", "num_cpus_per_worker", "num_gpus_per_worker", "create_env_on_driver"),
        *("evaluation_num_workers", "render_env", "rollout_fragment_length", "ray_config.num_cpus"),
    ]
    assert ScheduleScaler(lambda t: 2 * t, 0.25).value(6) == 3


class FirstAgainstLast(SelfPlayManager):
    def policy_selection(self):
        return {"blufor": 0, "redfor": self.num_subpolicies - 1}


@pytest.mark.parametrize(
    ("env", "manager", "names"),
    [
        (SimpleBattlefieldEnv_Sym, None, "common"),
        (SimpleBattlefieldEnv_Sym, SelfPlayManager(force, 3), "common_0 common_1 common_2"),
        (
            SimpleBattlefieldEnv_Asym,
            SelfPlayManager(force, 3),
            "atk_0 atk_1 atk_2 def_0 def_1 def_2",
        ),
        (SimpleBattlefieldEnv_Sym, FirstAgainstLast(force, 3), "common_0 common_2"),
        (
            SimpleBattlefieldEnv_Asym,
            SelfPlayManager(agent_force_mapping_fn=force, wolf_fn=wolf),
            "atk def",
        ),
    ],
    ids=["plain", "fictitious", "asymmetric", "subclass", "wolf"],
)
@pytest.mark.extended
def test_the_readmes_uses_run(env, manager, names, uncompiled):
    seen, small = set(), {"train_batch_size": 64, "num_sgd_iter": 1, "sgd_minibatch_size": 512}
    trainer = KODOKUTrainer(
        log_dir="log",
        env_class=env,
        train_config=merge(SAMPLE, {"training": small}),
        env_config_fn=lambda: ("default", SCENARIO | {"timelimit": 2}),
        policy_mapping_manager=manager,
    )
    trainer.train(1, epoch_callback=lambda _, __, result: seen.update(result["policy_reward_mean"]))
    assert sorted(seen) == names.split()
    assert json.loads(json.dumps(trainer.log()))["default"]["7"][3][1]["events"]["TIMELIMIT"]
    result = trainer.evaluate()["evaluation"]
    assert (result["episodes_this_iter"], result["episode_len_mean"]) == (10, 2)


def test_it_resumes_exactly_with_its_priorities_and_wolfs_scales_which_do_not_compound(uncompiled):
    def trainer():
        manager = FictitiousSelfPlayManager(force, 2, lambda x: [[1, x[0, 1, 0] + 1], [0, 0]], wolf)
        return tug(manager, lr_schedule=[[0, 0.01], [192, 0.002]])

    rates, whole = [], trainer()

    def after(trainer, epoch, result):
        rates.append([result["info"]["learner"][f"learning_rate/{n}"] for n in ("atk_0", "def_1")])
        trainer.save_checkpoint(f"whole{epoch}")

    whole.train(3, epoch_callback=after)
    assert np.array(rates) == pytest.approx(
        np.array([[0.01, 0.01], [0.002, 0.008], [0.0015, 0.006]])
    )
    assert whole.get_policy("atk_0").lr_schedule(96) == pytest.approx(0.0015)
    assert {name for episode in whole.reward().values() for _, name in episode} <= {
        "atk_0",
        "def_0",
        "def_1",
    }
    (path,) = Path("whole1").glob("*/manifest.json")
    manifest = read_manifest(path.parent)  # as the first release would have stored its settings
    first = json.loads((ROOT / "tests/stored/selfplay-format1/config.json").read_text())["config"]
    for name in ("hidden_masks", "env_seeding", "absorbed_wrappers"):
        assert name not in first
        del manifest.config[name]
    path.write_bytes(manifest.to_bytes())
    (again := trainer()).load_checkpoint("whole1")
    again.evaluate()
    again.train(3, again.epoch)
    again.save_checkpoint("again")
    assert differences("whole2", "again") == [] and again.reward() == whole.reward()
    with pytest.raises(InputError, match="has not come from"):
        again.save_checkpoint("whole2")
    pushes = tfddpg.load("again", policy="learner-1").predict({"def0": [0.5]}, deterministic=True)[
        0
    ]["def0"]
    assert again.get_policy("def_1").compute_single_action([0.5], explore=False)[
        0
    ] == pytest.approx(pushes, abs=1e-6)

    again.save_policy("all")
    again.load_alternative_policy("all", "atk_0", "def_1")
    assert (
        again.get_policy("def_1").predict([0.5])[0] == again.get_policy("atk_0").predict([0.5])[0]
    )
    again.load_policy("all")
    assert again.get_policy("def_1").predict([0.5])[0] == pytest.approx(pushes, abs=1e-6)
    with pytest.raises(InputError, match="should be a file from save_policy"):
        again.load_policy("again")


def test_scenarios_group_the_logs_and_one_that_changes_the_spaces_loses_nothing(uncompiled):
    now = ["easy", {}]
    trainer = tug(scenario=lambda: tuple(now), policies_to_train=["atk"])
    before = {name: trainer.get_policy(name).get_weights() for name in ("atk", "def")}
    trainer.train(1)
    now[0] = "hard"
    trainer.train(2, 1)
    assert trainer.log()["easy"][0] == [[3, 4, 5]] and trainer.log()["hard"][0] == [
        [1, 2, 3, 4, 5],
        [1, 2, 3, 4],
    ]
    log = EventAccumulator("log").Reload()
    steps = [[e.step for e in log.Scalars(f"EpRet_mean{x}/atk")] for x in ("", "_by_scenario/hard")]
    assert steps == [[0, 1], [1]]
    same = [
        all((x == trainer.get_policy(p).get_weights()[n]).all() for n, x in own.items())
        for p, own in before.items()
    ]
    assert same == [False, True]
    trainer.save_checkpoint("saved")
    kept, now[1] = files_of("saved"), {"size": 2}
    with pytest.raises(RunError, match="'hard' changes the spaces of atk0"):
        trainer.train(3, 2)
    with pytest.raises(InputError, match="cut short"):
        trainer.save_checkpoint("saved")
    assert files_of("saved") == kept


@pytest.mark.parametrize("scale", [-0.5, float("nan"), "slow"])
def test_a_bad_scale_from_wolf_fn_is_refused(scale):
    trainer = tug(manager := SelfPlayManager(force, lambda _: scale))
    with pytest.raises(InputError, match=r"as wolf_fn gives it.* of atk is"):
        manager.update_policy_configuration(trainer, {}, {0: {("atk0", "atk"): 1.0}})


def test_a_schedules_scale_steers_the_rate_and_going_back_in_the_curves_gets_a_notice(
    uncompiled, capsys
):
    trainer = tug()
    trainer.get_policy("atk").lr_schedule.scale = 0.25
    assert trainer.get_policy("atk").learner.scale == 0.25
    for _ in range(2):
        assert "start_epoch" not in capsys.readouterr().err
        trainer.train(1)
    assert "pass start_epoch=1" in capsys.readouterr().err


def test_wolf_skips_a_subpolicy_that_played_both_sides():
    manager = SelfPlayManager(force, 3, wolf_fn=wolf)
    trainer = KODOKUTrainer("log", Tug, SMALL, lambda: ("s", {"policy": "atk"}), manager)
    games = [{("atk0", f"atk_{i}"): 3.0 + i, ("def0", f"atk_{i + 1}"): 1.0} for i in range(2)]
    manager.update_policy_configuration(trainer, {}, dict(enumerate(games)))
    assert [trainer.get_policy(f"atk_{i}").lr_scale for i in range(3)] == [0.25, 1, 0.25]
    assert manager.mean_returns[1, 2].tolist() == [4, 1] and not manager.mean_returns[2, 1].any()


def test_bad_mappings_are_refused():
    class Stranger(SelfPlayManager):
        def get_policy_mapping(self, agent_id, policy_id, episode):
            return "atk_9"

    for attempt, said in [
        (lambda: SelfPlayManager(force, 0), "1 or more"),
        (lambda: tug(SelfPlayManager(lambda agent: "blue")), "but gave 'blue' for atk0"),
        (lambda: tug(scenario=lambda: ("s", {"policy": "atck"})), "Did you mean atk"),
        (lambda: tug(scenario=dict), "should return \\(scenario name"),
        (lambda: tug(Stranger(force, 2)).train(1), "subpolicy 'atk_9'"),
        (lambda: tug(algorithm="DQN"), "'PPO'"),
        (lambda: tug(policies_to_train=["mid"]), "no policy 'mid'"),
    ]:
        with pytest.raises(InputError, match=said):
            attempt()


@pytest.mark.extended
def test_a_single_agent_learns_cartpole():
    config = {"train_batch_size": 1024, "num_envs_per_worker": 8, "num_sgd_iter": 8, "lambda": 0.9}
    config |= {"lr": 3e-3, "model": {"fcnet_hiddens": [32]}}
    trainer = SingleAgentTrainer("log", GymEnv, config, lambda: ("s", {"id": "CartPole-v1"}))
    trainer.train(8)
    assert trainer.evaluate()["episode_reward_mean"] > 80  # random play lasts 22 steps


@pytest.mark.parametrize("name", ["plain", "symmetric", "asymmetric", "wolf"])
@pytest.mark.extended
def test_the_examples_run(name, monkeypatch, capsys):
    folder, trainers = ROOT / "examples" / "kodoku", []
    monkeypatch.syspath_prepend(folder)
    battle = __import__("battle")
    monkeypatch.setitem(battle.TRAIN_CONFIG, "tfddpg", {"n_steps": 2, "max_episode_steps": 2})
    monkeypatch.setattr(sys, "argv", [name, "1"])
    if name != "plain":  # training under each manager is tested above
        monkeypatch.setattr(battle, "run", trainers.append)
    runpy.run_path(str(folder / f"{name}.py"))
    if name == "plain":
        assert "evaluation: {'common'" in capsys.readouterr().out
        assert Path("models_kodoku/plain/checkpoints/selfplay-32").exists()
    else:
        assert trainers[0].config.subpolicies == (1 if name == "wolf" else 3)


def test_settings_of_the_shared_loop_get_a_notice(capsys):
    tug(tfddpg={"eval_every": 10, "clip_range": 0.1})
    assert "the trainer does not use eval_every." in capsys.readouterr().err


def test_paths_may_begin_with_the_home_folder(monkeypatch, tmp_path):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path / "home"))
    trainer = tfddpg.SingleAgentTrainer(
        "~/log", tfddpg.GymEnv, SMALL, lambda: ("default", {"id": "CartPole-v1"})
    )
    trainer.save_policy("~/weights")
    trainer.load_policy("~/weights")
    assert trainer.log_dir == tmp_path / "home" / "log"
    assert [path.name for path in tmp_path.iterdir()] == ["home"]
    with pytest.raises(InputError, match="no user's home folder"):
        trainer.save_policy("~weights/all")


def test_a_checkpoint_of_the_release_loads_and_trains_on():
    shutil.copytree(ROOT / "tests/stored/kodoku-format2", "stored")
    trainer = KODOKUTrainer(
        "log", SimpleBattlefieldEnv_Sym, {"training": SMALL}, lambda: ("default", SCENARIO)
    )
    trainer.load_checkpoint("stored")
    assert trainer.epoch == 1
    trainer.train(2, trainer.epoch)
    trainer.save_checkpoint("later")
    assert tfddpg.load("later").time_step == 2 * tfddpg.load("stored").time_step == 96
