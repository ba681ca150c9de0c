"""`KODOKUTrainer`: a league that a script drives epoch by epoch."""

import os
import time
from collections.abc import Callable, Mapping
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from tfddpg.core.config import RunSettings
from tfddpg.core.errors import InputError, brief, notice, suggestion
from tfddpg.core.interfaces import Stateful
from tfddpg.core.paths import user_path
from tfddpg.core.records import State
from tfddpg.core.run_settings import USUAL_EVAL_MAX_STEPS
from tfddpg.core.spec import EnvSpec
from tfddpg.envs.adapters.gym_batch import GymBatch
from tfddpg.envs.adapters.stepper import require_alike
from tfddpg.envs.adapters.team import Team
from tfddpg.league.agent import make_agent
from tfddpg.league.config import LeagueConfig, SelfPlayConfig
from tfddpg.league.matches import Matches
from tfddpg.ops.schedules import factor_at
from tfddpg.ports.classes.checkpointer import identity_of, require_same
from tfddpg.ports.classes.kodoku import evaluation, results
from tfddpg.ports.classes.kodoku.bridge import ONLY_POLICY, Bridge
from tfddpg.ports.classes.kodoku.managers import Episode, PolicyMappingManager, RewardList
from tfddpg.ports.classes.kodoku.rllib_config import read_train_config
from tfddpg.ports.classes.kodoku.roster import Roster
from tfddpg.ports.classes.kodoku.subpolicy import Subpolicy, read_weights, write_weights
from tfddpg.run.collect.collector import Collector
from tfddpg.run.own_code import attach, take_models
from tfddpg.run.settings import fixed_changes
from tfddpg.runtime.devices import on_device
from tfddpg.storage.log import Log
from tfddpg.storage.run_folder import RunFolder
from tfddpg.storage.run_writer import RunWriter

Place = str | os.PathLike[str]
#: Evaluations number their episodes from here.
_EVALUATION = 2**48
_BENEATH = {"steps": 10**12, "end_by_clock": False, "robust_normalizers": False}
#: Settings of the shared loop and of its matchmaking, whose work the script does here.
_OF_THE_LOOP = {*RunSettings.model_fields, *LeagueConfig.model_fields} - {
    *("steps", "seed", "num_envs", "max_episode_steps", "device"),
    *("keep_checkpoints", "eval_max_steps"),
}


