"""`tfddpg check`: trying an environment with random actions."""

import copy
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import redirect_stderr
from io import StringIO
from typing import Any, NamedTuple

import numpy as np

from tfddpg.agents.settings.search import HIDDEN
from tfddpg.algorithms.registry import ALGORITHMS, config_class
from tfddpg.check.masks import likely_masks
from tfddpg.core.config_file import read_assignments
from tfddpg.core.errors import InputError, RunError
from tfddpg.core.masks import MASK_KEY, option_counts
from tfddpg.core.paths import quoted
from tfddpg.core.records import Observations, Step
from tfddpg.core.sides import Sides
from tfddpg.core.spaces import field_name
from tfddpg.envs.adapters.gym_batch import GymBatch
from tfddpg.envs.adapters.instance import EnvInstance, name_of, spec_of
from tfddpg.envs.adapters.normalising import Statistics
from tfddpg.envs.adapters.team import Team
from tfddpg.envs.adapters.vector import VectorView
from tfddpg.envs.games.survey import surveying
from tfddpg.envs.games.symmetries import symmetries_of
from tfddpg.envs.random_play import Turn, random_player
from tfddpg.envs.source import declared_limit
from tfddpg.envs.task import Task, seeding_of
from tfddpg.ops.images import looks_like_image, range_key
from tfddpg.run.collect.episodes import all_rewards
from tfddpg.run.resolver import resolve

STEPS, SECONDS = 3000, 20.0
#: Values beyond this, or whose spreads differ by `_UNEVEN` times, are hard on a network.
_LARGE, _UNEVEN, _TINY = 100.0, 1000.0, 1e-3
_REPEATED_STEPS, _CUT_EVERY, _RESETS = 50, 20, 12
_MOST_KEPT = 2**23
#: An image of bytes whose values stay below this share of their bound holds labels, or is dark.
_DIM = 1 / 16


class Finding(NamedTuple):
    """`fatal` ones stop a run. `settings` are those of `--set` that help."""

    text: str
    fatal: bool = False
    settings: tuple[str, ...] = ()


class Trial:
    """Random play, through the same checks as in training.

    Args:
        cut: Begin a new episode every few steps.

    Attributes:
        masked: The groups that were ever given a mask that forbids something.
    """

    def __init__(
        self, env: EnvInstance, steps: int, seed: int = 0, seeding: str = "auto", cut: bool = False
    ) -> None:
        self.spec = spec_of(env)
        batch = GymBatch([env], seed, "check", seeding=seeding_of(env, seeding))
        self.masked: set[str] = set()
        play, began = random_player(self.spec, seed), time.monotonic()
        self.seen: dict[tuple[str, str], list[np.ndarray]] = {}
        self.steps: list[Step] = []
        observations, players = batch.reset(), len(self.spec.players)
        self.seconds, self._kept = 0.0, 0
        self._keep(observations)
        while len(self.steps) < steps and time.monotonic() - began < SECONDS:
            actions = play(Turn.alone(observations, len(self.steps), players=players))
            before, step = time.monotonic(), batch.step(actions)
            self.seconds += (time.monotonic() - before) * bool(self.steps)
            observations = step.observations
            if cut and len(self.steps) % _CUT_EVERY == _CUT_EVERY - 1:
                observations = batch.reset(len(self.steps) + 1)
            self._keep(observations)
            self.steps.append(step._replace(final=None, observations=None))  # type: ignore[arg-type]
        self.rewards = np.array([all_rewards(step.reward)[0] for step in self.steps])

    def _keep(self, observations: Observations) -> None:
        for group, view in observations.views.items():
            if view.legal is not None and not view.legal[view.acting].all():
                self.masked.add(group)
            for name, values in view.observation.items():
                if self._kept < _MOST_KEPT or (group, name) not in self.seen:
                    self.seen.setdefault((group, name), []).extend(values[view.acting])
                    self._kept += values.size

    def shows_the_time(self, length: int) -> bool:
        """Whether observed values tell the steps apart, in episodes that all have this length."""
        for values in self.seen.values():
            count = len(values) // length
            steps = np.reshape(values[: count * length], (count, length, -1)) if count > 1 else None
            if steps is not None:
                regular = steps[0][:, (steps == steps[0]).all(axis=(0, 1))]
                if regular.size and len(np.unique(regular, axis=0)) == length:
                    return True
        return False

    def repeats(self, other: "Trial") -> bool:
        """Whether the shorter of the two is the beginning of the longer."""
        pairs: list[Any] = [(x, other.seen[name]) for name, x in self.seen.items()]
        pairs.append((self.rewards, other.rewards))
        return all(np.array_equal(a, b) for both in pairs for a, b in zip(*both, strict=False))


