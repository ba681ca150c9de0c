"""The fixed opponents that a name stands for, and who sits where."""

import os
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from tfddpg.algorithms.registry import config_class
from tfddpg.core.errors import InputError, brief
from tfddpg.core.records import Actions
from tfddpg.core.sides import Sides
from tfddpg.core.spec import EnvSpec
from tfddpg.envs.adapters.instance import EnvInstance, name_of, spec_of
from tfddpg.envs.random_play import Player, Turn, random_player
from tfddpg.envs.references import load_callable
from tfddpg.envs.source import inner_of
from tfddpg.envs.tasks.boards.rules import BOARDS, Minimax
from tfddpg.envs.tensor.team import TensorFlowTeam
from tfddpg.run.evaluate import players
from tfddpg.run.trained import from_checkpoint
from tfddpg.storage.checkpoint import Checkpoint
from tfddpg.storage.run_folder import RunFolder

USUAL_DEPTH, DEEPEST = 4, 9
_MEMBER = r"step-\d+|learner-\d+|mixture|average"
_FORMS = (
    f"random, scripted, minimax, minimax:DEPTH with a depth from 1 to {DEEPEST}, a league's member "
    "such as step-0, a run's folder, FOLDER@MEMBER, or file.py:function"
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


class Opponents:
    """One or more, with commas between. Each in turn plays an episode on side 1, then on side 0.

    Attributes:
        players: By name.
    """

    def __init__(self, text: str, context: OpponentContext) -> None:
        self._spec = spec_of(context.env)
        self.sides = Sides(self._spec, context.teams)
        self.sides.require_two("An opponent", name_of(context.env))
        names = [text] if os.path.isdir(text) else [name.strip() for name in text.split(",")]
        if names == ["auto"]:
            names = ["random", "scripted"] if _script(context.env) else ["random"]
        self.players = {name: _player(name, self._spec, context) for name in names}

    def seating(self, episodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The policy's side in these episodes, and the number of its opponent."""
        return episodes % 2, episodes // 2 % len(self.players)

    def join_in(self, actions: Actions, turn: Turn) -> Actions:
        """The actions, with those of the other side replaced."""
        side, whom = self.seating(turn.episodes)
        joined = {group: {n: x.copy() for n, x in own.items()} for group, own in actions.items()}
        for number, player in enumerate(self.players.values()):
            if (whom == number).any():
                wanted = turn.wanted & (whom == number)[:, None] & (side[:, None] != self.sides.of)
                for group, leaves in player(turn._replace(wanted=wanted)).items():
                    rows = wanted[:, self._spec.places[group]]
                    for name, values in leaves.items():
                        joined[group][name][rows] = values[rows]
        return joined


def _script(env: EnvInstance) -> TensorFlowTeam | None:
    inner = inner_of(env)
    if isinstance(inner, TensorFlowTeam) and type(inner).scripted is not TensorFlowTeam.scripted:
        return inner
    return None


def _player(name: str, spec: EnvSpec, context: OpponentContext) -> Player:
    env_name = name_of(context.env)
    if name == "random":
        return random_player(spec, context.seed)
    if name == "scripted":
        if (owner := _script(context.env)) is None:
            raise InputError(
                f"{env_name} has no scripted opponent. Use random, or file.py:function."
            )
        return players.scripted_player(spec.solo, owner.scripted)
    if found := re.fullmatch(r"minimax(?:[:-]?([1-9]))?", name):
        if env_name not in BOARDS:
            raise InputError(
                f"minimax knows the rules of {', '.join(BOARDS)}, but not of {env_name}. Use the "
                "opponent random."
            )
        board = BOARDS[env_name]
        usual = board.cells if board.cells <= DEEPEST else USUAL_DEPTH
        return players.minimax_player(spec, Minimax(board, int(found[1] or usual)), context.seed)
    if context.own and re.fullmatch(_MEMBER, name):
        return _stored(context.own, name, spec, context.models)
    for folder, member in ((name, None), name.rpartition("@")[::2]):
        if folder and os.path.isdir(os.path.expanduser(folder)):
            return _stored(RunFolder(folder).newest(["policy"]), member, spec, context.models)
    if not name.rpartition(":")[2].isidentifier() or ":" not in name:
        raise InputError(f"An opponent should be {_FORMS}, but is {brief(name)}.")
    if not context.typed:
        raise InputError(
            f"This run's opponent ({name}) is your own code, which tfddpg runs only when you name "
            "it. Pass it again: --set eval_opponent=... to train, or --opponent to eval."
        )
    return players.function_player(spec, load_callable(name))


def _stored(
    checkpoint: Checkpoint, member: str | None, spec: EnvSpec, models: Mapping[str, Any]
) -> Player:
    manifest = checkpoint.manifest
    models = {role: model for role, model in models.items() if manifest.config.get(role)}
    if not (theirs := EnvSpec.from_json(manifest.spaces)).accepts(spec):
        raise InputError(f"The opponent in {checkpoint.path} needs {theirs}, but this has {spec}.")
    mode = config_class(manifest.algorithm).stored(manifest.config).eval_mode
    return players.PolicyPlayer(
        lambda: from_checkpoint(checkpoint, models, "auto", policy=member).policy, mode, stream=1
    )
