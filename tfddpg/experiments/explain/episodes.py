"""One agent's test episodes, kept step by step."""

from collections import defaultdict
from typing import Any, NamedTuple, Self

import numpy as np

from tfddpg.core.errors import InputError, brief, listed
from tfddpg.core.records import Actions, GroupObservation, Observations, Step
from tfddpg.core.spaces import Arrays
from tfddpg.core.spec import EnvSpec, Group
from tfddpg.envs.adapters.forms import blank_value
from tfddpg.envs.random_play import Turn


class Subject(NamedTuple):
    """The agent that is explained, by its group and its place there."""

    spec: EnvSpec
    group: Group
    place: int

    @classmethod
    def named(cls, spec: EnvSpec, agent: str | None) -> Self:
        """By default the first."""
        if spec.turns:
            raise InputError(
                "explain needs agents that act at every step, but this game is turn-based. "
                "`tfddpg play` shows what its search thinks."
            )
        name = spec.players[0] if agent is None else agent
        for group in spec.groups:
            if name in group.players:
                return cls(spec, group, group.players.index(name))
        raise InputError(f"The agent should be one of {listed(spec.players)}, not {brief(agent)}.")

    @property
    def name(self) -> str:
        """As the environment calls it."""
        return self.group.players[self.place]

    def seeing(self, seen: Arrays, legal: np.ndarray | None) -> Observations:
        """With these [B, ...] leaves. Each agent acts on its own view, so the others' are blank."""
        views, size = {}, len(next(iter(seen.values())))
        for group in self.spec.groups:
            there = np.ones((size, len(group.players)), bool)
            blank = blank_value(group.observation, there.shape)
            views[group.name] = GroupObservation(blank, there, there)
        own = views[self.group.name]
        for name, x in seen.items():
            own.observation[name][:, self.place] = x
        if legal is not None:
            legal = legal[:, None].repeat(len(self.group.players), axis=1)
        return Observations(views | {self.group.name: own._replace(legal=legal)})


class Episode(NamedTuple):
    """Each array is [T, ...]. The observation is from before the step."""

    observation: Arrays
    action: Arrays
    info: Arrays
    reward: np.ndarray
    legal: np.ndarray | None


def _stacked(steps: Any) -> Any:
    if isinstance(steps[0], dict):
        return {name: np.array([step[name] for step in steps]) for name in steps[0]}
    masks = [step for step in steps if step is not None]  # a step without a mask allows all
    return np.array([np.ones_like(masks[0]) if x is None else x for x in steps]) if masks else None


class EpisodeKeeper:
    """Watches an evaluation."""

    draws = False

    def __init__(self, subject: Subject) -> None:
        self._subject = subject
        self._steps = defaultdict[int, list[Episode]](list)

    def begun(self) -> None:
        """Nothing."""

    def stepped(self, turn: Turn, actions: Actions, step: Step) -> None:
        """Keep the step of each episode in which the agent has acted."""
        spec, group, place = self._subject
        view = turn.observations.views[group.name]
        wanted = turn.wanted[:, spec.places[group.name]] & view.acting
        for row in wanted[:, place].nonzero()[0]:
            seen, taken = (
                {n: x[row, place] for n, x in own.items()}
                for own in (view.observation, actions[group.name])
            )
            info = {key: x[row] for key, x in step.extras.items()}
            legal = None if view.legal is None else view.legal[row, place]
            kept = Episode(seen, taken, info, step.reward[group.name][row, place], legal)
            self._steps[int(turn.episodes[row])].append(kept)

    def episodes(self) -> dict[int, Episode]:
        """By their numbers, in order."""
        return {
            number: Episode(*map(_stacked, zip(*self._steps[number], strict=True)))
            for number in sorted(self._steps)
        }
