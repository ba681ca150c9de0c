"""An OpenSpiel game as a PettingZoo environment: a parallel one if its players move at once."""

import copy
import math
import re
from bisect import bisect
from collections.abc import Iterable
from itertools import accumulate
from typing import Any

import gymnasium as gym
import numpy as np
from pettingzoo import AECEnv, ParallelEnv

from tfddpg.core.errors import InputError, brief, suggestion
from tfddpg.core.masks import MASK_KEY
from tfddpg.envs.references import require_installed

PREFIX = "openspiel/"
#: The parameter of the games that draw their own deals.
_SEED = "rng_seed"
#: What a run adds for networks that take the game's tensor as an image.
AS_AN_IMAGE = {"env_kwargs": {"board": True}, "channels": "first"}


def _load(text: str, parameters: dict[str, Any]) -> Any:
    require_installed(PREFIX + text, "pyspiel")
    import pyspiel

    name = text.partition("(")[0].strip()
    known = {kind.short_name: kind for kind in pyspiel.registered_games()}
    if name not in known:
        raise InputError(f"OpenSpiel has no game {brief(name)}.{suggestion(name, known)}")
    if known[name].dynamics == pyspiel.GameType.Dynamics.MEAN_FIELD:
        raise InputError(f"{PREFIX}{name} is a mean-field game. Choose one with single players.")
    try:
        written = pyspiel.game_parameters_from_string(re.sub(r"\s*([(,=)])\s*", r"\1", text))
        parameters = {key: x for key, x in written.items() if key != "name"} | parameters
        for key in parameters.keys() - (accepted := known[name].parameter_specification).keys():
            raise InputError(
                f"{PREFIX}{name} has no parameter {brief(key)}. It has "
                f"{', '.join(accepted) or 'none'}."
            )
        floats = [
            key for key, x in parameters.items() if (type(x), type(accepted[key])) == (int, float)
        ]
        return pyspiel.load_game(name, parameters | {key: float(parameters[key]) for key in floats})
    except (pyspiel.SpielError, TypeError) as error:
        raise InputError(f"Cannot make {PREFIX}{text}: {error}. Correct its parameters.") from None


def make(name: str, render_mode: str | None = None, board: bool = False, **parameters: Any) -> Any:
    """The game of that name, which may have parameters in brackets, as in `go(board_size=5)`."""
    at_once = _load(name, parameters).get_type().dynamics.name == "SIMULTANEOUS"
    kind = SimultaneousGame if at_once else OpenSpielGame
    return kind(name, render_mode, board, **parameters)


class Game:
    """Dice and deals are drawn inside `step`, from the seed of `reset`.

    An observation is the game's own tensor, flat, and then a one-hot of the player that sees it.
    With `board` it is a Dict of the two, in which the tensor keeps its shape, channels first.
    """

    def __init__(
        self, name: str, render_mode: str | None = None, board: bool = False, **parameters: Any
    ) -> None:
        self.game = game = _load(name, parameters)
        self.render_mode = render_mode
        self._name, self._parameters, kind = name, parameters, game.get_type()
        hidden = kind.information.name != "PERFECT_INFORMATION"
        self._recalls = kind.provides_information_state_tensor and (
            hidden or not kind.provides_observation_tensor
        )
        if not (self._recalls or kind.provides_observation_tensor):
            raise InputError(f"{PREFIX}{name} has no observation tensor, so no network can see it.")
        self._deals_itself = kind.chance_mode.name == "SAMPLED_STOCHASTIC"
        if self._deals_itself and _SEED not in kind.parameter_specification:
            raise InputError(
                f"{PREFIX}{name} draws from a generator that no seed reaches, so its runs could "
                "neither repeat nor resume. Choose another game."
            )
        self.metadata = {
            "name": PREFIX + name,
            "render_modes": ["ansi"],
            "hidden_information": hidden,
            "zero_sum": kind.utility.name in ("ZERO_SUM", "CONSTANT_SUM"),
        }
        self.possible_agents = [f"player_{seat}" for seat in range(game.num_players())]
        shape = (
            game.information_state_tensor_shape if self._recalls else game.observation_tensor_shape
        )()
        self._options = game.num_distinct_actions()
        self._moves = gym.spaces.Discrete(self._options)
        self._seats = np.eye(game.num_players(), dtype=np.float32)
        self._seen: Any = _numbers([math.prod(shape) + game.num_players()])
        self._shape = shape if board else None
        if board:
            parts: Any = {"observation": _numbers(shape), "player": _numbers([game.num_players()])}
            self._seen = gym.spaces.Dict(parts)
        self.np_random = np.random.default_rng()

    def observation_space(self, agent: str) -> Any:
        """The same for every player."""
        return self._seen

    def action_space(self, agent: str) -> gym.Space[Any]:
        """The same for every player."""
        return self._moves

    def _each(self, values: Iterable[Any]) -> dict[str, Any]:
        return dict(zip(self.possible_agents, values, strict=False))

    def _begin(self, seed: int | None) -> None:
        self.np_random = self.np_random if seed is None else np.random.default_rng(seed)
        if self._deals_itself:
            deal = {_SEED: int(self.np_random.integers(1, 2**31))}
            self.game = _load(self._name, self._parameters | deal)
        self.position, self.agents = self.game.new_initial_state(), list(self.possible_agents)
        self._returns = [0.0] * len(self.agents)

    def _throw_dice(self) -> dict[str, float]:
        """Go on to the next decision, and give what has been earned since the last."""
        position = self.position
        while position.is_chance_node():
            outcomes, chances = zip(*position.chance_outcomes(), strict=True)
            place = bisect(list(accumulate(chances[:-1])), self.np_random.random())
            position.apply_action(outcomes[place])
        before, self._returns = self._returns, position.returns()
        return self._each(now - then for now, then in zip(self._returns, before, strict=True))

    def observe(self, agent: str) -> Any:
        """What a player sees."""
        return self.seen_by(self.position, self.possible_agents.index(agent))

    def legal_for(self, position: Any, seat: int) -> np.ndarray:
        """A player's mask. One who has nothing to choose has move 0 alone, which does nothing."""
        mask = np.zeros(self._options, np.int8)
        mask[position.legal_actions(seat) or 0] = 1
        return mask

    def seen_by(self, position: Any, seat: int) -> Any:
        """A player's observation of any position."""
        tensor = position.information_state_tensor if self._recalls else position.observation_tensor
        seen, who = np.array(tensor(seat), np.float32), self._seats[seat]
        if self._shape:
            return {"observation": seen.reshape(self._shape), "player": who.copy()}
        return np.concatenate([seen, who])

    def close(self) -> None:
        """Nothing is held."""


