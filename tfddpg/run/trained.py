"""A trained agent in a user's hands, and `tfddpg.load`."""

import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from tfddpg.algorithms.registry import algorithms_of, config_class, make_agent, make_policy, resolve
from tfddpg.core.config import AlgorithmConfig
from tfddpg.core.errors import InputError, brief, notice
from tfddpg.core.interfaces import Ensemble, Estimates, Policy
from tfddpg.core.paths import quoted
from tfddpg.core.records import State
from tfddpg.core.spaces import Arrays
from tfddpg.core.spec import EnvSpec
from tfddpg.envs.adapters.normalising import OBSERVATION, Statistics, absorb
from tfddpg.envs.adapters.team import Team
from tfddpg.envs.adapters.wrappers import RewardReport, TaskReward
from tfddpg.envs.source import EnvLike
from tfddpg.envs.task import Task
from tfddpg.league.pool import USUAL
from tfddpg.run.own_code import attach, require_named_code, stored_env, take_models
from tfddpg.run.predictor import Predictor
from tfddpg.run.stored_task import env_for, settings_on
from tfddpg.storage.checkpoint import WRAPPERS, Checkpoint, read_checkpoint
from tfddpg.storage.manifest import DamagedError, Identity, Manifest
from tfddpg.storage.run_folder import RunFolder


