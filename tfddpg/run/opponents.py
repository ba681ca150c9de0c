"""Fixed opponents for turn-based games of two."""

import re

import numpy as np

from tfddpg.core.errors import InputError, brief
from tfddpg.core.records import Actions, Scene
from tfddpg.core.seeding import generator
from tfddpg.core.spec import EnvSpec
from tfddpg.envs.board_rules import BOARDS, Minimax

USUAL_DEPTH, DEEPEST = 4, 9


class Opponent:
    """`random`, or `minimax` with an optional depth. Either draws among its equally good moves.

    Minimax plays tic-tac-toe perfectly and Connect Four at depth 4, unless a depth is given.
    """

    def __init__(self, name: str, spec: EnvSpec, env_name: str, seed: int) -> None:
        if not spec.turns or len(spec.players) != 2:
            raise InputError(
                f"An opponent needs a turn-based game of two players, but {env_name} is none. "
                "Leave it out."
            )
        self._group, self._seed, self._minimax = spec.solo, seed, None
        found = re.fullmatch(r"random|minimax(?:[:-]?([1-9]))?", name)
        if found is None:
            raise InputError(
                f"The opponent should be random, minimax or minimax:DEPTH with a depth from 1 to "
                f"{DEEPEST}, but is {brief(name)}."
            )
        if name != "random":
            if env_name not in BOARDS:
                raise InputError(
                    f"minimax knows the rules of {', '.join(BOARDS)}, but not of {env_name}. Use "
                    "the opponent random."
                )
            board = BOARDS[env_name]
            usual = board.cells if board.cells <= DEEPEST else USUAL_DEPTH
            self._minimax = Minimax(board, int(found[1] or usual))

    def take_turns(
        self, actions: Actions, scene: Scene, episodes: np.ndarray, going: np.ndarray, tick: int
    ) -> Actions:
        """The actions, with its own wherever it is to move. It sits second in even episodes."""
        group = self._group
        view, taken = scene.views[group.name], actions[group.name][""].copy()
        for row, episode in enumerate(episodes.tolist()):
            seat = 1 - episode % 2
            if going[row] and view.acting[row, seat]:
                count = int(group.action.high - group.action.low) + 1
                moves = (
                    np.arange(count)
                    if view.legal is None
                    else np.flatnonzero(view.legal[row, seat])
                )
                if self._minimax:
                    moves = np.array(
                        self._minimax.best_moves(view.observation["observation"][row, seat])
                    )
                rng = generator(self._seed, "opponent", episode, tick)
                taken[row] = rng.choice(moves) + group.action.low
        return {group.name: {"": taken}}