def _about_observations(trial: Trial) -> Iterator[Finding]:
    for group in trial.spec.groups:
        for name, leaf in group.observation.leaves.items():
            values = np.array(trial.seen[group.name, name], np.float32)
            what = field_name("observation", name) + f" of {group.players[0]}" * trial.spec.team
            if leaf.kind != "Box" or len(values) < 2:
                continue
            low, high = (bound.astype(np.float32) for bound in (leaf.low, leaf.high))
            if (outside := (values < low) | (values > high)).any():
                row, *at = np.argwhere(outside)[0].tolist()
                yield Finding(
                    f"{what} leaves its space in "
                    f"{outside.reshape(len(values), -1).any(1).mean():.0%} of the steps: value "
                    f"{at} was {values[row, *at]:.4g}, and its bounds are {low[*at]:.4g} to "
                    f"{high[*at]:.4g}. Widen the Box, or look for the bug."
                )
            spread, largest = values.std(axis=0), np.abs(values).max()
            is_pixels = leaf.dtype == "uint8" and looks_like_image(leaf, "auto")
            if not spread.any():
                yield Finding(f"{what} never changed, so a policy can learn nothing from it.")
            elif is_pixels and largest < _DIM * high.max():
                yield Finding(
                    f"{what} reaches only {largest:g}, but an image of bytes is scaled by its "
                    f"bound of {high.max():g}. If it holds labels, narrow its Box.",
                    settings=(f"image_range.{range_key(name)}=0,{largest:g}",),
                )
            elif len(leaf.shape) < 2 and (
                largest > _LARGE
                or spread.max() < _TINY
                or spread.max() > _UNEVEN * spread[spread > 0].min()
            ):
                yield Finding(
                    f"{what} has a wild scale: its values reach {largest:.3g}, and vary by "
                    f"{spread[spread > 0].min():.3g} to {spread.max():.3g}. Networks learn best "
                    "from values near 1. Rescale them, or normalise them.",
                    settings=("normalize_observations=true",),
                )


def _about_steps(trial: Trial) -> Iterator[Finding]:
    count, largest = len(trial.steps), np.abs(trial.rewards).max()
    if not np.ptp(trial.rewards) and not any(step.terminated[0] for step in trial.steps):
        yield Finding(
            f"Every reward in {count:,} random steps was {trial.rewards.flat[0]:g}, so an agent "
            "has nothing to go by until it gets lucky. Add a reward for coming nearer to the goal."
        )
    elif largest > _LARGE or 0 < largest < _TINY:
        yield Finding(
            f"Rewards have a wild scale: they reach {largest:.3g}. Bring them near 1, or normalise "
            "them.",
            settings=("normalize_rewards=true",),
        )
    if (each := trial.seconds / max(count - 1, 1)) > 0.005:
        yield Finding(
            f"A step takes {1000 * each:.0f} ms, so 100,000 take {each * 1e5 / 60:.0f} minutes. "
            "Step several at once: --num-envs 8 --set subprocesses=8."
        )


def _about_limits(env: EnvInstance, trial: Trial) -> Iterator[Finding]:
    ends = np.flatnonzero([step.terminated[0] for step in trial.steps])
    lengths = np.diff(ends, prepend=-1)
    if declared_limit(env) or any(step.truncated[0] for step in trial.steps):
        return
    if not len(ends):
        yield Finding(
            f"There is no time limit: no episode ended in {len(trial.steps):,} steps. An agent "
            "that is stuck never starts afresh, and evaluations do not end. Set one.",
            settings=("max_episode_steps=1000",),
        )
    elif len(lengths) > 2 and lengths.min() == lengths.max() > 1:
        if not trial.shows_the_time(lengths[0]):
            yield Finding(
                f"Every episode ended after {lengths[0]} steps with terminated=True, and the "
                "observation holds no clock. If that is a time limit, return it as truncated. If "
                "the task really ends then, add the time to the observation."
            )
    elif not trial.spec.turns and lengths.max() > 1:
        yield Finding(
            "There seems to be no time limit. Random play ends its episodes, but a trained policy "
            "may not. If it could go on for ever, set max_episode_steps."
        )


def _about_the_game(env: EnvInstance) -> Iterator[Finding]:
    spec = spec_of(env)
    if not spec.turns or len(spec.groups) > 1 or spec.solo.action.kind != "Discrete":
        return
    with surveying(env) as survey:
        if (facts := survey.facts()).hides and not facts.common:
            yield Finding(f"This game {HIDDEN}")
        try:
            survey.require_symmetric(symmetries_of(env))
            if not facts.hides:
                survey.require_copies()
        except InputError as error:
            yield Finding(str(error))


def _about_masks(env: EnvInstance, trial: Trial) -> Iterator[Finding]:
    for group in trial.spec.groups:
        if not option_counts(group.action) or group.name in trial.masked:
            continue
        for found in likely_masks(env, group.observation, trial.steps[0].infos):
            yield Finding(
                f"{found} looks like an action mask, but is not used as one, so actions may be "
                f"illegal. Give a mask as observation[{MASK_KEY!r}] or info[{MASK_KEY!r}]."
            )
            return