class TrainedAgent(Predictor):
    """What `train` and `load` return.

    Attributes:
        algorithm: Its name.
        config: The run's settings.
        dir: The run's folder.
        time_step: The environment steps that the policy has learnt from.
        member: Of a league, the policy that was chosen by name.
        env: The environment as `train` was given it. None for a loaded agent.
        wrapper_statistics: What those wrappers have learnt that the run could not absorb.
    """

    def __init__(
        self,
        policy: Callable[[], Policy],
        identity: Identity,
        config: AlgorithmConfig,
        dir: Path,
        time_step: int,
        estimates: Callable[[], Estimates],
    ) -> None:
        super().__init__(policy, config.eval_mode)
        self.identity, self.algorithm, self.config = identity, identity.algorithm, config
        self.dir, self.time_step = dir, time_step
        self.member: str | None = None
        self.env: EnvLike | None = None
        self.wrapper_statistics: Arrays = {}
        self._estimates = cache(estimates)

    def make_env(
        self, env: EnvLike | None = None, *, wrappers: Any = None, shield: Any = None, **kwargs: Any
    ) -> Any:
        """The environment exactly as the policy meets it, for a loop of your own over `predict`.

        It has the run's arguments, time limit, held actions, wrappers, their frozen statistics and
        Atari's processing. It pays the rewards that `evaluate` reports.

        Args:
            env: As for `train`. A loaded agent needs it, unless the run's own is an id.
            wrappers, shield: The run's again, if a loaded agent has any of your own.
            kwargs: Further arguments for the constructor, such as `render_mode`.
        """
        typed = {"wrappers": wrappers, "shield": shield}
        # Those of an agent from `train` are what the user has just named, and not what was stored.
        explicit = {} if self.env is None else {name: getattr(self.config, name) for name in typed}
        explicit |= {name: x for name, x in typed.items() if x is not None}
        command = f"tfddpg eval {quoted(str(self.dir))}"
        given = self.env if env is None else env
        task = Task(stored_env(self.identity, command) if given is None else given)
        config = settings_on(task, self.identity, explicit)
        if self.env is None:
            require_named_code(config, explicit, command)
        made = env_for(task, config, self.policy.spec, **kwargs)
        if not isinstance(made, Team):
            made = self.restore_wrappers(made)
            return TaskReward(made) if isinstance(made, RewardReport) else made
        if made.repeat > 1:
            raise InputError(
                f"make_env cannot hold a team's actions, but this run has action_repeat="
                f"{made.repeat}. Make the environment yourself, and step it that often."
            )
        return made.env

    def to_openspiel(self, env: EnvLike | None = None) -> Any:
        """The policy as it is now, as an `open_spiel.python.policy.Policy` for its `game`.

        Args:
            env: As for `make_env`.
        """
        from tfddpg.envs.integrations.openspiel import Game

        if not isinstance(game := self.make_env(env), Game):
            raise InputError(
                f"to_openspiel needs a run on a game whose id begins with openspiel/, but this one "
                f"is on {self.identity.env}."
            )
        from tfddpg.run.openspiel_policy import OpenSpielPolicy

        config = self.config
        own = from_checkpoint(self.as_checkpoint(), config.models, "auto", policy=self.member)
        return OpenSpielPolicy(game, own.policy, config.eval_mode)

    def restore_wrappers(self, env: Any) -> Any:
        """Make an environment's normalising wrappers suit `predict`, and return it.

        Those that the run absorbed are switched off. Others get its statistics, and are frozen.
        """
        absorb(env, self.config.absorbed_wrappers)
        if arrays := statistics_for(env, self.as_checkpoint()):
            (statistics := Statistics(env, frozen_too=True)).write(arrays)
            statistics.freeze()
        return env

    def values(
        self,
        observation: Any,
        state: Arrays | None = None,
        episode_start: Any = None,
        *,
        action_masks: Any = None,
        global_state: Any = None,
    ) -> Any:
        """The discounted return that the agent expects from its policy, in the task's units.

        The arguments are those of `predict`. Critics that see the environment's `state()` also
        need that, as `global_state`.
        """
        inputs, _, batched = self._for_critics(
            observation, state, episode_start, action_masks, global_state
        )
        return self._by_agent(self._estimates().values(inputs), observation, batched)

    def q_values(
        self,
        observation: Any,
        action: Any = None,
        state: Arrays | None = None,
        episode_start: Any = None,
        *,
        action_masks: Any = None,
        global_state: Any = None,
    ) -> Any:
        """The same after an action, which is in the form that `predict` gives.

        For one Discrete action it may be left out, and each option then has a value.
        """
        inputs, size, batched = self._for_critics(
            observation, state, episode_start, action_masks, global_state
        )
        estimates, heads = self._estimates(), getattr(self.policy, "heads", {})
        if not heads:
            return estimates.q_values(inputs, np.zeros((size, 0), np.float32))
        if action is not None:
            leaves = self._reader.read_actions(action, observation, size)
            vector = np.concatenate([own.from_env(leaves[n]) for n, own in heads.items()], axis=1)
            return self._by_agent(estimates.q_values(inputs, vector), observation, batched)
        head, *others = heads.values()
        if others or head.players > 1 or self.policy.spec.solo.action.kind != "Discrete":
            raise InputError("q_values needs an action, unless that is one agent's and Discrete.")
        one_hots = np.eye(head.size, dtype=np.float32)[:, None].repeat(size, axis=1)
        table = np.stack([estimates.q_values(inputs, each) for each in one_hots], axis=-1)
        return self._by_agent(table[:, None], observation, batched)

    def _for_critics(
        self, observation: Any, state: Any, episode_start: Any, masks: Any, global_state: Any
    ) -> tuple[Arrays, int, bool]:
        if self.member not in (None, USUAL):
            raise InputError(f"Of a league, only {USUAL} has values, but this is {self.member}.")
        if self._estimates().has_memory:
            raise InputError(
                "This run's critic is recurrent, and the state that predict returns lacks its "
                "memory, so it has no value for one observation."
            )
        observations, size, batched = self._reader.read(observation, masks)
        inputs, _ = self._inputs(observations, size, state, episode_start)
        if (global_state is not None) != self.config.needs(self.policy.spec).state:
            raise InputError(
                "This run's critics see the environment's state(), so pass that as global_state."
                if global_state is None
                else "This run's critics do not see a state(). Leave global_state out."
            )
        if global_state is not None:
            if self.config.frame_stack > 1:
                raise InputError(
                    "With frame_stack, critics that see a state() have no values here."
                )
            whole = self._reader.with_state(observations, global_state, size)
            inputs = self.policy.observe(whole, None)
        return inputs, size, batched

    def _by_agent(self, values: np.ndarray, observation: Any, batched: bool) -> Any:
        """From [B], [B, players], or [B, 1, ...] that holds for whoever is to move."""
        spec, values = self.policy.spec, values[:, None] if values.ndim == 1 else values
        everyone = np.broadcast_to(values, (len(values), len(spec.players), *values.shape[2:]))
        by_group = {name: everyone[:, place].copy() for name, place in spec.places.items()}
        return self._reader.answer_arrays(by_group, observation, batched)

    def as_checkpoint(self) -> Checkpoint:
        """Its present policy, as if that had been saved."""
        identity = self.identity.model_dump(include=set(Identity.model_fields))
        manifest = Manifest(**identity, time_step=self.time_step, parts={})
        states = {"policy": self.policy.state(), WRAPPERS: State(self.wrapper_statistics)}
        return Checkpoint(self.dir / "unsaved", manifest, states)


