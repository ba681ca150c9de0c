"""Stepping Gymnasium environments in turn, and checking all that they give."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from tfddpg.core.errors import InputError, RunError
from tfddpg.core.masks import Masks, mask_in
from tfddpg.core.records import CORRECTION_KEY, HELD, IS_SUCCESS, SUCCESS_KEY, Requirements
from tfddpg.core.spaces import Arrays, BadValueError, all_finite, field_name
from tfddpg.envs.adapters.corrections import reported_correction
from tfddpg.envs.adapters.forms import StepResult
from tfddpg.envs.adapters.instance import EnvInstance, GymEnv, spec_of
from tfddpg.envs.adapters.layers import OWN_EXTRAS, wrappers_of
from tfddpg.envs.adapters.normalising import Statistics
from tfddpg.envs.adapters.repeat import ActionRepeat, mask_method
from tfddpg.envs.adapters.results import (
    read_extra,
    read_flag,
    read_reward,
    reset_result,
    step_result,
)
from tfddpg.envs.adapters.team_stepper import TeamStepper
from tfddpg.envs.adapters.turn_stepper import TurnStepper
from tfddpg.envs.adapters.vector import Rows, VectorView


class Stepper:
    """Environments in this process. Methods take the places of those that they act on.

    Attributes:
        carries: Whether there is state that outlasts an episode, which `carried` gives.
    """

    def __init__(self, envs: Sequence[GymEnv], needs: Requirements, names: Sequence[str]) -> None:
        self.spec, self.size = spec_of(envs[0]), len(envs)
        self._envs, self._names = envs, names
        own = [key for layer in wrappers_of(envs[0]) for key in vars(layer).get(OWN_EXTRAS, ())]
        self._info_keys = *needs.info_keys, *own
        self._holds = [x for env in envs for x in wrappers_of(env) if isinstance(x, ActionRepeat)]
        self._held_keys = needs.info_keys if self._holds else ()
        self._corrections = needs.corrections
        self._observations, self._actions = self.spec.solo.observation, self.spec.solo.action
        self._leaves = [
            (name, leaf, field_name("observation", name))
            for name, leaf in self._observations.leaves.items()
        ]
        self._masks = Masks(self._actions)
        self._mask_methods = [mask_method(env) for env in envs]
        floats = self._observations.kind == "Box" and self._observations.dtype.startswith("float")
        self._plain = floats and not any(self._mask_methods)
        self._no_ending = np.full(self.size, np.nan) if needs.success else None
        self._statistics = [Statistics(env) for env in envs]
        self.carries = bool(self._statistics[0])

    def carried(self, which: Sequence[int]) -> Arrays:
        """What their wrappers have learnt, as [N, ...] arrays."""
        rows = [self._statistics[index].read() for index in which]
        return {name: np.array([row[name] for row in rows]) for name in rows[0]}

    def carry(self, which: Sequence[int], arrays: Arrays) -> None:
        """Return to what `carried` gave."""
        for row, index in enumerate(which):
            self._statistics[index].write({name: x[row] for name, x in arrays.items()})

    def reset(self, which: Sequence[int], seeds: Sequence[int]) -> StepResult:
        """Begin an episode from each seed."""
        pairs = zip(which, seeds, strict=True)
        return self._read(which, (reset_result(self._envs[index], seed) for index, seed in pairs))

    def step(self, which: Sequence[int], actions: Arrays) -> StepResult:
        """Take [N, ...] actions."""
        result = self._step(which, actions)
        for key in self._held_keys:
            earlier = [self._holds[index].earlier_infos for index in which]
            sums = [np.nansum([read_extra(info, key) for info in infos]) for infos in earlier]
            result.extras[HELD + key] = np.array(sums)
        if self._corrections:
            result.extras[CORRECTION_KEY] = self._correction_sizes(which, actions, result.infos)
        return result

    def _correction_sizes(
        self, which: Sequence[int], actions: Arrays, infos: Sequence[Any]
    ) -> np.ndarray:
        sizes = np.zeros((len(which), 1), np.float32)
        for row, index in enumerate(which):
            try:
                taken = {name: x[row] for name, x in actions.items()}
                sizes[row] = reported_correction(self._actions, taken, infos[row])
            except BadValueError as error:
                raise RunError(f"{self._names[index]} gave bad data: {error}") from None
        return sizes

    def _step(self, which: Sequence[int], actions: Arrays) -> StepResult:
        """Environments get copies, since they may write to them."""
        own: Any = actions[""].copy() if "" in actions else self._nested(actions)
        envs, copied = self._envs, []
        if not self._plain:
            return self._read(which, (envs[i].step(own[row]) for row, i in enumerate(which)))
        for row, index in enumerate(which):
            try:
                result: Any = envs[index].step(own[row])
            except BadValueError as error:  # from one of our wrappers
                raise RunError(f"{self._names[index]} gave bad data: {error}") from None
            if type(result) is tuple and len(result) == 5 and type(result[0]) is np.ndarray:
                seen, reward, ended, cut, info = result
                result = seen.copy(), reward, ended, cut, info
            copied.append(result)
        return self._at_once(copied) or self._read(which, iter(copied))

    def _nested(self, actions: Arrays) -> list[Any]:
        rows = zip(*[array.copy() for array in actions.values()], strict=True)
        return [self._actions.join(dict(zip(actions, row, strict=True))) for row in rows]

    def _at_once(self, results: list[Any]) -> StepResult | None:
        """What `_read` gives, at a fraction of its cost. None if anything is unusual or wrong."""
        try:
            raws, rewards, ends, cuts, infos = zip(*results, strict=True)
            seen, reward, ended = np.array(raws), np.array(rewards), np.array((ends, cuts))
        except (TypeError, ValueError):
            return None
        leaf = self._observations
        if (
            (seen.shape[1:], seen.dtype.kind) == (leaf.shape, "f")
            and (reward.ndim, ended.ndim, ended.dtype.kind) == (1, 2, "b")
            and reward.dtype.kind in "fi"
            and all_finite(seen)
            and all_finite(reward)
            and not (self._masks.size and any(infos) and any(mask_in(i) is not None for i in infos))
        ):
            observation = {"": seen.astype(leaf.dtype, copy=False)}
            paid = reward.astype(np.float32)
            extras = self._extras(infos, True in ends or True in cuts)
            return StepResult(observation, None, paid, ended[0], ended[1], extras, infos)
        return None

    def _read(self, which: Sequence[int], results: Iterator[Any]) -> StepResult:
        """Check and copy each result as it comes, before another environment is stepped."""
        rows = []
        for index in which:
            try:
                raw, reward, ended, cut, info = step_result(next(results))
                parts = self._observations.split(raw, "observation")
                seen = [leaf.read(parts[name], what) for name, leaf, what in self._leaves]
                ended, cut = read_flag(ended, "terminated"), read_flag(cut, "truncated")
                mask = self._mask(index, raw, info, ended, cut) if self._masks.size else None
                rows.append((read_reward(reward), ended, cut, mask, info, *seen))
            except BadValueError as error:
                raise RunError(f"{self._names[index]} gave bad data: {error}") from None
        rewards, ends, cuts, masks, infos, *leaves = zip(*rows, strict=True)
        legal = None
        if any(mask is not None for mask in masks):
            legal = np.array([np.ones(self._masks.size, bool) if m is None else m for m in masks])
        observation = dict(zip(self._observations.leaves, map(np.array, leaves), strict=True))
        paid = np.array(rewards, np.float32)
        ended = np.array(ends), np.array(cuts)
        extras = self._extras(infos, True in ends or True in cuts)
        return StepResult(observation, legal, paid, *ended, extras, infos)

    def _extras(self, infos: Sequence[Any], any_ended: bool) -> Arrays:
        extras = {key: np.array([read_extra(x, key) for x in infos]) for key in self._info_keys}
        if self._no_ending is not None and any_ended:
            extras[SUCCESS_KEY] = np.array([read_extra(info, IS_SUCCESS) for info in infos])
        elif self._no_ending is not None:
            extras[SUCCESS_KEY] = self._no_ending[: len(infos)]
        return extras

    def _mask(self, index: int, raw: Any, info: Any, ended: bool, cut: bool) -> np.ndarray | None:
        """The mask, if there is one that matters. After the last step it may well be empty."""
        if ended:
            return None
        given, method = mask_in(raw), self._mask_methods[index]
        given = mask_in(info) if given is None else given
        given = method() if given is None and method else given
        if given is None:
            return None
        mask = self._masks.read(given)
        if cut and self._masks.is_stuck(mask):
            return None
        self._masks.require_an_option(mask)
        return mask


class VectorStepper(Stepper):
    """A vector environment's, which always step together and choose their own next episodes."""

    def __init__(self, view: VectorView, needs: Requirements) -> None:
        self.rows = Rows(view)
        super().__init__([view] * self.rows.size, needs, env_names(self.rows.size))
        self.carries = False
        if view.has_inside("action_masks"):
            self._mask_methods = [partial(self.rows.mask, row) for row in range(self.size)]

    def reset(self, which: Sequence[int], seeds: Sequence[int]) -> StepResult:
        """Begin the next episodes. The seeds are not used."""
        return self._read(which, self.rows.beginnings(which))

    def _step(self, which: Sequence[int], actions: Arrays) -> StepResult:
        valid = ~self.rows.resetting
        results = self.rows.step(list(actions[""]) if "" in actions else self._nested(actions))
        return self._read(which, iter(results))._replace(valid=None if valid.all() else valid)


