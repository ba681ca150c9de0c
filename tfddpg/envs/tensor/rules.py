"""A `TensorFlowEnv` with episodes counted, reset and checked. All of it is pure, in the graph."""

import copy
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import numpy as np

from tfddpg.core.errors import InputError, brief
from tfddpg.core.masks import NO_OPTION, mask_in, option_counts
from tfddpg.core.records import (
    CORRECTION_KEY,
    HELD,
    IS_SUCCESS,
    OUTCOME_KEY,
    SUCCESS_KEY,
    Actions,
    GroupObservation,
    Observations,
    Requirements,
    Step,
)
from tfddpg.core.spaces import BadValueError, Space, field_name
from tfddpg.core.spec import EnvSpec
from tfddpg.envs.adapters.corrections import CORRECTED_KEY, correction_size
from tfddpg.envs.adapters.gym_spaces import from_gymnasium
from tfddpg.envs.adapters.team import Team
from tfddpg.ops.graph_arrays import select
from tfddpg.ops.keys import Key
from tfddpg.runtime.backend import tf
from tfddpg.runtime.devices import on_accelerator

if TYPE_CHECKING:
    from tfddpg.envs.tensor.env import TensorFlowEnv
    from tfddpg.envs.tensor.game import TensorFlowGame
    from tfddpg.envs.tensor.team import TensorFlowTeam

#: The environments that are reset together are at most one in so many.
_RESET_GROUPS = 8


class Carry(NamedTuple):
    """The episodes in progress."""

    state: Any
    episode: tf.Tensor  # [B] int64
    length: tf.Tensor  # [B] int64


