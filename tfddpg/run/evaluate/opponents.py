"""The fixed opponents that a name stands for, and who sits where."""

import os
import re
from collections.abc import Mapping, Sequence
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from tfddpg.algorithms.registry import config_class
from tfddpg.core.errors import InputError, brief, notice, require_whole
from tfddpg.core.masks import option_counts
from tfddpg.core.padding import padded
from tfddpg.core.records import Actions
from tfddpg.core.seeding import derive
from tfddpg.core.sides import Sides
from tfddpg.core.spec import EnvSpec
from tfddpg.envs.adapters.instance import EnvInstance, name_of, spec_of
from tfddpg.envs.games.boards import board_of
from tfddpg.envs.games.lookahead import minimax_moves, tree_search_move
from tfddpg.envs.games.survey import surveying
from tfddpg.envs.random_play import Player, Turn, random_player
from tfddpg.envs.references import load_callable
from tfddpg.envs.source import inner_of
from tfddpg.envs.tasks.boards.rules import Minimax
from tfddpg.envs.tensor.team import TensorFlowTeam
from tfddpg.run.evaluate import players
from tfddpg.run.evaluate.partners import seated
from tfddpg.run.trained import from_checkpoint
from tfddpg.storage.checkpoint import Checkpoint
from tfddpg.storage.run_folder import RunFolder

USUAL_DEPTH, DEEPEST, USUAL_SIMULATIONS, LONGEST_OPENING = 4, 9, 100, 1000
_MEMBER = r"step-\d+|learner-\d+|mixture|average"
_FORMS = (
    f"random, scripted, minimax, minimax:DEPTH with a depth from 1 to {DEEPEST}, mcts, "
    "mcts:SIMULATIONS, a league's member such as step-0, a run's folder, FOLDER@best, FOLDER@STEP, "
    "FOLDER@MEMBER, or file.py:function"
)


class OpponentContext(NamedTuple):
    """What the name of an opponent is read against."""

    env: EnvInstance
    teams: Mapping[str, str]
    seed: int
    #: Whether the user has given the name just now. If it was stored, it may not name code.
    typed: bool = True
    #: The checkpoint whose members can be named alone.
    own: Checkpoint | None = None
    #: The user's own, for an opponent that has such a model too.
    models: Mapping[str, Any] = {}
    #: As for `PolicyPlayer`.
    stream: int = 1


def enough_openings(spec: EnvSpec, games: int) -> int:
    """So many random moves that a turn-based game has twice as many openings as these games use."""
    if not spec.turns:
        return 0
    options = max(2, *option_counts(spec.groups[0].action))
    return next(moves for moves in count(1) if options**moves >= games)