def _numbers(shape: list[int]) -> gym.spaces.Box:
    return gym.spaces.Box(-np.inf, np.inf, tuple(shape), np.float32)


class SimultaneousGame(Game, ParallelEnv):  # type: ignore[misc]
    """One whose players move at once, at least in some positions."""

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[Any, Any]:
        self._begin(seed)
        self._throw_dice()
        self._returns = [0.0] * len(self.agents)  # the first step pays what the deal has
        return self._each(map(self.observe, self.agents)), self._infos()

    def _infos(self) -> dict[str, Any]:
        seats = range(len(self.agents))
        return self._each({MASK_KEY: self.legal_for(self.position, seat)} for seat in seats)

    def step(self, actions: dict[str, Any]) -> tuple[Any, ...]:
        position, moves = self.position, [int(actions[agent]) for agent in self.agents]
        if position.is_simultaneous_node():
            position.apply_actions(
                [x if position.legal_actions(n) else -1 for n, x in enumerate(moves)]
            )
        else:
            position.apply_action(moves[position.current_player()])
        rewards, over = self._throw_dice(), position.is_terminal()
        seen, infos = self._each(map(self.observe, self.agents)), self._infos()
        ends, cuts = dict.fromkeys(self.agents, over), dict.fromkeys(self.agents, False)
        self.agents = [] if over else self.agents
        return seen, rewards, ends, cuts, infos

    def render(self) -> str:
        return str(self.position)


class OpenSpielGame(Game, AECEnv):  # type: ignore[misc]
    """One whose players take turns."""

    def __deepcopy__(self, memo: dict[int, Any]) -> "OpenSpielGame":
        twin = copy.copy(self)
        for name, value in vars(self).items():
            if type(value) in (dict, list):
                setattr(twin, name, value.copy())
        twin.position, twin.np_random = self.position.clone(), copy.deepcopy(self.np_random, memo)
        return twin

    def reset(self, seed: int | None = None, options: Any = None) -> None:
        self._begin(seed)
        self._cumulative_rewards = self._each(self._returns)
        self.truncations = dict.fromkeys(self.agents, False)
        self._go_on()

    def at(self, position: Any) -> "OpenSpielGame":
        """A copy in that position."""
        twin = copy.copy(self)
        twin.reset(0)
        twin.position, twin._returns = position.clone(), position.returns()
        twin._go_on()
        return twin

    def _go_on(self) -> None:
        """Throw the dice, pay what has been earned, and hand over the turn."""
        self.rewards = self._throw_dice()
        self._accumulate_rewards()
        position, over = self.position, self.position.is_terminal()
        self.terminations = dict.fromkeys(self.agents, over)
        self.agent_selection = self.possible_agents[0 if over else position.current_player()]
        self.infos: dict[str, Any] = {agent: {} for agent in self.agents}
        if not over:
            mask = np.array(position.legal_actions_mask(), np.int8)
            self.infos[self.agent_selection][MASK_KEY] = mask

    def step(self, action: Any) -> None:
        mover = self.agent_selection
        if self.terminations[mover]:
            self._was_dead_step(action)
            return
        if action not in (legal := self.position.legal_actions()):
            raise ValueError(f"{mover} may play one of {legal}, but not {action}.")
        self.position.apply_action(int(action))
        self._cumulative_rewards[mover] = 0.0
        self._go_on()

    def move_name(self, action: int) -> str:
        """What the game calls a move of the player whose turn it is."""
        return str(self.position.action_to_string(action))

    def render(self, agent: str | None = None) -> str:
        """The position as text. Where information is hidden, it is what one player knows."""
        if not self.metadata["hidden_information"]:
            return str(self.position)
        seat = self.possible_agents.index(agent or self.agent_selection)
        if self.game.get_type().provides_observation_string:
            return str(self.position.observation_string(seat))
        return str(self.position.information_state_string(seat))
