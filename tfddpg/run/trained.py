"""A trained policy in a user's hands: `tfddpg.load` and `predict`."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from tfddpg.algorithms.registry import config_class, make_policy
from tfddpg.core.config import AlgorithmConfig
from tfddpg.core.errors import InputError, brief
from tfddpg.core.interfaces import Policy
from tfddpg.core.records import Scene, View, prefixed, select, under
from tfddpg.core.spaces import SOLO, Arrays, BadValueError, EnvSpec, field_name
from tfddpg.storage.checkpoint import Checkpoint
from tfddpg.storage.manifest import Identity
from tfddpg.storage.run_folder import RunFolder


class TrainedAgent:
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
        self.policy, self.algorithm, self.config = policy, identity.algorithm, config
        self.dir, self.time_step = dir, time_step
        self._calls = 0

    def predict(
        self,
        observation: Any,
        state: Arrays | None = None,
        episode_start: Any = None,
        deterministic: bool = True,
        action_masks: Any = None,
    ) -> tuple[Any, Arrays | None]:
        """The action for one raw observation, or the actions for a batch of them.

        Args:
            observation: As the environment gives it. Preprocessing and normalisation happen here.
            state: What the last call returned. It matters with `frame_stack`; None begins episodes.
            episode_start: Which of the observations begin an episode.
            deterministic: False explores as training does.
            action_masks: Refused, since no algorithm here learns with masks.

        Returns:
            The action in the environment's units, and the state for the next call.
        """
        if action_masks is not None:
            raise InputError(
                f"{self.algorithm} was trained without action masks, and cannot apply them."
            )
        policy = self.policy
        scene, size, batched = self._scene(observation)
        inputs, memory = policy.observe(scene, None), policy.initial_memory(size)
        if state is not None:
            fresh = _starts(episode_start, size)
            before, remembered = _read_state(state, inputs, memory)
            inputs = select(fresh, inputs, policy.observe(scene, before))
            memory = select(fresh, memory, remembered)
        decision = policy.act(inputs, memory, self._calls, "greedy" if deterministic else "sample")
        self._calls += not deterministic
        leaves = {n: a[:, 0] if batched else a[0, 0] for n, a in decision.actions[SOLO].items()}
        state = None
        if policy.remembers or (decision.memory and not deterministic):
            state = prefixed("inputs", inputs) | prefixed("memory", decision.memory)
        return policy.spec.solo.action.join(leaves), state

    def _scene(self, observation: Any) -> tuple[Scene, int, bool]:
        space = self.policy.spec.solo.observation
        try:
            parts = space.split(observation, "observation")
            name, leaf = next(iter(space.leaves.items()))
            shape = np.shape(parts[name])
            batch = shape[:1] if len(shape) == len(leaf.shape) + 1 else ()
            arrays = {
                name: leaf.read(parts[name], field_name("observation", name), batch)
                for name, leaf in space.leaves.items()
            }
        except (BadValueError, ValueError) as error:
            raise InputError(
                f"predict needs one observation from {space}, or a batch with each array "
                f"stacked: {error}."
            ) from None
        if batch == (0,):
            raise InputError("predict needs at least one observation, but the batch is empty.")
        arrays = {name: a[:, None] if batch else a[None, None] for name, a in arrays.items()}
        everyone = np.ones((batch[0] if batch else 1, 1), bool)
        return Scene({SOLO: View(arrays, everyone, everyone)}), len(everyone), bool(batch)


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


def from_checkpoint(checkpoint: Checkpoint) -> TrainedAgent:
    """The policy in a checkpoint."""
    manifest = checkpoint.manifest
    config = config_class(manifest.algorithm)(**manifest.config)
    policy = make_policy(manifest.algorithm, EnvSpec.from_json(manifest.spaces), config)
    policy.restore(checkpoint.states["policy"])
    return TrainedAgent(policy, manifest, config, checkpoint.path.parent, manifest.time_step)


def load(run: str | os.PathLike[str], checkpoint: str | int = "last") -> TrainedAgent:
    """The policy of a run: its "last" checkpoint, its "best" policy, or the one at a step.

    It makes no environment and runs no stored code, and the run may still be training.
    """
    return from_checkpoint(RunFolder(run).read(checkpoint, ["policy"]))
