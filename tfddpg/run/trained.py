"""A trained policy in a user's hands: `tfddpg.load` and `predict`."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from tfddpg.algorithms.registry import config_class, make_policy
from tfddpg.core.config import AlgorithmConfig
from tfddpg.core.errors import InputError, brief
from tfddpg.core.interfaces import Ensemble, Policy
from tfddpg.core.records import prefixed, select, under
from tfddpg.core.spaces import Arrays
from tfddpg.core.spec import EnvSpec
from tfddpg.run.models import attach, take_models
from tfddpg.run.scene_reader import SceneReader
from tfddpg.storage.checkpoint import Checkpoint
from tfddpg.storage.manifest import Identity
from tfddpg.storage.run_folder import RunFolder


class Predictor:
    """A policy behind `predict`."""

    def __init__(self, policy: Policy) -> None:
        self.policy, self._calls, self._reader = policy, 0, SceneReader(policy)

    def predict(
        self,
        observation: Any,
        state: Arrays | None = None,
        episode_start: Any = None,
        deterministic: bool = True,
        action_masks: Any = None,
    ) -> tuple[Any, Arrays | None]:
        """The action for one raw observation, or the actions for a batch of them.

        With several agents, observations, masks and actions are dicts by agent. Agents that are
        not playing are left out.

        Args:
            observation: As the environment gives it. Preprocessing and normalisation happen here.
            state: What the last call returned. It matters with `frame_stack` or a GRU. None
                begins episodes.
            episode_start: Which of the observations begin an episode.
            deterministic: False explores as training does.
            action_masks: Which actions are legal, in any form that an environment may give. By
                default, the observation's `action_mask` if it has one.

        Returns:
            The action in the environment's units, and the state for the next call.
        """
        policy = self.policy
        scene, size, batched = self._reader.read(observation, action_masks)
        inputs, memory = policy.observe(scene, None), policy.initial_memory(size)
        if state is not None:
            fresh = _starts(episode_start, size)
            before, remembered = _read_state(state, inputs, memory)
            inputs = select(fresh, inputs, policy.observe(scene, before))
            memory = select(fresh, memory, remembered)
        decision = policy.act(inputs, memory, self._calls, "greedy" if deterministic else "sample")
        self._calls += not deterministic or getattr(policy, "mixes", False)
        state = None
        if policy.remembers or (decision.memory and not deterministic):
            state = prefixed("inputs", inputs) | prefixed("memory", decision.memory)
        return self._reader.answer(decision.actions, observation, batched), state


class TrainedAgent(Predictor):
    """What `train` and `load` return.

    Attributes:
        algorithm: Its name.
        config: The run's settings.
        dir: The run's folder.
        time_step: The environment steps that the policy has learnt from.
    """

    def __init__(
        self, policy: Policy, identity: Identity, config: AlgorithmConfig, dir: Path, time_step: int
    ) -> None:
        super().__init__(policy)
        self.algorithm, self.config, self.dir, self.time_step = (
            identity.algorithm,
            config,
            dir,
            time_step,
        )


def _starts(episode_start: Any, size: int) -> np.ndarray:
    flags = np.asarray(False if episode_start is None else episode_start, bool).ravel()
    if flags.size not in (1, size):
        raise InputError(
            f"episode_start needs {size} flags, one per observation: got {flags.size}."
        )
    return np.broadcast_to(flags, size)


def _read_state(state: Any, inputs: Arrays, memory: Arrays) -> tuple[Arrays, Arrays]:
    needed = prefixed("inputs", inputs) | prefixed("memory", memory)
    if not isinstance(state, dict) or any(
        np.shape(state.get(n, 0)) != a.shape for n, a in needed.items()
    ):
        raise InputError(
            "state should be what the last predict returned for a batch of this size, or None, "
            f"but is {brief(state)}."
        )
    return under("inputs", state), under("memory", state)


def from_checkpoint(
    checkpoint: Checkpoint,
    models: Mapping[str, Any],
    device: str,
    *changes: Mapping[str, Any],
    policy: str | None = None,
) -> TrainedAgent:
    """The policy in a checkpoint, or of a league's the one that is named."""
    manifest = checkpoint.manifest
    config = config_class(manifest.algorithm).stored(manifest.config, {"device": device}, *changes)
    attach(config, models)
    from tfddpg.ops.devices import on_device  # TensorFlow loads only now

    with on_device(device):
        made = make_policy(manifest.algorithm, EnvSpec.from_json(manifest.spaces), config)
        made.restore(checkpoint.states["policy"])
    if policy is not None:
        if not isinstance(made, Ensemble):
            raise InputError(
                f"Only a league has policies to choose from, but {checkpoint.path.parent} is a "
                f"{manifest.algorithm} run. Leave {brief(policy)} out."
            )
        made.choose(policy)
    return TrainedAgent(made, manifest, config, checkpoint.path.parent, manifest.time_step)


def load(
    run: str | os.PathLike[str],
    checkpoint: str | int = "last",
    *,
    policy: str | None = None,
    models: Mapping[str, Any] | None = None,
    device: str = "auto",
) -> TrainedAgent:
    """The policy of a run: its "last" checkpoint, its "best" policy, or the one at a step.

    It makes no environment and runs no stored code, and the run may still be training. A run with
    `models` of your own needs them again. Of a league, `policy` names a learner, a snapshot,
    "mixture" or "average".
    """
    stored = RunFolder(run).read(checkpoint, ["policy"])
    return from_checkpoint(stored, take_models({}, models)[1], device, policy=policy)
