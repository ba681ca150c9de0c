"""Positions of environments written in Python: turn-based games, and a single agent's tasks."""

import copy
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from tfddpg.core.errors import RunError
from tfddpg.core.masks import Masks, mask_in
from tfddpg.core.positions import Moved, Position, View
from tfddpg.core.spaces import BadValueError, field_name
from tfddpg.envs.adapters.instance import EnvInstance, spec_of
from tfddpg.envs.adapters.ledgers import TurnLedger, ending
from tfddpg.envs.adapters.repeat import mask_method
from tfddpg.envs.adapters.results import read_reward
from tfddpg.envs.adapters.team import Team
from tfddpg.envs.games.copying import Copier, Original


class Seats:
    """What all positions of one game have in common: its players, and how to read their views."""

    def __init__(self, env: EnvInstance) -> None:
        self.group = group = spec_of(env).solo
        self.agents = [env.agents[name] for name in group.players] if isinstance(env, Team) else []
        self._masks, self._low = Masks(group.action), int(group.action.low)

    def action(self, move: int) -> int:
        """What the environment calls a move."""
        return move + self._low

    def view(self, seat: int, seen: Any, *other_masks: Any) -> View:
        """A checked copy of an observation, with its own mask or the first other that is given."""
        space = self.group.observation
        try:
            parts = space.split(seen, "observation")
            leaves = {
                name: leaf.read(parts[name], field_name("observation", name))
                for name, leaf in space.leaves.items()
            }
            legal = self._masks.read(
                next((x for x in (mask_in(seen), *other_masks) if x is not None), None)
            )
        except BadValueError as error:
            raise RunError(f"a copy of the environment gave bad data: {error}") from None
        return View(seat, leaves, legal if legal.any() else ~legal)  # empty only as time runs out


class _PythonPosition:
    """Without a `copier` it is the real game, which is played but not copied."""

    def __init__(self, seats: Seats, env: Any, copier: Copier | None) -> None:
        self._seats, self._env, self._copier = seats, env, copier

    def _step(self, action: int) -> tuple[Any, bool, bool]:
        raise NotImplementedError

    def play(self, move: int) -> Moved:
        before = self._copier and self._copier.throws()
        reward, ended, cut = self._step(self._seats.action(move))
        by_chance = bool(before and self._copier and self._copier.throws() != before)
        return Moved(np.array(reward, np.float32), ended, cut and not ended, by_chance)

    def copy(self) -> Self:
        assert self._copier
        twin = copy.copy(self)
        twin._env = self._copier(self._env)
        return twin


class TurnPosition(_PythonPosition):
    """Of a PettingZoo AEC environment. Rewards and endings are read as in training."""

    def view(self) -> View:
        env = self._env
        mover = env.agent_selection
        seat = self._seats.agents.index(mover)
        return self._seats.view(seat, env.observe(mover), mask_in(env.infos.get(mover)))

    def _step(self, action: int | None) -> tuple[Any, bool, bool]:
        env, agents = self._env, self._seats.agents
        ledger, reward = TurnLedger(env, agents, owes=False), np.zeros(len(agents))
        for _ in range(len(agents) + 1):
            mover = env.agent_selection
            env.step(action)
            reward += ledger.paid(mover)
            if not env.agents:
                break
            flags = {
                agent: ending(env.terminations, env.truncations, agent) for agent in env.agents
            }
            ended, cut = flags.get(env.agent_selection, (True, False))
            if ended and not env.terminations.get(env.agent_selection):
                break
            if not ended and (not cut or all(map(any, flags.values()))):
                return reward, False, cut
            action = None  # its game is over, and it may yet be paid for leaving
        return reward, True, False


class GymPosition(_PythonPosition):
    """Of a Gymnasium environment, which shows what it sees only as it is reset or stepped."""

    seen: View | None = None

    def view(self) -> View:
        assert self.seen
        return self.seen

    def _step(self, action: int) -> tuple[Any, bool, bool]:
        seen, reward, ended, cut, info = self._env.step(action)
        if not ended:
            method = mask_method(self._env)
            self.seen = self._seats.view(0, seen, mask_in(info), method and method())
        return [read_reward(reward)], bool(ended), bool(cut)


class PythonGames:
    """The games in these environments, whichever position each is in when it is asked."""

    def __init__(self, envs: Sequence[EnvInstance]) -> None:
        self._seats = Seats(envs[0])
        self._kind = TurnPosition if isinstance(envs[0], Team) else GymPosition
        self._envs = [env.env if isinstance(env, Team) else env for env in envs]
        self._originals = [Original(env) for env in self._envs]
        self._wanted = np.ones(len(envs), bool)

    def at(self, row: int, seed: int) -> Position | None:
        """A copy of one game, with dice of its own."""
        if not self._wanted[row]:
            return None
        return self._kind(self._seats, *self._originals[row].copy(seed))

    def real(self, row: int, *, watch_dice: bool = False) -> Position:
        """The game itself. To tell which moves are by chance, it must be one that can be copied."""
        watcher = Copier({}, self._originals[row].generators()) if watch_dice else None
        return self._kind(self._seats, self._envs[row], watcher)

    def only(self, wanted: np.ndarray) -> "PythonGames":
        """The same, with a move wanted only in these rows."""
        fewer = copy.copy(self)
        fewer._wanted = wanted
        return fewer
