"""A `TensorFlowEnv` with episodes counted, reset and checked. All of it is pure, in the graph."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tfddpg.core.errors import InputError, brief
from tfddpg.core.masks import NO_OPTION, mask_in, option_counts
from tfddpg.core.records import Actions, Scene, Step, View
from tfddpg.core.spaces import SOLO, BadValueError, EnvSpec, field_name
from tfddpg.envs.gym_spaces import from_gymnasium
from tfddpg.envs.tensor_env import TensorFlowEnv
from tfddpg.ops.backend import tf
from tfddpg.ops.graph_arrays import select
from tfddpg.ops.keys import Key


class Carry(NamedTuple):
    """The episodes in progress."""

    state: Any
    episode: tf.Tensor  # [B] int64
    length: tf.Tensor  # [B] int64


class Rules:
    """Wrong shapes are refused while tracing. Wrong values can only be flagged, by `faults`.

    Args:
        info_keys: The entries of `step`'s dict to hand on. None means all.

    Attributes:
        complaints: What each of those flags means.
    """

    def __init__(
        self,
        env: TensorFlowEnv,
        size: int,
        limit: int | None,
        seed: int,
        stream: str,
        info_keys: Sequence[str] | None,
    ) -> None:
        self._env, self._size, self._limit, self._info_keys = env, size, limit, info_keys
        self._seed, self._stream, self._name = seed, stream, type(env).__name__
        self.spec = EnvSpec.single(
            from_gymnasium(env.observation_space, f"the observation space of {self._name}"),
            from_gymnasium(env.action_space, f"the action space of {self._name}"),
        )
        self._leaves = self.spec.solo.observation.leaves
        self._options = option_counts(self.spec.solo.action)
        self.everyone = np.ones((size, 1), bool)
        self.complaints = [
            f"{field_name('observation', name)} should "
            + ("be finite, but holds NaN or infinity" if leaf.kind == "Box" else f"lie in {leaf}")
            for name, leaf in self._leaves.items()
        ]
        self.complaints += [NO_OPTION, "reward should be finite, but is NaN or infinity"]

    def _key(self, episode: tf.Tensor, step: tf.Tensor | int) -> Key:
        return Key.of(self._seed, self._stream, self._size).fold(episode).fold(step)

    def _shaped(self, value: Any, shape: tuple[int, ...], dtype: str, what: str) -> tf.Tensor:
        try:
            tensor = tf.cast(value, dtype)
        except (TypeError, ValueError):
            tensor = None
        if tensor is None or not tensor.shape.is_compatible_with([self._size, *shape]):
            raise InputError(
                f"The {what} of {self._name} should be a tensor of shape {(self._size, *shape)} "
                f"for {self._size} environments, but is {brief(value)}. The batch comes first."
            )
        return tf.ensure_shape(tensor, [self._size, *shape])

    def start(self, episode: tf.Tensor) -> Carry:
        """The beginning of the episodes with these [B] numbers."""
        state = self._env.reset(self._key(episode, 0))
        for part in tf.nest.flatten(state):
            if not tf.is_tensor(part) or not part.shape.is_fully_defined():
                raise InputError(
                    f"The state from reset() of {self._name} should be tensors of fixed shape, but "
                    f"holds {brief(part)}."
                )
            self._shaped(part, tuple(part.shape[1:]), part.dtype, "state from reset()")
        return Carry(state, episode, tf.zeros_like(episode))

    def scene(self, state: Any) -> Scene:
        """What the player sees."""
        raw = self._env.observe(state)
        try:
            parts = self.spec.solo.observation.split(raw, "observation")
        except BadValueError as error:
            raise InputError(f"In {self._name}, the {error}.") from None
        leaves = {
            name: self._shaped(parts[name], leaf.shape, leaf.dtype, field_name("observation", name))
            for name, leaf in self._leaves.items()
        }
        legal = None
        if self._options:
            legal = self._env.action_masks(state) if mask_in(raw) is None else mask_in(raw)
        if legal is not None:
            legal = self._shaped(legal, (sum(self._options),), "bool", "action mask")[:, None]
        leaves = {name: tensor[:, None] for name, tensor in leaves.items()}
        return Scene({SOLO: View(leaves, self.everyone, self.everyone, legal)})

    def advance(self, carry: Carry, actions: Actions) -> tuple[Carry, Step]:
        """One step, after which an episode that ended has begun anew."""
        action = self.spec.solo.action.join({name: a[:, 0] for name, a in actions[SOLO].items()})
        length = carry.length + 1
        own = tf.nest.map_structure(lambda x: x, carry.state)  # it may write to its dict
        result = self._env.step(own, action, self._key(carry.episode, length))
        if not isinstance(result, tuple) or len(result) not in (3, 4):
            raise InputError(
                f"step() of {self._name} should give (state, reward, terminated), and optionally a "
                f"dict, but gave {brief(result)}. max_episode_steps sets a time limit."
            )
        state, info = result[0], result[3] if len(result) == 4 else {}
        before, after = (tf.nest.map_structure(_describe, s) for s in (carry.state, state))
        if before != after or not isinstance(info, dict):
            raise InputError(
                f"step() of {self._name} should give a state like that of reset(), {before}, and "
                f"a dict if it gives a fourth value, but gave {after} and {brief(info)}."
            )
        reward = self._shaped(result[1], (), "float32", "reward")
        terminated = self._shaped(result[2], (), "bool", "terminated flag")
        truncated = length >= self._limit if self._limit else tf.zeros_like(terminated)
        absent = np.full(self._size, np.nan)
        extras = {
            key: self._shaped(info.get(key, absent), (), "float64", f"info {key!r}")
            for key in (info if self._info_keys is None else self._info_keys)
        }
        going_on = Carry(state, carry.episode, length)
        carry = select(terminated | truncated, self.start(carry.episode + 1), going_on)
        final, scene = self.scene(state), self.scene(carry.state)
        view = final.views[SOLO]
        if view.legal is not None:  # the last step's mask may well be empty
            final.views[SOLO] = view._replace(legal=view.legal | self._stuck(view)[:, None, None])
        return carry, Step(final, scene, {SOLO: reward[:, None]}, terminated, truncated, extras)

    def _stuck(self, view: View) -> tf.Tensor:
        choices = tf.split(view.legal, self._options, axis=-1)
        return ~tf.reduce_all([tf.reduce_any(choice, axis=[1, 2]) for choice in choices], axis=0)

    def faults(self, scene: Scene, step: Step | None = None) -> tf.Tensor:
        """A flag for each of `complaints`, about a scene and the step that led to it."""
        view, flags = scene.views[SOLO], []
        for name, leaf in self._leaves.items():
            seen = [each.views[SOLO].observation[name] for each in (step[:2] if step else [scene])]
            values = tf.cast(tf.stack(seen), tf.float32)
            if leaf.kind == "Box":
                flags.append(~tf.reduce_all(tf.math.is_finite(values)))
            else:
                flags.append(tf.reduce_any((values < leaf.low) | (values > leaf.high)))
        flags.append(False if view.legal is None else tf.reduce_any(self._stuck(view)))
        flags.append(~tf.reduce_all(tf.math.is_finite(step.reward[SOLO])) if step else False)
        return tf.stack(flags)


def _describe(value: Any) -> str:
    return f"{value.dtype.name}{list(value.shape)}" if tf.is_tensor(value) else brief(value)