def _about_seeds(env: EnvInstance) -> Iterator[Finding]:
    """Each trial begins with a seed, and is cut into several episodes."""

    def repeats(seeding: str) -> bool:
        first, second = (Trial(env, _REPEATED_STEPS, seeding=seeding, cut=True) for _ in range(2))
        return first.repeats(second)

    def beginnings(seeding: str) -> int:
        batch = GymBatch([env], 0, "check", seeding=seeding)
        seen = [batch.reset(episode).views.values() for episode in range(_RESETS)]
        return len(
            {b"".join(x.tobytes() for v in vs for x in v.observation.values()) for vs in seen}
        )

    if not repeats("each_episode"):
        yield Finding(
            "The seed is ignored: the same seed and actions gave another episode. Runs will "
            "not repeat, nor resume exactly. Call super().reset(seed=seed), draw from "
            "self.np_random alone, and carry nothing over from one episode to the next."
        )
    elif not repeats(seeding_of(env, "auto")):
        yield Finding(
            "A reset without a seed makes a new generator, and only the first reset gets a seed. "
            "Runs will not repeat, nor resume exactly. Keep one generator, such as self.np_random, "
            "or have every reset seeded.",
            settings=("env_seeding=each_episode",),
        )
    elif beginnings(seeding_of(env, "auto")) <= 2 and beginnings("each_episode") > _RESETS / 2:
        yield Finding(
            "Resets without a seed all begin alike, and only the first reset gets a seed. Draw "
            "from self.np_random, or have every reset seeded.",
            settings=("env_seeding=each_episode",),
        )


def _arrays_in(value: Any) -> list[np.ndarray]:
    if isinstance(value, Mapping | tuple):
        parts = value.values() if isinstance(value, Mapping) else value
        return [array for part in parts for array in _arrays_in(part)]
    return [value] if isinstance(value, np.ndarray) else []


def _reuses_an_array(env: EnvInstance) -> bool:
    """Whether a step changes an observation that was handed out before it."""
    if isinstance(env, Team) and env.turns:
        return False
    batch, raw = GymBatch([env], 0, "check"), env.env if isinstance(env, Team) else env
    play, observations = random_player(batch.spec, 0), batch.reset()
    own, given = raw.step, list[tuple[list[np.ndarray], list[np.ndarray]]]()

    def noting(action: Any) -> Any:
        arrays = _arrays_in((result := own(action))[0])
        given.append((arrays, copy.deepcopy(arrays)))
        return result

    raw.step = noting  # type: ignore[method-assign]
    try:
        for tick in range(10):
            observations = batch.step(play(Turn.alone(observations, tick))).observations
    finally:
        raw.step = own  # type: ignore[method-assign]
    return any(not np.array_equal(*pair) for both in given for pair in zip(*both, strict=True))


def findings(env: EnvInstance) -> Iterator[Finding]:
    """What would spoil learning. Nothing follows a fatal one."""
    if isinstance(env, VectorView):
        raise InputError("check tries one environment. Give it a function that makes just one.")
    try:
        trial = Trial(env, STEPS)
        yield from _about_observations(trial)
        yield from _about_steps(trial)
        yield from _about_limits(env, trial)
        yield from _about_the_game(env)
        yield from _about_masks(env, trial)
        with Statistics(env).frozen({}):
            yield from _about_seeds(env)
        if _reuses_an_array(env):
            yield Finding(
                "step() gives the same array each time, and writes over it. tfddpg copies it, but "
                "wrappers and loops of your own will store wrong observations. Return a copy."
            )
    except RunError as error:
        old = " That is old Gym's step: split done into terminated and truncated." * (
            "but gave 4 values" in str(error)
        )
        yield Finding(f"The {error}.{old}", fatal=True)
    except InputError:
        raise
    except Exception as error:
        yield Finding(f"With random legal actions, the environment raised {error!r}.", fatal=True)


def _is_a_contest(env: EnvInstance, teams: Mapping[str, str]) -> bool:
    """Whether one side's gain has been another's loss, or random play has shown nothing."""
    trial = Trial(env, STEPS)
    sides = Sides(trial.spec, teams).means(trial.rewards)
    return not sides.any() or bool(((sides.min(axis=1) < 0) & (sides.max(axis=1) > 0)).any())


def fitting(task: Task, advice: list[str]) -> dict[str, str]:
    """A command for each algorithm that can learn the environment, with its part of the advice."""
    commands = {}
    for algorithm in ALGORITHMS:
        kind = config_class(algorithm)
        if kind.offline:
            continue
        own = [text for text in advice if re.split("[=.]", text)[0] in kind.model_fields]
        try:
            with redirect_stderr(StringIO()):
                config = resolve(algorithm, task, read_assignments(own)).config
                env = task.first(config)
                config.check(spec := spec_of(env), name_of(env))
        except InputError:
            continue
        if config.has_members and not spec.turns and not _is_a_contest(env, config.team_of(spec)):
            continue
        options = [word for text in dict.fromkeys(own) for word in ("--set", text)]
        commands[algorithm] = quoted(
            "tfddpg", "train", algorithm, "--env", str(task.source.typed), *options
        )
    return commands
