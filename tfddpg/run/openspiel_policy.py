"""A trained policy as OpenSpiel knows one, and its exploitability by OpenSpiel's own code."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pyspiel
from open_spiel.python import policy as openspiel_policy

from tfddpg.core.interfaces import Policy
from tfddpg.core.spaces import Arrays
from tfddpg.envs.integrations.openspiel import Game, OpenSpielGame
from tfddpg.envs.integrations.openspiel_tree import (
    Decision,
    Decisions,
    in_turns,
    information_states,
)
from tfddpg.league.policy import LeaguePolicy
from tfddpg.league.pool import AVERAGE, MIXTURE
from tfddpg.run.predictor import Predictor

#: The batch in which a whole game's decisions are made. Each further size would be compiled anew.
_BATCH = 512
#: The weight of a member in a position that its own moves never reach.
_NEVER = 1e-100


def _stacked(rows: Sequence[Any]) -> Any:
    if isinstance(rows[0], dict):
        return {name: np.stack([row[name] for row in rows]) for name in rows[0]}
    return np.stack(rows)


def _decide(
    player: Predictor, mode: str, batch: Sequence[Decision], state: Arrays | None
) -> tuple[np.ndarray, Arrays | None]:
    """The [B, moves] chances of one seat's decisions, and the `state` that follows them."""
    agent = player.policy.spec.players[batch[0].seat]
    seen = {agent: _stacked([each.observation for each in batch])}
    masks = {agent: np.stack([each.legal for each in batch])}
    if mode == "greedy" or player.policy.has_memory:
        moves, after = player.predict(seen, state, deterministic=True, action_masks=masks)
    if mode == "greedy":
        return np.eye(len(batch[0].legal))[moves[agent]], after
    chances = player.action_probabilities(seen, state, action_masks=masks)[agent]
    return chances, after if player.policy.has_memory else None


def chances_and_reach(
    player: Predictor, mode: str, decisions: Sequence[Decision], size: int
) -> tuple[np.ndarray, np.ndarray]:
    """The [N, moves] chances of each decision, and [N] how likely its own moves lead there."""
    chances, reach = np.zeros((len(decisions), len(decisions[0].legal))), np.ones(len(decisions))
    depths, waves, states = list[int](), dict[tuple[int, int], list[int]](), dict[int, Arrays]()
    for number, each in enumerate(decisions):
        depths.append(depths[each.before] + 1 if each.before >= 0 else 0)
        waves.setdefault((depths[-1], each.seat), []).append(number)
    for _, wave in sorted(waves.items()):
        for start in range(0, len(wave), size):
            numbers = np.resize(wave[start : start + size], size).tolist()
            batch = [decisions[number] for number in numbers]
            state = (
                _stacked([states[x.before] for x in batch]) if batch[0].before in states else None
            )
            chances[numbers], after = _decide(player, mode, batch, state)
            for row, number in enumerate(numbers if after else ()):
                states[number] = {name: x[row] for name, x in (after or {}).items()}
            if batch[0].before >= 0:
                before, moves = [x.before for x in batch], [x.move for x in batch]
                reach[numbers] = reach[before] * chances[before, moves]
    return chances, reach


class Strategies:
    """Those of some of a league's policies by name, or that of any other policy.

    A mixture plays each game by one member. It thus acts as its members do, each weighed by how
    likely it is to have made the player's moves so far (Kuhn 1953).
    """

    def __init__(self, policy: Policy, mode: str, names: Sequence[str]) -> None:
        self.player, self._mode = Predictor(lambda: policy, mode), mode
        self._league = league = policy if isinstance(policy, LeaguePolicy) else None
        if league:  # [names, seats, slots]
            sides = league.lineup.sides.of
            self._shares = np.array([league.pool.weights(name)[sides] for name in names])

    def at(self, decisions: Sequence[Decision], size: int) -> np.ndarray:
        """[names, N, moves] in proportion to the chances. A league is left with some member."""
        if not self._league:
            return chances_and_reach(self.player, self._mode, decisions, size)[0][None]
        shares, parts = self._shares[:, [each.seat for each in decisions]], []
        for member, slot in self._league.pool.members.items():
            if shares[..., slot].any():
                self._league.choose(member)
                chances, reach = chances_and_reach(self.player, self._mode, decisions, size)
                parts.append((shares[..., slot] * (reach + _NEVER))[..., None] * chances)
        return np.asarray(np.sum(parts, axis=0))


def _by_move(chances: np.ndarray, legal: Sequence[int]) -> dict[int, float]:
    return dict(zip(legal, (chances[legal] / chances[legal].sum()).tolist(), strict=True))


class OpenSpielPolicy(openspiel_policy.Policy):  # type: ignore[misc]
    """It plays as evaluations do, in the game and in the form of it that is played in turns."""

    def __init__(self, env: Game, policy: Policy, mode: str) -> None:
        super().__init__(env.game, list(range(env.game.num_players())))
        self._env, self._searches = env, hasattr(policy, "act_on")
        self._strategy = Strategies(policy, mode, [getattr(policy, "chosen", "")])

    def action_probabilities(self, state: Any, player_id: int | None = None) -> dict[int, float]:
        """The chance of each legal move, by default of the player whose turn it is."""
        env, seat = self._env, state.current_player() if player_id is None else player_id
        if not (legal := state.legal_actions(seat)):
            return {}
        if self._searches and isinstance(env, OpenSpielGame):
            seen, mask = env.seen_by(state, seat), env.legal_for(state, seat)
            move, _ = self._strategy.player.predict(seen, action_masks=mask, game=env.at(state))
            return {each: float(each == move) for each in legal}
        decisions = Decisions(env)
        number = decisions.number_of(state, seat)
        return _by_move(self._strategy.at(decisions.all, 1)[0, number], legal)


class ExactResponses:
    """For a game in which `why_not_solvable` finds nothing."""

    def __init__(self, env: Game) -> None:
        self._game, self._decisions = in_turns(env.game), Decisions(env)

    @cached_property
    def _states(self) -> dict[str, tuple[int, list[int]]]:
        """The number of the decision in each information state, and its legal moves."""
        return {
            name: (self._decisions.number_of(at, at.current_player()), at.legal_actions())
            for name, at in information_states(self._game)
        }

    def exploitabilities(self, policy: Policy, mode: str) -> dict[str, float]:
        """Half of NashConv, for the policy that plays, and of a league for both mixtures too."""
        names, states, found = ["policy"], self._states.items(), {}
        if isinstance(policy, LeaguePolicy):
            names = list(dict.fromkeys([policy.chosen, MIXTURE, AVERAGE]))
        tables = Strategies(policy, mode, names).at(self._decisions.all, _BATCH)
        if isinstance(policy, LeaguePolicy):
            policy.choose(names[0])
        for name, table in zip(names, tables, strict=True):
            rows = {key: list(_by_move(table[n], legal).items()) for key, (n, legal) in states}
            found[name] = pyspiel.nash_conv(self._game, rows) / 2
        return found