class Opponents:
    """One or more. Each in turn plays one episode with the policy on each side, from the first.

    Args:
        given: Their names with commas between, or the players themselves.
        openings: The random moves with which a turn-based game begins. They are the same whichever
            side the policy has. None makes some only where the games would else be all alike.

    Attributes:
        players: By name.
    """

    def __init__(
        self,
        given: str | Mapping[str, Player],
        context: OpponentContext,
        openings: int | None = None,
    ) -> None:
        self._spec, name = spec_of(context.env), name_of(context.env)
        self.sides = Sides(self._spec, context.teams)
        if len(self.sides.names) < 2 or not self._spec.turns:
            self.sides.require_two("An opponent", name)
        if openings is not None:
            require_whole("openings", openings, 0, LONGEST_OPENING)
        if openings and not self._spec.turns:
            raise InputError(
                f"Openings are for turn-based games, and {name} is none. Leave them out."
            )
        if isinstance(given, str):
            names = [given] if run_and_member(given) else [x.strip() for x in given.split(",")]
            if names == ["auto"]:
                names = ["random", "scripted"] if _script(context.env) else ["random"]
            given = {name: named_player(name, context) for name in names}
        self.players, self.openings = given, openings
        self._opener = random_player(self._spec, derive(context.seed, "openings"))

    def settle_openings(self, policy: Player, episodes: int) -> None:
        """Work `openings` out, if it is None. A policy that draws no moves would repeat itself."""

        def repeats(player: Player) -> bool:
            return isinstance(player, players.PolicyPlayer) and player.mode == "greedy"

        if self.openings is None:
            alike = repeats(policy) and any(map(repeats, self.players.values()))
            self.openings = enough_openings(self._spec, episodes) if alike else 0

    def seating(self, episodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The policy's side in these episodes, and the number of its opponent."""
        rounds, side = np.divmod(episodes, len(self.sides.names))
        return side, rounds % len(self.players)

    def play_with(self, policy: Player, turn: Turn) -> Actions:
        """The policy's actions on its side, and its opponent's on any other."""
        side, whom = self.seating(turn.episodes)
        opening = turn.tick < (self.openings or 0)
        wanted, ours = turn.wanted & (not opening), side[:, None] == self.sides.of
        actions = policy(turn._replace(wanted=wanted & ours))
        for number, player in enumerate(self.players.values()):
            if (whom == number).any():
                theirs = wanted & (whom == number)[:, None] & ~ours
                actions = seated(self._spec, actions, player(turn._replace(wanted=theirs)), theirs)
        if (
            idle := ~wanted & self._spec.turns
        ).any():  # a game that is over still needs legal moves
            rounds = turn.episodes // len(self.sides.names)
            actions = seated(
                self._spec, actions, self._opener(turn._replace(episodes=rounds)), idle
            )
        return actions


def _script(env: EnvInstance) -> TensorFlowTeam | None:
    inner = inner_of(env)
    if isinstance(inner, TensorFlowTeam) and type(inner).scripted is not TensorFlowTeam.scripted:
        return inner
    return None


def run_and_member(name: str) -> tuple[str, str | None] | None:
    """A run's folder and what follows its @, if the name is one."""
    for folder, member in ((name, None), name.rpartition("@")[::2]):
        if folder and os.path.isdir(os.path.expanduser(folder)):
            return folder, member
    return None


def _require_rules(name: str, context: OpponentContext) -> None:
    spec, env_name = spec_of(context.env), name_of(context.env)
    if not spec.turns or len(spec.groups) > 1 or spec.solo.action.kind != "Discrete":
        raise InputError(
            f"{name} needs players who take turns, with the same Discrete moves, but {env_name} "
            f"has {spec}. Use the opponent random."
        )
    with surveying(context.env) as survey:
        survey.require_copies()
        if survey.facts().hides:
            notice(f"{name} sees all of {env_name}, even what is hidden from a player.")


def distinct_names(players: Sequence[str | os.PathLike[str]]) -> list[str]:
    """The players that a user has listed, in order and each once."""
    given = [players] if isinstance(players, str | os.PathLike) else players
    return list(dict.fromkeys(os.fspath(player) for player in given))


def runs_among(names: Sequence[str]) -> list[str]:
    """The run of each name that stands for one."""
    return [found[0] for found in map(run_and_member, names) if found]


def named_player(name: str, context: OpponentContext) -> Player:
    """The player that a name stands for."""
    spec, env_name = spec_of(context.env), name_of(context.env)
    if name == "random":
        return random_player(spec, context.seed)
    if name == "scripted":
        if (owner := _script(context.env)) is None:
            raise InputError(
                f"{env_name} has no scripted opponent or partner. Use random, or file.py:function."
            )
        return players.scripted_player(spec.solo, owner.scripted)
    if found := re.fullmatch(r"minimax(?:[:-]?([1-9]))?", name):
        if board := board_of(context.env):
            usual = board.cells if board.cells <= DEEPEST else USUAL_DEPTH
            return players.minimax_player(
                spec, Minimax(board, int(found[1] or usual)), context.seed
            )
        _require_rules(name, context)
        depth = int(found[1] or USUAL_DEPTH)
        return players.looking_ahead(
            spec, lambda at, _: minimax_moves(at, depth), context.seed, name
        )
    if found := re.fullmatch(r"mcts(?:[:-]?([1-9][0-9]{0,4}))?", name):
        _require_rules(name, context)
        budget = int(found[1] or USUAL_SIMULATIONS)
        return players.looking_ahead(
            spec, lambda at, rng: [tree_search_move(at, budget, rng)], context.seed, name
        )
    if context.own and re.fullmatch(_MEMBER, name):
        return _stored(context.own, name, context)
    if place := run_and_member(name):
        run, member = RunFolder(place[0]), place[1]
        if member and re.fullmatch("best|last|[0-9]+", member):
            return _stored(run.read(member, ["policy"]), None, context)
        return _stored(run.newest(["policy"]), member, context)
    if not name.rpartition(":")[2].isidentifier() or ":" not in name:
        raise InputError(f"An opponent or partner should be {_FORMS}, but is {brief(name)}.")
    if not context.typed:
        raise InputError(
            f"This run's opponent ({name}) is your own code, which tfddpg runs only when you name "
            "it. Pass it again: --set eval_opponent=... to train, or --opponent to eval."
        )
    return players.function_player(spec, load_callable(name))


def _stored(checkpoint: Checkpoint, member: str | None, context: OpponentContext) -> Player:
    manifest, spec = checkpoint.manifest, spec_of(context.env)
    models = {role: model for role, model in context.models.items() if manifest.config.get(role)}
    if not (theirs := EnvSpec.from_json(manifest.spaces)).accepts(spec):
        if padded(theirs).accepts(padded(spec)):
            raise InputError(
                f"Runs that play together need the same pad_spaces, but {checkpoint.path} has it "
                f"{'on' if theirs.is_padded else 'off'}. Train them with the same value."
            )
        raise InputError(f"The opponent in {checkpoint.path} needs {theirs}, but this has {spec}.")
    mode = config_class(manifest.algorithm).layered(manifest.config).eval_mode
    return players.PolicyPlayer(
        lambda: from_checkpoint(checkpoint, models, "auto", policy=member).policy,
        mode,
        context.stream,
    )
