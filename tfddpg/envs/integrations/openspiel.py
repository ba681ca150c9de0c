"""An OpenSpiel game as a PettingZoo AEC environment."""

import copy
from collections.abc import Iterable
from typing import Any

import gymnasium as gym
import numpy as np
from pettingzoo import AECEnv

from tfddpg.core.errors import InputError, brief, suggestion
from tfddpg.core.masks import MASK_KEY
from tfddpg.envs.references import require_installed

PREFIX = "openspiel/"


def _load(name: str, parameters: dict[str, Any]) -> Any:
    require_installed(PREFIX + name, "pyspiel")
    import pyspiel

    known = {kind.short_name: kind for kind in pyspiel.registered_games()}
    if name not in known:
        raise InputError(f"OpenSpiel has no game {brief(name)}.{suggestion(name, known)}")
    if known[name].dynamics != pyspiel.GameType.Dynamics.SEQUENTIAL:
        raise InputError(
            f"The players of {PREFIX}{name} do not take turns. Choose a game where they do."
        )
    for key in parameters.keys() - (accepted := known[name].parameter_specification).keys():
        raise InputError(
            f"{PREFIX}{name} has no parameter {brief(key)}. It has {', '.join(accepted) or 'none'}."
        )
    try:
        return pyspiel.load_game(name, parameters)
    except (pyspiel.SpielError, TypeError) as error:
        raise InputError(f"Cannot make {PREFIX}{name}: {error}. Correct its env_kwargs.") from None


class OpenSpielGame(AECEnv):  # type: ignore[misc]
    """Dice and deals are drawn inside `step`, from the seed of `reset`.

    An observation is the game's own tensor, flat, and then a one-hot of the player that sees it.
    """

    def __init__(self, name: str, render_mode: str | None = None, **parameters: Any) -> None:
        self.game = game = _load(name, parameters)
        kind, self.render_mode = game.get_type(), render_mode
        hidden = kind.information != type(kind).Information.PERFECT_INFORMATION
        self._recalls = kind.provides_information_state_tensor and (
            hidden or not kind.provides_observation_tensor
        )
        if not (self._recalls or kind.provides_observation_tensor):
            raise InputError(f"{PREFIX}{name} has no observation tensor, so no network can see it.")
        self.metadata = {
            "name": PREFIX + name,
            "render_modes": ["ansi"],
            "hidden_information": hidden,
        }
        self.possible_agents = [f"player_{seat}" for seat in range(game.num_players())]
        size = (
            game.information_state_tensor_size()
            if self._recalls
            else game.observation_tensor_size()
        )
        self._moves = gym.spaces.Discrete(game.num_distinct_actions())
        self._seen = gym.spaces.Box(-np.inf, np.inf, (size + game.num_players(),), np.float32)
        self.np_random = np.random.default_rng()

    def observation_space(self, agent: str) -> gym.Space[Any]:
        return self._seen

    def action_space(self, agent: str) -> gym.Space[Any]:
        return self._moves

    def __deepcopy__(self, memo: dict[int, Any]) -> "OpenSpielGame":
        twin = copy.copy(self)
        for name in (
            "agents",
            "rewards",
            "_cumulative_rewards",
            "terminations",
            "truncations",
            "infos",
        ):
            setattr(twin, name, getattr(self, name).copy())
        twin.position, twin.np_random = self.position.clone(), copy.deepcopy(self.np_random, memo)
        return twin

    def _each(self, values: Iterable[Any]) -> dict[str, Any]:
        return dict(zip(self.possible_agents, values, strict=False))

    def reset(self, seed: int | None = None, options: Any = None) -> None:
        self.np_random = self.np_random if seed is None else np.random.default_rng(seed)
        self.position, self.agents = self.game.new_initial_state(), list(self.possible_agents)
        self._returns = [0.0] * len(self.agents)
        self._cumulative_rewards = self._each(self._returns)
        self.truncations = dict.fromkeys(self.agents, False)
        self._go_on()

    def _go_on(self) -> None:
        """Throw the dice, pay what has been earned, and hand over the turn."""
        position = self.position
        while position.is_chance_node():
            outcomes, chances = zip(*position.chance_outcomes(), strict=True)
            place = np.searchsorted(np.cumsum(chances[:-1]), self.np_random.random(), "right")
            position.apply_action(outcomes[place])
        before, self._returns, over = self._returns, position.returns(), position.is_terminal()
        self.rewards = self._each(
            now - then for now, then in zip(self._returns, before, strict=True)
        )
        self._accumulate_rewards()
        self.terminations = dict.fromkeys(self.agents, over)
        self.agent_selection = self.possible_agents[0 if over else position.current_player()]
        self.infos: dict[str, Any] = {agent: {} for agent in self.agents}
        if not over:
            self.infos[self.agent_selection][MASK_KEY] = np.array(
                position.legal_actions_mask(), np.int8
            )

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

    def observe(self, agent: str) -> np.ndarray:
        seat, position = self.possible_agents.index(agent), self.position
        tensor = position.information_state_tensor if self._recalls else position.observation_tensor
        return np.array(
            [*tensor(seat), *(each == agent for each in self.possible_agents)], np.float32
        )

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

    def close(self) -> None:
        """Nothing is held."""
