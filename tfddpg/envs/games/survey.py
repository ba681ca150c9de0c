"""Random games before a run: what kind of game it is, and whether a search can rely on it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from functools import partial
from itertools import count
from typing import NamedTuple

import numpy as np

from tfddpg.core.errors import InputError, RunError, notice
from tfddpg.core.positions import Games, Moved, Position, View
from tfddpg.core.records import Requirements
from tfddpg.core.seeding import episode_seed
from tfddpg.envs.adapters.gym_batch import GymBatch
from tfddpg.envs.adapters.instance import EnvInstance, name_of, spec_of
from tfddpg.envs.adapters.normalising import Statistics
from tfddpg.envs.adapters.stepper import make_stepper
from tfddpg.envs.adapters.watchdog import pulse
from tfddpg.envs.games.boards import board_of
from tfddpg.envs.games.finding import games_in
from tfddpg.envs.games.python_games import GymPosition, PythonGames
from tfddpg.envs.games.symmetries import Symmetry
from tfddpg.envs.random_play import Turn, random_player

#: A survey ends after so many games or moves, and cuts a game that is longer than the last.
GAMES, MOVES, LONGEST = 200, 1500, 500
CHECKED_MOVES = 100
_HOW_TO_COPY = (
    "Keep all of a game's state on the environment itself, draw random numbers from a generator "
    "that it holds, such as self.np_random, or give it a __deepcopy__. muzero needs no copies."
)


class Facts(NamedTuple):
    """What random play has shown."""

    opposed: bool = True  # whatever one player won, the others lost
    common: bool = False  # all were always paid alike, and that was not always 0
    repeats: bool = False  # a player moved twice running
    hides: bool = False  # the same view and move led to different things, without any dice
    scores: bool = True  # some player was paid at all. If not, `opposed` is only a guess
    strays: bool = False  # an observation lay outside the bounds of its space


def _said(moves: Sequence[int]) -> str:
    return f"after the moves {list(moves)}" if moves else "at the start"


def _outcome(position: Position, moved: Moved) -> bytes:
    seen = b"" if moved.ended else position.view().as_bytes()
    return moved.reward.tobytes() + bytes([moved.ended]) + seen


def pays_alike(env: EnvInstance) -> bool:
    """Whether random play of a game, with any spaces, always gave all its players one reward."""
    batch, spec = GymBatch([env], 0, "look"), spec_of(env)
    play, observations, scores = random_player(spec, 0), batch.reset(), False
    for tick in range(MOVES):
        step = batch.step(play(Turn.alone(observations, tick, players=len(spec.players))))
        if np.ptp(rewards := np.concatenate(list(step.reward.values()), axis=1)):
            return False
        observations, scores = step.observations, scores or bool(rewards.any())
    if not scores:
        notice(
            "random play of this game never earned a reward, so its players are taken for a team. "
            "If they are opponents, use alphazero, muzero or selfplay."
        )
    return True


class Survey:
    """Plays one environment, from seeds that no run uses."""

    def __init__(self, env: EnvInstance) -> None:
        self._env = env
        self._name = name_of(env)
        self._stepper = make_stepper([env], Requirements(state=True))
        self._low, self._rng = int(spec_of(env).solo.action.low), np.random.default_rng(0)
        self._games: Callable[[], Games]
        self._out_of_reach: InputError | None = None
        try:
            self._games = games_in([env])
        except InputError as error:  # a game in TensorFlow can still be played through its wrappers
            if not spec_of(env).turns:
                raise
            self._games, self._out_of_reach = partial(PythonGames, [env]), error

    def _begin(self, number: int) -> tuple[Games, Position]:
        """The games after a reset, and one to play on, which in Python is the real one."""
        begun = pulse.during(self._stepper.reset, [0], [episode_seed(0, "look", 0, number)])
        games = self._games()
        real = games.real(0) if isinstance(games, PythonGames) else games.at(0, number)
        assert real
        if isinstance(real, GymPosition):
            size = int(spec_of(self._env).solo.action.high) - self._low + 1
            legal = np.ones(size, bool) if begun.legal is None else begun.legal[0]
            real.seen = View(0, {name: x[0] for name, x in begun.observation.items()}, legal)
        return games, real

    def _any_move(self, view: View) -> int:
        return int(self._rng.choice(view.moves))

    def _copy(self, games: Games, seed: int, moves: list[int]) -> Position:
        try:
            twin = games.at(0, seed)
            assert twin
            return twin.copy()
        except Exception as error:  # copying runs the user's code
            raise InputError(
                f"A search needs copies of the game, but {self._name} cannot be copied "
                f"{_said(moves)}: {error!r}. {_HOW_TO_COPY}"
            ) from error

    def facts(self) -> Facts:
        """What a turn-based game is like. It need not be one that can be copied."""
        if board_of(self._env):
            return Facts()
        returns, repeats, hides, strays, played = [], False, False, False, 0
        met: dict[tuple[bytes, int], bytes] = {}
        for number in range(GAMES):
            (games, real), rewards = self._begin(number), []
            real = (watched := self._watched(games, real)) or real
            view = real.view()
            for _ in range(LONGEST):
                strays = strays or self._is_outside(view)
                moved = real.play(move := self._any_move(view))
                rewards.append(moved.reward)
                if moved.stops:
                    break
                before, view = view, real.view()
                repeats |= view.seat == before.seat
                if watched and not hides and not moved.by_chance:
                    led_to = view.as_bytes()
                    hides = met.setdefault((before.as_bytes(), move), led_to) != led_to
            returns.append(np.cumsum(rewards[::-1], axis=0))
            if (played := played + len(rewards)) >= MOVES:
                break
        later, totals = np.concatenate(returns), np.array([own[-1].sum() for own in returns])
        common = bool(later.any() and np.allclose(later, later[:, :1]))
        opposed = not common and np.allclose(totals, totals[0], atol=1e-4)
        declared = getattr(self._env.unwrapped, "metadata", {})
        hides |= declared.get("hidden_information", False)
        scores = bool(later.any() or declared.get("zero_sum") or self._name.startswith("chess_v"))
        return Facts(bool(opposed), common, repeats, hides, scores, strays)

    def _is_outside(self, view: View) -> bool:
        leaves = spec_of(self._env).solo.observation.leaves
        seen = ((leaves[name], x) for name, x in view.observation.items())
        return any(((x < leaf.low) | (x > leaf.high)).any() for leaf, x in seen)

    def _watched(self, games: Games, real: Position) -> Position | None:
        """The same game, but one that tells when it throws dice. None if that cannot be known."""
        if self._out_of_reach:
            return None
        try:
            watched = games.real(0, watch_dice=True) if isinstance(games, PythonGames) else real
        except Exception:  # finding its dice takes a copy, which runs the user's code
            return None
        if isinstance(watched, GymPosition):
            watched.seen = real.view()
        return watched

    def require_copies(self) -> None:
        """Raise `InputError` unless a copy plays as the game does, and leaves the game alone."""
        if self._out_of_reach:
            raise self._out_of_reach
        played = 0
        for number in count():
            (games, real), moves = self._begin(number), list[int]()
            if not isinstance(games, PythonGames):
                return
            while played < CHECKED_MOVES:
                played, before = played + 1, real.view()
                move = self._any_move(before)
                twins = [self._copy(games, played, moves) for _ in range(2)]
                results, moved = self._played_on(twins, real, move)
                if len(set(results[: 2 if moved[0].by_chance else 3])) > 1 or results[3:]:
                    raise InputError(
                        f"Copies of {self._name} are not independent: {_said(moves)}, the move "
                        f"{move + self._low} does not do the same in the game and in two copies of "
                        f"it. {_HOW_TO_COPY}"
                    )
                moves.append(move + self._low)
                if moved[-1].stops:
                    break
            if played >= CHECKED_MOVES:
                return

    @staticmethod
    def _played_on(
        twins: list[Position], real: Position, move: int
    ) -> tuple[list[bytes], list[Moved]]:
        """What a move does in each, with a fourth result if one game has disturbed another."""
        results, moved, before = [], [], real.view().as_bytes()
        for position in (*twins, real):
            try:
                if real.view().as_bytes() != before:
                    break
                moved.append(position.play(move))
                results.append(_outcome(position, moved[-1]))
            except Exception:  # such as a move that another copy has made illegal
                if not moved:
                    raise
                break
        return results if len(results) == 3 else [b""] * 4, moved

    def require_symmetric(self, symmetries: Sequence[Symmetry]) -> None:
        """Raise `InputError` unless the image of a game is a game with the same rewards."""
        if not symmetries or board_of(self._env):
            return
        if len({self._begin(number)[1].view().as_bytes() for number in range(4)}) > 1:
            notice("this game begins at random, so its symmetries are used without a check.")
            return
        for number, symmetry in enumerate(symmetries):
            for seed in range(8):
                if fault := self._unlike(symmetry, seed):
                    raise InputError(
                        f"Symmetry {number} of {self._name} does not hold: {fault}. Correct its "
                        "function or its moves, or leave it out."
                    )

    def _random_game(self, seed: int) -> list[tuple[View, int, Moved]]:
        """Each view with its move, up to the end or the first throw of dice."""
        games, real = self._begin(seed)
        real, turns = self._watched(games, real) or real, []
        for _ in range(LONGEST):
            view = deepcopy(real.view())  # a game may go on writing to the arrays that it has shown
            turns.append((view, move := self._any_move(view), moved := real.play(move)))
            if moved.stops or moved.by_chance:
                break
        return turns

    def _unlike(self, symmetry: Symmetry, seed: int) -> str | None:
        """The image is played after the game, so that no copy is needed."""
        moves, turns, (_, image) = list[int](), self._random_game(seed), self._begin(seed)
        for view, move, moved in turns:
            images = [int(symmetry.moves[move - self._low]) + self._low for move in moves]
            if symmetry.of(view).as_bytes() != image.view().as_bytes():
                other = f"the position {_said(images)}" if moves else "the start"
                return (
                    f"{_said(moves)}, the image of the board or of its legal moves is not {other}"
                )
            mirrored = image.play(int(symmetry.moves[move]))
            if moved.by_chance:
                break
            if moved.stops != mirrored.stops or not np.allclose(moved.reward, mirrored.reward):
                return (
                    f"{_said(moves)}, the move {move + self._low} ends or pays otherwise than its "
                    f"image does {_said(images)}"
                )
            moves.append(move + self._low)
        return None


@contextmanager
def surveying(env: EnvInstance) -> Iterator[Survey]:
    """A survey that wrappers learn nothing from."""
    with Statistics(env).frozen({}):
        try:
            yield Survey(env)
        except RunError as error:
            raise RunError(f"Stopped before the first step: {error}.") from None