class KODOKUTrainer:
    """PPO for the policies of a `MultiEnvWrapper`. It needs no Ray.

    Args:
        log_dir: For TensorBoard's events.
        train_config: RLlib's keys for PPO, as in KODOKU's `train_config.json`.
        env_config_fn: Gives `(scenario name, config)`, at each reset.

    Attributes:
        epoch: The number of the epoch after the last one that was trained.
        config: The league's settings.
    """

    def __init__(
        self,
        log_dir: Place,
        env_class: Callable[..., Any],
        train_config: Mapping[str, Any],
        env_config_fn: Callable[[], Any],
        policy_mapping_manager: PolicyMappingManager | None = None,
        ray_config: Mapping[str, Any] | None = None,
    ) -> None:
        settings, self._derived = read_train_config(train_config, ray_config)
        self.log_dir, self.policy_mapping_manager = user_path(log_dir), policy_mapping_manager
        self._new_env = partial(Bridge, env_class, env_config_fn)
        first = self._new_env()
        spec, name = Team(first).spec, first.metadata["name"]
        self._roster = Roster(first, spec, policy_mapping_manager)
        decided = self._roster.settings() | {"learner": "ppo"}
        for key in decided.keys() & settings.keys():
            raise InputError(f"The trainer sets {key} itself. To choose it, use tfddpg.train.")
        self.config = config = SelfPlayConfig.layered(_BENEATH, settings, decided)
        config.check_learners(spec, name)
        attach(config, take_models(settings, None)[1])
        if unused := sorted(_OF_THE_LOOP & settings.keys()):
            notice(f"the trainer does not use {', '.join(unused)}. `tfddpg train selfplay` does.")
        self._envs = [first, *(self._new_env() for _ in range(config.num_envs - 1))]
        self._identity = identity_of("selfplay", name, spec, config)
        with on_device(config.device, config.deterministic_ops):
            self._league = league = make_agent(spec, config)
        self._policies = {
            name: Subpolicy(name, learner, league, self._rate)
            for policy, names in self._roster.names.items()
            for learner in league.learners
            if learner.role.name == str(policy)
            for name in names[learner.slot : learner.slot + 1]
        }
        if (trained := self._derived.policies_to_train) is not None:
            chosen = [self.get_policy(n) for x in trained for n in self._roster.names.get(x, [x])]
            for policy in self._policies.values():
                policy.learner.trains = policy in chosen
        self._collector = self._collector_for(self._envs, "episode")
        self._collector.begin()
        self._rewards: RewardList = {}
        self._own_folders: set[Path] = set()
        self._whole, self.epoch = True, 0

    def _rate(self, step: float) -> float:
        factor = factor_at(self.config.lr_schedule, step, self.config.last_step)
        return float(factor) * self.config.learning_rate

    def _collector_for(self, envs: list[Bridge], stream: str) -> Collector:
        config, policy = self.config, self._league.policy
        teams = [Team(env, config.max_episode_steps) for env in envs]
        require_alike(teams)
        batch = GymBatch(teams, config.seed, stream, needs=config.needs(policy.spec))
        return Collector(batch, policy, lambda *_: None)

    def _seat_from(self, offset: int) -> None:
        def seater(number: int) -> np.ndarray:
            return self._roster.seats(Episode(offset + number, self.config.seed))

        self._league.policy.seater = seater

    def train(
        self,
        num_epochs: int,
        start_epoch: int = 0,
        epoch_callback: Callable[[Any, int, dict[str, Any]], Any] | None = None,
    ) -> None:
        """Train from `start_epoch`, and stop before `num_epochs`."""
        if start_epoch < self.epoch:
            notice(
                f"the curves from epoch {start_epoch} on are replaced. To add to them, pass "
                f"start_epoch={self.epoch}."
            )
        self.log_dir.mkdir(parents=True, exist_ok=True)
        with closing(Log(self.log_dir)) as log:
            log.open(start_epoch - 1)
            for epoch in range(start_epoch, num_epochs):
                result, points = self._train_epoch()
                self.epoch = epoch + 1
                log.scalars(epoch, points)
                if epoch_callback:
                    epoch_callback(self, epoch, result)

    def _train_epoch(self) -> tuple[dict[str, Any], dict[str, float]]:
        self._require_whole("go on")
        began, self._whole = time.monotonic(), False
        for env in self._envs:
            env.clear_log()
        self._seat_from(0)
        self._collector.run_iteration(self._league)
        games = self._league.finished
        assert games is not None
        self._rewards, metrics = self._roster.rewards(games), self._league.metrics()
        result = results.summary(self._rewards, games.lengths.tolist())
        points = results.curves(result) | metrics
        scenarios = [self._envs[n % len(self._envs)].scenarios.popleft() for n in self._rewards]
        for scenario in dict.fromkeys(scenarios):
            own = Matches(*(x[[name == scenario for name in scenarios]] for x in games))
            summary = results.summary(self._roster.rewards(own), own.lengths.tolist())
            points |= results.curves(summary, f"_by_scenario/{scenario}")
        steps, self._whole = self._collector.steps, True
        result |= {
            "timesteps_total": steps,
            "training_iteration": steps // self.config.rollout_size,
            "time_this_iter_s": time.monotonic() - began,
            "info": {"learner": metrics},
        }
        if self.policy_mapping_manager:
            self.policy_mapping_manager.update_policy_configuration(self, result, self._rewards)
        return result, points

    def _require_whole(self, what: str) -> None:
        if not self._whole:
            raise InputError(
                f"The last epoch was cut short, so the trainer cannot {what} from here. Call "
                "load_checkpoint first. save_policy still works."
            )

    def evaluate(self) -> dict[str, Any]:
        """Play `evaluation_duration` on environments of their own, matched as in training."""
        size, duration = len(self._envs), self._derived.evaluation_duration
        steps, episodes = duration, None
        if self._derived.evaluation_duration_unit != "timesteps":
            longest = self.config.eval_max_steps or USUAL_EVAL_MAX_STEPS
            steps, episodes = -(-duration // size) * size * longest, duration
        collector = self._collector_for([self._new_env() for _ in range(size)], "evaluation")
        self._seat_from(_EVALUATION)
        shape = size, len(self._league.policy.spec.players)
        summary = evaluation.play(collector, self._roster, shape, steps, episodes)
        return summary | {"evaluation": summary}

    def log(self) -> dict[Any, dict[int, list[list[Any]]]]:
        """Each step's `env.log()` in the last epoch, by scenario, environment and episode."""
        found: dict[Any, dict[int, list[list[Any]]]] = {}
        for index, env in enumerate(self._envs):
            for scenario, steps in env.episodes:
                found.setdefault(scenario, {}).setdefault(index, []).append(steps)
        return found

    def reward(self) -> RewardList:
        """The returns of the episodes that ended in the last epoch."""
        return self._rewards

    def get_policy(self, policy_id: str = ONLY_POLICY) -> Subpolicy:
        """A subpolicy by its name."""
        found: Subpolicy = _named(self._policies, policy_id, "The trainer")
        return found

    def _parts(self) -> dict[str, Stateful]:
        return self._league.parts() | {"collector": self._collector}

    def save_checkpoint(self, path: Place) -> None:
        """Save everything as a run folder, which `tfddpg.load` opens too."""
        self._require_whole("be saved")
        folder, steps = RunFolder(path), self._collector.steps
        found = folder.checkpoints()
        if found and (folder.path.resolve() not in self._own_folders or max(found) > steps):
            raise InputError(
                f"{folder.path} holds a checkpoint of {max(found):,} steps that this trainer has "
                "not come from. Call load_checkpoint to go on from it, or give another path."
            )
        manager = self.policy_mapping_manager
        own = State(meta={"epoch": self.epoch, "manager": manager and manager.get_state()})
        states = {name: part.state() for name, part in self._parts().items()} | {"trainer": own}
        with closing(RunWriter(folder)) as writer:
            writer.save(self._identity, steps, states, self.config.keep_checkpoints)
        self._own_folders.add(folder.path.resolve())

    def load_checkpoint(self, path: Place) -> None:
        """Go on from the newest checkpoint there."""
        folder = RunFolder(path)
        checkpoint, identity = folder.newest(), self._identity
        manifest = checkpoint.manifest
        if "trainer" not in checkpoint.states:
            raise InputError(
                f"{folder.path} is not from save_checkpoint. Open it with tfddpg.load."
            )
        require_same(
            folder, "pair of spaces", *(EnvSpec.from_json(x.spaces) for x in (manifest, identity))
        )
        known = {name: x for name, x in identity.config.items() if name in manifest.config}
        if changes := fixed_changes(SelfPlayConfig, manifest.config, known):
            raise InputError(
                f"{folder.path} was saved with other settings: {', '.join(changes)}. Use those, or "
                "carry the weights over with save_policy and load_policy."
            )
        for name, part in self._parts().items():
            part.restore(checkpoint.states[name])
        for env in self._envs:
            env.clear_log()
            while len(env.scenarios) > 1:
                env.scenarios.popleft()
        meta, self._whole, self._rewards = checkpoint.states["trainer"].meta, True, {}
        self.epoch = meta["epoch"]
        if self.policy_mapping_manager and meta["manager"] is not None:
            self.policy_mapping_manager.set_state(meta["manager"])
        self._own_folders.add(folder.path.resolve())

    def _chosen(self, policy_id: str | None) -> list[Subpolicy]:
        return list(self._policies.values()) if policy_id is None else [self.get_policy(policy_id)]

    def save_policy(self, path: Place, policy_id: str | None = None) -> None:
        """Write the weights of one subpolicy, or of all, to a file."""
        write_weights(path, {each.name: each.get_weights() for each in self._chosen(policy_id)})

    def load_policy(self, path: Place, policy_id: str | None = None) -> None:
        """The inverse of `save_policy`."""
        stored, chosen = read_weights(path), self._chosen(policy_id)
        for policy in chosen:
            policy.check_weights(_named(stored, policy.name, str(path)))
        for policy in chosen:
            policy.set_weights(stored[policy.name])

    def load_alternative_policy(self, path: Place, from_policy_id: str, to_policy_id: str) -> None:
        """Give one subpolicy the stored weights of another."""
        self.get_policy(to_policy_id).set_weights(
            _named(read_weights(path), from_policy_id, str(path))
        )


class SingleAgentTrainer(KODOKUTrainer):
    """For an `EnvWrapper` of one agent, whose policy is `default_policy`."""

    def __init__(
        self,
        log_dir: Place,
        env_class: Callable[..., Any],
        train_config: Mapping[str, Any],
        env_config_fn: Callable[[], Any],
        ray_config: Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__(log_dir, env_class, train_config, env_config_fn, None, ray_config)


def _named(policies: Mapping[str, Any], name: str, owner: str) -> Any:
    if name not in policies:
        raise InputError(
            f"{owner} has no policy {brief(name)}.{suggestion(str(name), policies)} It has: "
            f"{', '.join(policies)}."
        )
    return policies[name]