def statistics_for(env: Any, checkpoint: Checkpoint) -> Arrays:
    """A checkpoint's `wrapper_statistics`, if they suit the environment."""
    arrays = checkpoint.states.get(WRAPPERS, State()).arrays
    if missing := Statistics(env, frozen_too=True).lacks(arrays):
        raise InputError(
            f"The policy learnt from observations that {', '.join(missing)} had normalised, but "
            "this environment has no such wrapper. Make it as it was made for training."
        )
    if Statistics(env) and not arrays:
        notice("this run holds no statistics for the environment's wrappers, so they start anew.")
    return arrays


def _stored_estimates(checkpoint: Checkpoint, config: AlgorithmConfig) -> Estimates:
    """Those of an agent that is built for them alone, with the smallest replay."""
    path, manifest, states = checkpoint.path, checkpoint.manifest, {}
    with suppress(DamagedError):
        if (now := read_checkpoint(path, ["policy", "weights"])).manifest == manifest:
            states = now.states
    if "weights" not in states:
        raise InputError(
            f"Values need the critic's weights, and {path} lacks them, or has been replaced or "
            'damaged since it was loaded. Load the run again, with checkpoint="last".'
        )
    from tfddpg.runtime.devices import on_device

    small = config.model_copy(update={"steps": 1, "auxiliary": None})
    with on_device(config.device, config.deterministic_ops):
        agent = make_agent(manifest.algorithm, EnvSpec.from_json(manifest.spaces), small)
        for name in ("policy", "weights"):
            agent.parts()[name].restore(states[name])
    return agent.estimates


def from_checkpoint(
    checkpoint: Checkpoint,
    models: Mapping[str, Any],
    device: str,
    *changes: Mapping[str, Any],
    policy: str | None = None,
) -> TrainedAgent:
    """The policy in a checkpoint, or of a league's the one that is named."""
    manifest = checkpoint.manifest
    config = config_class(manifest.algorithm).layered(manifest.config, {"device": device}, *changes)
    attach(config, models, to_act=True)
    from tfddpg.runtime.devices import on_device  # TensorFlow loads only now

    with on_device(device, config.deterministic_ops):
        made = make_policy(manifest.algorithm, EnvSpec.from_json(manifest.spaces), config)
        made.restore(checkpoint.states["policy"])
    if policy is not None:
        if not isinstance(made, Ensemble):
            raise InputError(
                f"Only a league has policies to choose from, but {checkpoint.path.parent} is a "
                f"{manifest.algorithm} run. Leave {brief(policy)} out."
            )
        made.choose(policy)
    estimates = partial(_stored_estimates, checkpoint._replace(states={}), config)
    agent = TrainedAgent(
        lambda: made, manifest, config, checkpoint.path.parent, manifest.time_step, estimates
    )
    agent.member = policy
    agent.wrapper_statistics = checkpoint.states.get(WRAPPERS, State()).arrays
    return agent


def read_policy(run: str | os.PathLike[str], checkpoint: str | int, algorithm: Any) -> Checkpoint:
    """A run's stored policy. `algorithm` is the user's own, if the run needs that."""
    stored = RunFolder(run).read(checkpoint, ["policy", WRAPPERS])
    needed = algorithms_of(stored.manifest.algorithm, stored.manifest.config)
    if algorithm is not None and (name := resolve(algorithm)) not in needed:
        raise InputError(
            f"{run} is a {stored.manifest.algorithm} run, but the algorithm that was given is "
            f"{name}. Give the one that it was trained with."
        )
    for name in needed:
        config_class(name)  # it says how to pass one that is unknown
    return stored


def load(
    run: str | os.PathLike[str],
    checkpoint: str | int = "last",
    *,
    policy: str | None = None,
    models: Mapping[str, Any] | None = None,
    device: str = "auto",
    algorithm: Any = None,
) -> TrainedAgent:
    """The policy of a run: its "last" checkpoint, its "best" policy, or the one at a step.

    It makes no environment and runs no stored code, and the run may still be training. A run with
    `models` or an `algorithm` of your own needs them again. Of a league, `policy` names a learner,
    a snapshot, "mixture" or "average".
    """
    stored = read_policy(run, checkpoint, algorithm)
    agent = from_checkpoint(stored, take_models({}, models)[1], device, policy=policy)
    if OBSERVATION in (agent.config.absorbed_wrappers or ()):
        notice(
            f"this policy does the work of {OBSERVATION} itself. Give predict observations from "
            "beneath that wrapper, or switch it off with agent.restore_wrappers(env)."
        )
    return agent
