"""An export as a player. It runs in its format's own runtime, by what its JSON file says."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, Field, NonNegativeInt

from tfddpg.core.errors import InputError
from tfddpg.core.masks import MASK_KEY, option_counts
from tfddpg.core.padding import without_padding
from tfddpg.core.paths import shown
from tfddpg.core.spaces import Arrays
from tfddpg.core.spec import EnvSpec, Group
from tfddpg.envs.random_play import Player, Turn
from tfddpg.run.evaluate.players import one_by_one
from tfddpg.run.export.names import FORMATS, START, identifiers


class _Tensor(BaseModel, strict=True):
    shape: list[NonNegativeInt | None]
    dtype: Annotated[str, Field(pattern=r"^(bool|u?int(8|16|32|64)|float(16|32|64))$")]


class _Facts(BaseModel, strict=True):
    """What playing reads of an export's JSON, apart from the settings of its task."""

    format: str
    tfddpg: str
    action_repeat: int
    inputs: dict[str, _Tensor]
    outputs: dict[str, _Tensor]
    agents: list[str] = []
    wrapper_statistics: dict[str, Any] = {}


def exports_at(path: Path) -> dict[Path, dict[str, Any]]:
    """The JSON of the export at a path, or of each in a team's folder. Empty if there is none."""
    beside, found = Path(f"{path}.json"), {}
    for file in [beside] if beside.is_file() else sorted(path.glob("*.json")):
        if file.with_suffix("").exists():
            with suppress(ValueError):
                facts = json.loads(file.read_bytes())
                if _Facts.model_validate(facts).format in FORMATS:
                    found[file.with_suffix("")] = facts
    if not found and path.is_file() and path.suffix in (".onnx", ".tflite"):
        raise InputError(
            f"To play {shown(path)}, the file {beside.name} that was written with it must lie "
            "beside it, unchanged. Bring that back, or export the run again."
        )
    return found


class _Export:
    """One file, which plays one agent's episodes side by side. It keeps their `states` by row."""

    def __init__(self, path: Path, facts: dict[str, Any], own: Group) -> None:
        from tfddpg.run.export.formats import runtime_of

        self._inputs, self._own = facts["inputs"], own
        self._seen = identifiers("observation", own.observation.leaves)
        self._taken = identifiers("action", own.action.leaves)
        spaces = ("inputs", self._seen, own.observation), ("outputs", self._taken, own.action)
        for side, names, space in spaces:
            for key, leaf in space.leaves.items():
                if facts[side].get(names[key], {}).get("shape", [0, 0])[1:] != list(leaf.shape):
                    raise InputError(
                        f"The {side} of {shown(path)} hold no {names[key]} of shape {leaf.shape}, "
                        "which this environment has. Name the one that it was trained on."
                    )
        self._run, self.states = runtime_of(facts["format"], path), dict[int, Arrays]()

    def __call__(self, row: int, seen: Arrays, legal: np.ndarray | None) -> Any:
        state = self.states.get(row)
        given = {self._seen[key]: x for key, x in seen.items()} | (state or {})
        given[START] = np.array(state is None)
        options = sum(option_counts(self._own.action))
        given[MASK_KEY] = np.ones(options, bool) if legal is None else legal[:options]
        got = self._run(
            {
                name: np.full(x["shape"], given.get(name, 0), x["dtype"])
                for name, x in self._inputs.items()
            }
        )
        self.states[row] = {n: got[f"next_{n}"][0] for n in self._inputs if f"next_{n}" in got}
        return self._own.action.join({key: got[name][0] for key, name in self._taken.items()})


def export_player(exports: dict[Path, dict[str, Any]], spec: EnvSpec) -> Player:
    """Each agent plays by the file that lists it."""
    files = {}
    for group in spec.groups:
        for place, agent in enumerate(group.players):
            own = [path for path, x in exports.items() if agent in x.get("agents", spec.players)]
            if not own:
                raise InputError(f"None of these exports plays {agent}. Give the whole folder.")
            files[agent] = _Export(own[0], exports[own[0]], group.as_seen_by(place))

    def choose(turn: Turn, row: int, group: Group, place: int) -> Any:
        view, agent = turn.observations.views[group.name], group.players[place]
        seen = without_padding(
            {n: x[row, place] for n, x in view.observation.items()}, group, place
        )
        return files[agent](row, seen, None if view.legal is None else view.legal[row, place])

    each = one_by_one(spec, choose, "the export")

    def play(turn: Turn) -> Any:
        for file in () if turn.tick else files.values():
            file.states.clear()
        return each(turn)

    return play