def make_stepper(
    envs: Sequence[Any], needs: Requirements, names: Sequence[str] | None = None
) -> Stepper | TeamStepper:
    """The stepper that suits these environments. `names` is how errors call each."""
    if isinstance(envs[0], VectorView):
        return VectorStepper(envs[0], needs)
    spec = spec_of(envs[0])
    kind = TurnStepper if spec.turns else TeamStepper if spec.team else Stepper
    return kind(envs, needs, names or env_names(len(envs)))


def require_alike(envs: Sequence[EnvInstance], setting: str = "num_envs") -> None:
    """Refuse environments whose spaces differ, and one environment in the place of several."""
    spec = spec_of(envs[0])
    for env in envs[1:]:
        if spec_of(env) != spec:
            raise unlike(spec, spec_of(env))
    if len({id(env.unwrapped) for env in envs}) < len(envs):
        raise InputError(
            f"{setting} needs that many environments, but there is only one. Pass an id, or a "
            "function that makes a new one at each call."
        )


def env_names(count: int) -> list[str]:
    """How errors call the environments of a batch."""
    return [f"environment {index}" for index in range(count)] if count > 1 else ["environment"]


def unlike(one: object, other: object) -> InputError:
    """The error for two environments of one run whose specs differ."""
    return InputError(
        f"All environments of a run need the same spaces, but one has {one} and another {other}."
    )