class Rules:
    """Wrong shapes are refused while tracing. Wrong values can only be flagged, by `faults`.

    Args:
        needs: What to hand on. None means the global state and all of `step`'s dict.
        first: The first environment's place in the run. With None, only the numbers of their
            episodes tell them apart.

    Attributes:
        complaints: What each of those flags means.
    """

    def __init__(
        self,
        env: "TensorFlowEnv",
        size: int,
        limit: int | None,
        seed: int,
        stream: str,
        needs: Requirements | None,
        first: int | None = 0,
        repeat: int = 1,
    ) -> None:
        self._numbers = [0] * size if first is None else range(first, first + size)
        self.repeat = repeat
        self.env, self._size, self._limit, self._needs = env, size, limit, needs
        self._seed, self._stream, self._name = seed, stream, env.tfddpg_name
        self._team = cast("TensorFlowTeam", env) if hasattr(env, "to_pettingzoo") else None
        if self._team:
            self.spec = Team(self._team.to_pettingzoo()).spec
        else:
            self.spec = EnvSpec.single(
                from_gymnasium(env.observation_space, f"the observation space of {self._name}"),
                from_gymnasium(env.action_space, f"the action space of {self._name}"),
            )
        (self.group,) = self.spec.groups
        self._players = (len(self.group.players),) if self._team else ()
        self._state = self.spec.state if needs is None or needs.state else None
        self._options = option_counts(self.group.action)
        self._everyone = np.ones((size, len(self.group.players)), bool)
        self._checked = {"observation": self.group.observation.leaves}
        self._checked |= {"state": self._state.leaves} if self._state else {}
        self.complaints = [
            f"{field_name(what, name)} should "
            + ("be finite, but holds NaN or infinity" if leaf.kind == "Box" else f"lie in {leaf}")
            for what, leaves in self._checked.items()
            for name, leaf in leaves.items()
        ]
        self.complaints += [NO_OPTION, "reward should be finite, but is NaN or infinity"]

    def of_first(self, size: int) -> "Rules":
        """Those of the first so many of its environments."""
        part = copy.copy(self)
        part._size = size
        part._numbers = self._numbers[:size]
        part._everyone = self._everyone[:size]
        return part

    def _key(self, episode: tf.Tensor, step: tf.Tensor | int) -> Key:
        return Key.of(self._seed, self._stream, self._numbers).fold(episode).fold(step)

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
        state = self.env.reset(self._key(episode, 0))
        for part in tf.nest.flatten(state):
            if not tf.is_tensor(part) or not part.shape.is_fully_defined():
                raise InputError(
                    f"The state from reset() of {self._name} should be tensors of fixed shape, but "
                    f"holds {brief(part)}."
                )
            self._shaped(part, tuple(part.shape[1:]), part.dtype, "state from reset()")
        return Carry(state, episode, tf.zeros_like(episode))

    def _by_player(self, value: Any, shape: tuple[int, ...], dtype: str, what: str) -> tf.Tensor:
        """[B, P, ...], from a value that has the axis of players only in a team."""
        tensor = self._shaped(value, (*self._players, *shape), dtype, what)
        return tensor if self._team else tensor[:, None]

    def _leaves(self, space: Space, value: Any, what: str, shaped: Any) -> dict[str, tf.Tensor]:
        try:
            parts = space.split(value, what)
        except BadValueError as error:
            raise InputError(f"In {self._name}, the {error}.") from None
        return {
            name: shaped(parts[name], leaf.shape, leaf.dtype, field_name(what, name))
            for name, leaf in space.leaves.items()
        }

    def observations(self, state: Any) -> Observations:
        """What the players see."""
        raw = self.env.observe(state)
        leaves = self._leaves(self.group.observation, raw, "observation", self._by_player)
        alive = self._team.alive(state) if self._team else None
        alive = self._everyone if alive is None else self._by_player(alive, (), "bool", "alive")
        acting, legal, whole = alive, None, None
        if self.spec.turns:
            mover = self._shaped(
                cast("TensorFlowGame", self.env).mover(state), (), "int32", "mover"
            )
            acting = tf.equal(mover[:, None], tf.range(len(self.group.players))) & alive
        if self._options:
            legal = self.env.action_masks(state) if mask_in(raw) is None else mask_in(raw)
        if legal is not None:
            legal = self._by_player(legal, (sum(self._options),), "bool", "action mask")
            legal |= ~acting[..., None]
        if self._team and self._state:
            whole = self._leaves(self._state, self._team.global_state(state), "state", self._shaped)
        return Observations(
            {self.group.name: GroupObservation(leaves, alive, acting, legal)}, whole
        )

    def advance(self, carry: Carry, actions: Actions) -> tuple[Carry, Step]:
        """One decision, after which an episode that ended has begun anew."""
        going_on, step = self.move(carry, actions)
        carry = self._restart(going_on, step.terminated | step.truncated)
        return carry, step._replace(observations=self.observations(carry.state))

    def _restart(self, carry: Carry, ended: tf.Tensor) -> Carry:
        """Begin the next episode where one has ended.

        A reset may cost far more than a step, so a CPU makes only those that are due, a few at a
        time. An accelerator makes all at once in less time than it takes to branch.
        """
        episode = carry.episode + tf.cast(ended, tf.int64)
        if on_accelerator():
            return select(ended, self.start(episode), carry)
        count, key = -(-self._size // _RESET_GROUPS), self._key(episode, 0)
        passed = tf.cumsum(tf.cast(ended, tf.int32))

        def some(done: tf.Tensor, state: Any) -> tuple[tf.Tensor, Any]:
            rows = tf.searchsorted(passed, done + tf.range(count), side="right")
            fresh = self.env.reset(key.rows(tf.minimum(rows, self._size - 1)))
            place = passed - 1 - done
            spread = tf.nest.map_structure(
                lambda x: tf.gather(x, tf.clip_by_value(place, 0, count - 1)), fresh
            )
            return done + count, select(ended & (place >= 0) & (place < count), spread, state)

        _, state = tf.while_loop(lambda done, _: done < passed[-1], some, (0, carry.state))
        return Carry(state, episode, tf.where(ended, 0 * carry.length, carry.length))

    def move(self, carry: Carry, actions: Actions) -> tuple[Carry, Step]:
        """One decision, with no reset."""
        if self.repeat == 1:
            return self._step(carry, actions)
        carry, reward, infos = self._hold(carry, actions)
        going_on, step = self._step(carry, actions)
        step.reward[self.group.name] += reward
        step.extras.update({HELD + key: total for key, total in infos.items()})
        return going_on, step

    def _hold(self, carry: Carry, actions: Actions) -> tuple[Carry, tf.Tensor, dict[str, Any]]:
        """All steps of a hold but its last, their [B, P] rewards, and the sums of their `info`.

        An environment stays short of a step that would end its episode, or change who can do what.
        """

        def options(state: Any) -> tf.Tensor:
            view = self.observations(state).views[self.group.name]
            parts = [x for x in (view.acting, view.legal) if x is not None]
            return tf.concat([tf.reshape(x, [self._size, -1]) for x in parts], axis=1)

        def body(carry: Carry, reward: tf.Tensor, infos: dict[str, Any]) -> tuple[Any, ...]:
            after, step = self._step(carry, actions)
            same = tf.reduce_all(tf.equal(options(carry.state), options(after.state)), axis=1)
            goes_on = same & ~(step.terminated | step.truncated)
            sums = {key: total + step.extras[key] for key, total in infos.items()}
            moved = after, reward + step.reward[self.group.name], sums
            return select(goes_on, moved, (carry, reward, infos))

        keys = self._needs.info_keys if self._needs else ()
        infos = dict.fromkeys(keys, tf.zeros([self._size], tf.float64))
        start = carry, tf.zeros(self._everyone.shape), infos
        carry, reward, infos = tf.while_loop(
            lambda *_: True, body, start, maximum_iterations=self.repeat - 1
        )
        return carry, reward, infos

    def _step(self, carry: Carry, actions: Actions) -> tuple[Carry, Step]:
        """One step of the task, with no reset."""
        name, taken = self.group.name, actions[self.group.name]
        action = self.group.action.join({n: a if self._team else a[:, 0] for n, a in taken.items()})
        length = carry.length + 1
        own = tf.nest.map_structure(lambda x: x, carry.state)  # it may write to its dict
        result = self.env.step(own, action, self._key(carry.episode, length))
        if not isinstance(result, tuple) or len(result) not in (3, 4, 5):
            raise InputError(
                f"step() of {self._name} should give (state, reward, terminated), and optionally a "
                f"dict, or truncated and a dict, but gave {brief(result)}. max_episode_steps "
                "sets a time limit."
            )
        state, info = result[0], result[-1] if len(result) > 3 else {}
        before, after = (tf.nest.map_structure(_describe, s) for s in (carry.state, state))
        if before != after or not isinstance(info, dict):
            raise InputError(
                f"step() of {self._name} should give a state like that of reset(), {before}, and "
                f"a dict as the last of four or five values, but gave {after} and {brief(info)}."
            )
        reward = self._by_player(result[1], (), "float32", "reward")
        terminated = self._shaped(result[2], (), "bool", "terminated flag")
        truncated = length >= self._limit if self._limit else tf.zeros_like(terminated)
        if len(result) == 5:
            truncated |= self._shaped(result[3], (), "bool", "truncated flag")
        final = self.observations(state)
        view = final.views[name]
        if self._team:
            if not self._team.pays_absent:
                reward = tf.where(self.observations(carry.state).views[name].alive, reward, 0.0)
            alive = tf.logical_and(view.alive, ~terminated[:, None])
            terminated = ~tf.reduce_any(alive, axis=1)
            acting = view.acting if self.spec.turns else ~truncated[:, None]
            view = view._replace(alive=alive, acting=alive & acting)
        if view.legal is not None:  # the last step's mask may well be empty
            view = view._replace(legal=view.legal | self._stuck(view)[..., None])
        if self._team and OUTCOME_KEY in info and (self._needs is None or self._needs.outcomes):
            given = self._by_player(info[OUTCOME_KEY], (), "float32", f"info {OUTCOME_KEY!r}")
            view = view._replace(outcome=given)
        final.views[name] = view
        extras = self._extras(info)
        if self._needs and self._needs.corrections:
            extras[CORRECTION_KEY] = self._correction(taken, info.get(CORRECTED_KEY))
        ends = terminated, truncated, extras
        return Carry(state, carry.episode, length), Step(final, final, {name: reward}, *ends)

    def _extras(self, info: dict[str, Any]) -> dict[str, tf.Tensor]:
        by_player = (CORRECTED_KEY, OUTCOME_KEY) if self._team else (CORRECTED_KEY,)
        keys = self._needs.info_keys if self._needs else [k for k in info if k not in by_player]
        absent, names = np.full(self._size, np.nan), {key: key for key in keys}
        if self._needs and self._needs.success and IS_SUCCESS in info:
            names[SUCCESS_KEY] = IS_SUCCESS
        return {
            name: self._shaped(info.get(key, absent), (), "float64", f"info {key!r}")
            for name, key in names.items()
        }

    def _correction(self, taken: dict[str, tf.Tensor], corrected: Any) -> tf.Tensor:
        if corrected is None:
            return tf.fill(self._everyone.shape, -1.0)
        safe = self._leaves(self.group.action, corrected, CORRECTED_KEY, self._by_player)
        return tf.reshape(correction_size(self.group.action, taken, safe), self._everyone.shape)

    def _stuck(self, view: GroupObservation) -> tf.Tensor:
        """[B, P] whether a mask leaves some choice without an option."""
        choices = tf.split(view.legal, self._options, axis=-1)
        return ~tf.reduce_all([tf.reduce_any(choice, axis=-1) for choice in choices], axis=0)

    def faults(self, observations: Observations, step: Step | None = None) -> tf.Tensor:
        """A flag for each of `complaints`, about observations and the step before them."""
        group, flags = self.group.name, []
        seen: list[dict[str, Any]] = [
            {"observation": each.views[group].observation, "state": each.state}
            for each in (step[:2] if step else [observations])
        ]
        for what, leaves in self._checked.items():
            for name, leaf in leaves.items():
                values = tf.cast(tf.stack([each[what][name] for each in seen]), tf.float32)
                if leaf.kind == "Box":
                    flags.append(~tf.reduce_all(tf.math.is_finite(values)))
                else:
                    flags.append(tf.reduce_any((values < leaf.low) | (values > leaf.high)))
        view = observations.views[group]
        flags.append(False if view.legal is None else tf.reduce_any(self._stuck(view)))
        flags.append(~tf.reduce_all(tf.math.is_finite(step.reward[group])) if step else False)
        return tf.stack(flags)


def _describe(value: Any) -> str:
    return f"{value.dtype.name}{list(value.shape)}" if tf.is_tensor(value) else brief(value)
