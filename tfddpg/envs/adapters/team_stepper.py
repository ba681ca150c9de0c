"""Stepping PettingZoo parallel environments in turn, and checking all that they give."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tfddpg.core.errors import RunError, brief, notice
from tfddpg.core.masks import Masks, mask_in
from tfddpg.core.padding import put_leaf
from tfddpg.core.records import CORRECTION_KEY, HELD, IS_SUCCESS, SUCCESS_KEY, Requirements
from tfddpg.core.spaces import Arrays, BadValueError, Space, field_name
from tfddpg.core.spec import Group
from tfddpg.envs.adapters.corrections import reported_correction
from tfddpg.envs.adapters.forms import StepResult, TeamForm
from tfddpg.envs.adapters.ledgers import EVERYONE, Roster, ending
from tfddpg.envs.adapters.ordinary_steps import OrdinarySteps
from tfddpg.envs.adapters.results import (
    read_extra,
    read_outcome,
    read_reward,
    reset_result,
    step_result,
)
from tfddpg.envs.adapters.team import Team

_RESULTS = ("observations", "rewards", "terminations", "truncations", "infos")
_OPTIONS = ("acting", "legal")
_PAID_IN_ABSENCE = (
    "an agent was paid after its last step. From the next episode on, an agent that is terminated "
    "waits for the episode's end with a blank observation, so that it learns from such rewards. "
    "One that is truncated does not wait: its last value stands for what comes later."
)
_PAYS_DEPARTED = "pays_departed"
_ENDED_EARLIER = (
    "the environment's own time limit came before max_episode_steps, which cannot lengthen it. Set "
    "its own, such as env_kwargs.max_cycles."
)


class TeamStepper:
    """`Stepper` for teams. An agent that is absent keeps its place, with a blank observation."""

    def __init__(self, teams: Sequence[Team], needs: Requirements, names: Sequence[str]) -> None:
        self.spec, self.size = teams[0].spec, len(teams)
        self._teams, self._needs, self._names = teams, needs, names
        self._blank = TeamForm(self.spec).blank(needs)
        self._seats = {
            teams[0].agents[player]: (group.as_seen_by(place), place)
            for group in self.spec.groups
            for place, player in enumerate(group.players)
        }
        self._masks = {g.players[place]: Masks(g.action) for g, place in self._seats.values()}
        self._acting: list[list[Any]] = [[] for _ in teams]
        self._lengths, self._said = [0] * len(teams), set[str]()
        self._seen: list[dict[Any, Any]] = [{} for _ in teams]  # what was last acted on
        self._options = [b""] * len(teams)  # who could do what at the last step of a hold
        self._rosters, self._pays_departed = [Roster() for _ in teams], np.zeros(len(teams), bool)
        self.carries = needs.training and not needs.outcomes and not self.spec.turns
        self._extras = [*needs.info_keys, *[SUCCESS_KEY] * needs.success]
        self._held = needs.info_keys if teams[0].repeat > 1 else ()
        self._ordinary = OrdinarySteps(teams[0])
        self._ordinary.apply &= not needs.corrections
        self._whole_actions = {  # of the agents whose action is one array
            agent: (f"{group.name}/", place)
            for agent, (group, place) in self._seats.items()
            if "" in group.action.leaves
        }

    def carried(self, which: Sequence[int]) -> Arrays:
        """Whether each has been seen to pay an agent that had left."""
        return {_PAYS_DEPARTED: self._pays_departed[list(which)]}

    def carry(self, which: Sequence[int], arrays: Arrays) -> None:
        """Return to what `carried` gave."""
        self._pays_departed[list(which)] = arrays[_PAYS_DEPARTED]

    def reset(self, which: Sequence[int], seeds: Sequence[int]) -> StepResult:
        """Begin an episode from each seed."""
        return self._play(which, seeds, None)

    def step(self, which: Sequence[int], actions: Arrays) -> StepResult:
        """Take [N, P, ...] actions, of which those of acting agents are passed on."""
        return self._play(which, None, actions)

    def _play(self, which: Sequence[int], seeds: Any, actions: Arrays | None) -> StepResult:
        count, by_agent = len(which), [len(self._seats)] if self._needs.info_by_agent else []
        outcome = StepResult(
            {name: blank.repeat(count, axis=0) for name, blank in self._blank.items()},
            None,
            np.zeros((count, len(self._seats)), np.float32),
            np.zeros(count, bool),
            np.zeros(count, bool),
            {key: np.full((count, *by_agent), np.nan) for key in self._extras},
            [{}] * count,
        )
        for key in self._held:
            outcome.extras[HELD + key] = np.zeros((count, *by_agent))
        for row, index in enumerate(which):
            try:
                if actions is None:
                    self._lengths[index] = 0
                    self._begin(outcome, row, index, seeds[row])
                    if self._teams[index].repeat > 1:
                        self._options_changed(outcome, row, index)
                elif self._teams[index].repeat > 1:
                    self._hold(outcome, row, index, actions)
                else:
                    self._lengths[index] += 1
                    self._advance(outcome, row, index, actions)
            except BadValueError as error:
                raise RunError(f"{self._names[index]} gave bad data: {error}") from None
        if self._needs.corrections:  # they also stay with the observations, which a resume checks
            each = [outcome.observation[f"{group.name}/correction"] for group in self.spec.groups]
            outcome.extras[CORRECTION_KEY] = np.concatenate(each, axis=1)
        return outcome

    def _begin(self, outcome: StepResult, row: int, index: int, seed: int) -> None:
        seen, *_, infos = reset_result(self._teams[index].env, seed)
        self._acting[index], self._rosters[index] = [], Roster(bool(self._pays_departed[index]))
        self._read(outcome, row, index, (seen, {}, {}, {}, infos), None)
        self._seen[index] = dict(seen)

    def _advance(self, outcome: StepResult, row: int, index: int, actions: Arrays) -> None:
        team, acting, roster = self._teams[index], self._acting[index], self._rosters[index]
        result = step_result(team.env.step({a: self._action(a, actions, row) for a in acting}))
        if (
            self._ordinary.apply
            and len(acting) == len(self._seats)
            and not roster.owed
            and self._lengths[index] != team.limit
            and self._ordinary.read(outcome, row, result, getattr(team.env, "agents", None))
        ):
            self._note_state(outcome, row, team)
            self._note_extras(outcome, row, result[4])
        else:
            self._read(outcome, row, index, result, actions)
        self._seen[index].update(result[0])

    def _hold(self, outcome: StepResult, row: int, index: int, actions: Arrays) -> None:
        """Repeat the actions. That ends early if an agent leaves or joins, or a mask changes."""
        team, total = self._teams[index], np.zeros(len(self._seats))
        sizes = {name: -1.0 for name in outcome.observation if name.endswith("/correction")}
        for left in reversed(range(team.repeat)):
            self._lengths[index] += 1
            self._advance(outcome, row, index, actions)
            total += outcome.reward[row]
            sizes = {
                name: np.maximum(x, outcome.observation[name][row]) for name, x in sizes.items()
            }
            if self._options_changed(outcome, row, index) or not left:
                break
            for name, blank in self._blank.items():
                outcome.observation[name][row] = blank[0]
            for key in self._held:
                outcome.extras[HELD + key][row] += np.nan_to_num(outcome.extras[key][row])
            if team.between_steps:
                team.between_steps()
        outcome.reward[row] = total
        for name, largest in sizes.items():
            outcome.observation[name][row] = largest

    def _options_changed(self, outcome: StepResult, row: int, index: int) -> bool:
        before, seen = self._options[index], outcome.observation
        names = [f"{group.name}/{part}" for group in self.spec.groups for part in _OPTIONS]
        self._options[index] = b"".join(seen[name][row].tobytes() for name in names if name in seen)
        return self._options[index] != before

    def _parts(self, agent: Any, actions: Arrays, row: int) -> Arrays:
        group, place = self._seats[agent]
        return {n: actions[f"{group.name}/{n}"][row, place].copy() for n in group.action.leaves}

    def _action(self, agent: Any, actions: Arrays, row: int) -> Any:
        if whole := self._whole_actions.get(agent):
            return actions[whole[0]][row, whole[1]].copy()
        return self._seats[agent][0].action.join(self._parts(agent, actions, row))

    def _read(
        self, outcome: StepResult, row: int, index: int, result: Any, actions: Arrays | None
    ) -> None:
        """Fill one row of the outcome from the five dicts of a step."""
        for what, value in zip(_RESULTS, result, strict=True):
            if not isinstance(value, Mapping):
                raise BadValueError(f"{what} should be a dict by agent, but is {brief(value)}")
        seen, infos, arrays = result[0], result[4], outcome.observation
        team, acted, roster = self._teams[index], set(self._acting[index]), self._rosters[index]
        rewards, ends, cuts = map(self._by_own_ids, _RESULTS[1:4], result[1:4])
        if rewards.keys() == {EVERYONE}:
            rewards = dict.fromkeys(acted | roster.played, rewards[EVERYONE])
        present, late = self._present(team), self._lengths[index] == team.limit
        acting, cut_off = [], False
        for column, (agent, (group, place)) in enumerate(self._seats.items()):
            at, info = (row, place), infos.get(agent)
            try:
                paid = read_reward(rewards.get(agent, 0.0))
                if agent not in acted or roster.owed:
                    paid = self._credit(index, agent, paid, agent in acted)
                outcome.reward[row, column] = paid
                if agent in acted and actions is not None and self._needs.corrections:
                    size = reported_correction(group.action, self._parts(agent, actions, row), info)
                    arrays[f"{group.name}/correction"][at] = size
                if agent not in acted and agent not in present:
                    roster.ended.discard(agent)
                    continue
                if agent in roster.ended and not _is_back(agent, seen, ends, cuts):
                    continue
                ended, cut = ending(ends, cuts, agent)
                cut = cut or (late and agent in present)
                lingers = (ended or cut) and agent in present
                (roster.ended.add if lingers else roster.ended.discard)(agent)
                if ended or not (cut or agent in present):
                    if roster.keeps_departed and agent in acted:
                        roster.waiting.add(agent)
                    continue
                if agent not in seen and cut:  # its last observation stands in
                    seen = {**seen, agent: self._seen[index].get(agent)}
                if agent not in seen:
                    raise BadValueError("it is in env.agents, but has no observation")
                self._observe(arrays, group, at, seen[agent], info, cut)
            except BadValueError as error:
                raise BadValueError(f"for {agent}, {error}") from None
            cut_off |= cut
            acting += [] if cut else [agent]
        if actions is None and not acting:
            raise BadValueError("env.agents is empty after reset(). Fill it with those who begin")
        self._acting[index] = acting
        roster.played.update(acting)
        roster.waiting.difference_update(acting)
        for group, place in map(self._seats.__getitem__, roster.waiting):
            arrays[f"{group.name}/alive"][row, place] = bool(acting) or cut_off
            arrays[f"{group.name}/acting"][row, place] = bool(acting)
        if not acting:
            outcome.reward[row] += [roster.owed.pop(agent, 0.0) for agent in self._seats]
            (outcome.truncated if cut_off else outcome.terminated)[row] = True
            if cut_off and team.limit and not late:
                self._mention(_ENDED_EARLIER)
        if acting or cut_off:
            self._note_state(outcome, row, team)
        self._note_extras(outcome, row, infos)

    def _note_state(self, outcome: StepResult, row: int, team: Team) -> None:
        if self.spec.state and self._needs.state:
            _put(outcome.observation, "state", self.spec.state, (row,), team.env.state(), "state")

    def _by_own_ids(self, what: str, values: Mapping[Any, Any]) -> Mapping[Any, Any]:
        """An agent `0` may come as "0". A value for nobody gets a notice."""
        if values.keys() <= self._seats.keys():
            return values
        own = {self._teams[0].agents.get(str(key), key): x for key, x in values.items()}
        understood = {EVERYONE} if what != "rewards" or len(own) == 1 else set()
        for key in own.keys() - self._seats.keys() - understood:
            if np.any(own[key]) and what == "rewards" and not own.keys() & self._seats.keys():
                raise BadValueError(
                    f"rewards has a value under {brief(key)}, and none for any agent. Give it to "
                    f"the agents that it is for, or under {EVERYONE!r} to them all"
                )
            if np.any(own[key]):
                self._mention(
                    f"{what} has a value under {brief(key)}, which is not in possible_agents, so "
                    "it is not used. Give it to the agents that it is for."
                )
        return own

    def _credit(self, index: int, agent: Any, paid: float, acted: bool) -> float:
        """An agent's reward for this step. Pay from before it joined comes with its first step."""
        roster = self._rosters[index]
        if (not paid and not acted) or not self.carries:
            return paid
        if acted:
            return paid + roster.owed.pop(agent, 0.0)
        if agent not in roster.played:
            roster.owed[agent] = roster.owed.get(agent, 0.0) + paid
            return 0.0
        if not roster.keeps_departed:
            self._pays_departed[index] = True
            self._mention(_PAID_IN_ABSENCE)
        return paid

    def _note_extras(self, outcome: StepResult, row: int, infos: Mapping[Any, Any]) -> None:
        outcome.infos[row] = {k: dict(x) if isinstance(x, dict) else x for k, x in infos.items()}
        for name in self._extras:
            key, values = IS_SUCCESS if name == SUCCESS_KEY else name, outcome.extras[name]
            numbers = [x for info in infos.values() if not np.isnan(x := read_extra(info, key))]
            if numbers and self._needs.info_by_agent:
                values[row] = [read_extra(infos.get(agent), key) for agent in self._seats]
            else:
                values[row] = np.mean(numbers) if numbers else read_extra(infos, key)
        if self._needs.outcomes:
            for agent, (group, place) in self._seats.items():
                if not np.isnan(result := read_outcome(infos.get(agent))):
                    outcome.observation[f"{group.name}/outcome"][row, place] = result

    def _present(self, team: Team) -> set[Any]:
        agents = getattr(team.env, "agents", None)
        if agents is None:
            raise BadValueError("env.agents should list the agents that are playing, but is unset")
        present = set(agents)
        if unknown := present - self._seats.keys():
            raise BadValueError(
                f"env.agents holds {brief(unknown.pop())}, which is not in possible_agents. List "
                "there every agent that can ever join"
            )
        return present

    def _observe(
        self, arrays: Arrays, group: Group, at: tuple[int, int], seen: Any, info: Any, cut: bool
    ) -> None:
        _put(arrays, f"{group.name}/observation", group.observation, at, seen, "observation")
        arrays[f"{group.name}/alive"][at], arrays[f"{group.name}/acting"][at] = True, not cut
        masks, given = self._masks[group.players[at[1]]], mask_in(seen)
        given = mask_in(info) if given is None else given
        if masks.size and given is not None:
            legal = masks.read(given)
            if not (cut and masks.is_stuck(legal)):  # the last step's mask may well be empty
                masks.require_an_option(legal)
                arrays[f"{group.name}/legal"][at][: masks.size] = legal

    def _mention(self, text: str) -> None:
        if text not in self._said:
            self._said.add(text)
            notice(text)


def _is_back(agent: Any, seen: Any, ends: Any, cuts: Any) -> bool:
    """Whether one that ended, but stayed in env.agents, plays again."""
    said = agent in ends or agent in cuts
    return said and agent in seen and not any(ending(ends, cuts, agent))


def _put(
    arrays: Arrays, prefix: str, space: Space, at: tuple[int, ...], value: Any, what: str
) -> None:
    parts = space.split(value, what)
    for name, leaf in space.leaves.items():
        put_leaf(arrays[f"{prefix}/{name}"], at, leaf.read(parts[name], field_name(what, name)))
