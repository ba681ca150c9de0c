"""Which columns of a CSV log are what: by the user's word, by their names, or by a space."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from tfddpg.core.errors import brief, suggestion
from tfddpg.core.spaces import Space, field_name
from tfddpg.core.spec import EnvSpec
from tfddpg.run.datasets.table import Choice, as_number, begins_as_a_number, is_number, typical
from tfddpg.run.names import column_names

OF_A_SPACE = re.compile(r"(observation|action|next_observation)(?:\.(.+?))?((?:\[\d{1,6}\])*)")
#: By our name, the others that are usual. `done` is an end of either kind.
_USUAL = {
    "observation": "observations obs",
    "next_observation": "next_observations next_obs",
    "action": "actions",
    "reward": "rewards",
    "terminated": "terminal terminals termination terminations is_terminal",
    "truncated": "timeout timeouts truncation truncations",
    "done": "dones is_last",
    "episode": "episodes episode_id",
    "step": "steps timestep",
    "agent": "",
}
_OURS = {other: ours for ours, others in _USUAL.items() for other in others.split()}
_UNIT = re.compile(r"\s*(\[(?!\d+\])[^\[\]]*\]|\([^()]*\))$")
_TIME_NAME = re.compile(r"time|time_?stamp|date_?time|date")
#: A name such as time_s or unix_time. Its column is the time only if it runs one way.
_TIME_WORD = re.compile(r"time|stamp|date|epoch|unix|elapsed|(?<![a-z])(ts|days?|seconds)(?![a-z])")
_DATE = re.compile(r"\d{1,4}([-./ ])\w{1,9}\1\d{2,4}|[A-Za-z]{3,9}\.? \d\d?,? \d{4}")
_CLOCK = re.compile(r"\d:\d\d")
#: These have no unit, so a column of such a name that has one is a sensor.
_COUNTS_AND_FLAGS = "terminated", "truncated", "done", "episode", "step"
_ROW_NUMBER = re.compile(r"|index|#|unnamed: 0")


def _plain(name: str) -> str:
    """Without its unit."""
    return _UNIT.sub("", " ".join(name.split())) or name


def _known(name: str) -> tuple[str, bool] | None:
    """Our name for a column, and whether it was written so. Only a Dict's keys keep their case."""
    found = re.fullmatch(r"([A-Za-z_ ]+?)(?:_?(\d{1,6})|([.\[].*))?", _plain(name))
    if not found:
        return None
    head = found[1].lower().replace(" ", "_")
    ours = _OURS.get(head, head) + (f"[{int(found[2])}]" if found[2] else found[3] or "")
    if ours in _COUNTS_AND_FLAGS and re.search(r"[\[(](?!bool|flag)[^\W\d]", name, re.I):
        return None
    is_known = ours in _USUAL or OF_A_SPACE.fullmatch(ours)
    return (ours, head in _USUAL and not found[2]) if is_known else None


class Layout(NamedTuple):
    """Chooses the columns of a table.

    Attributes:
        given: The setting `dataset_columns`.
        spec: The environment's, if there is one.
        notes: What the user should be told of the choice.
    """

    given: Mapping[str, Any]
    spec: EnvSpec | None
    notes: list[str]

    def marks_the_header(self, name: str) -> bool:
        """Whether a row with this cell is the header."""
        named = [x for each in self.given.values() for x in _names_in(each)]
        known = _known(name)
        is_named = _plain(name).lower() in (_plain(x).lower() for x in named)
        return is_named or bool(known and known[0] not in ("episode", "agent"))

    def __call__(self, header: list[str], sample: list[Sequence[str]]) -> Choice:
        places = {name: _place(name, header) for name in _names_in(self.given.get("ignore", ()))}
        free = dict(enumerate(header))
        time = [_place(name, header) for name in _names_in(self.given.get("time", ()))]
        chosen = self._named(header)
        for place in (*places.values(), *time, *chosen.values()):
            free.pop(place, None)
        chosen |= _by_their_names(free, {_role(name) for name in chosen})
        for what in ("action", "observation"):
            chosen |= self._by_the_space(what, free, chosen)
        time = time or _time_columns(free, sample)
        if (
            "observation" not in map(_role, chosen)
            and not self.spec
            and "action" in map(_role, chosen)
        ):
            chosen |= self._sensors(free, [*map(typical, sample)])
        for what in {"observation", "action"}.difference(map(_role, chosen)):
            space = self._space(what)
            how = f".{next(iter(space.leaves))}=NAME" if space and space.parts else "=NAME,NAME"
            raise ValueError(
                f"none of its columns ({', '.join(filter(None, header))}) is known to be the "
                f'{what}. Name them in their order, as in --set "dataset_columns.{what}{how}"'
            )
        if unused := [x for x in free.values() if x and not x.lower().startswith("info.")]:
            self.notes.append(f"the log's columns {', '.join(unused)} are not used.")
        return Choice(chosen, {"episode", "agent"}, time)

    def _space(self, what: str) -> Space | None:
        return getattr(self.spec.solo, what.removeprefix("next_")) if self.spec else None

    def _named(self, header: list[str]) -> dict[str, int]:
        chosen: dict[str, int] = {}
        for what, given in self.given.items():
            if what in ("time", "ignore"):
                continue
            by_key = given if isinstance(given, Mapping) else {"": given}
            space = self._space(what) if OF_A_SPACE.fullmatch(what) else None
            for key, names in by_key.items():
                ours = _our_names(what, key, len(names), space)
                chosen |= {x: _place(name, header) for x, name in zip(ours, names, strict=True)}
        return chosen

    def _by_the_space(
        self, what: str, free: dict[int, str], chosen: dict[str, int]
    ) -> dict[str, int]:
        """Columns that are named as the keys of a Dict with one value each."""
        space = self._space(what)
        if not space or what in map(_role, chosen):
            return {}
        keys = {key: own[0] for key, own in column_names(what, space).items() if len(own) == 1}
        found: dict[str, int] = {}
        for spelt in (str.strip, str.lower):  # an exact name goes first, as with T beside t
            wanted = {spelt(key): ours for key, ours in keys.items() if ours not in found}
            for place, name in [*free.items()]:
                if ours := wanted.pop(spelt(_plain(name)), ""):
                    found[ours] = _take(free, place)
        return found

    def _sensors(self, free: dict[int, str], cells: list[str]) -> dict[str, int]:
        """Every other column of numbers, as a part of a Dict."""
        places = [
            place
            for place, name in free.items()
            if begins_as_a_number(cells[place])
            and not (_DATE.search(cells[place]) or _CLOCK.search(cells[place]))
            and not _ROW_NUMBER.fullmatch(name.lower())
            and not (_known(name) or name.lower().startswith("info."))
        ]
        names = [_plain(free[place]).removesuffix(" [1]") for place in places]
        for name in [name for name in names if names.count(name) > 1]:
            raise ValueError(f"it has two columns named {name}. Rename one")
        if names:
            self.notes.append(f"the observation is a Dict of the log's {', '.join(sorted(names))}.")
        return {
            f"observation.{name}": _take(free, p) for name, p in zip(names, places, strict=True)
        }


def _take(free: dict[int, str], place: int) -> int:
    del free[place]
    return place


def _role(ours: str) -> str:
    return re.split(r"[.\[]", ours)[0]


def _names_in(given: Any) -> list[str]:
    return [x for own in given.values() for x in own] if isinstance(given, Mapping) else [*given]


def _place(name: str, header: Sequence[str]) -> int:
    """Of the column that the user means: by its whole name, or else without case or unit."""
    for spelt in (str.strip, lambda text: _plain(text).lower()):
        if places := [place for place, own in enumerate(header) if spelt(own) == spelt(name)]:
            if len(places) > 1:
                raise ValueError(f"{brief(name)} could be {len(places)} of its columns. Rename one")
            return places[0]
    raise ValueError(
        f"dataset_columns names {brief(name)}, but its columns are {', '.join(header)}."
        f"{suggestion(name, header)} Correct the name"
    )


def _our_names(what: str, key: str, count: int, space: Space | None) -> list[str]:
    """Those of the columns that the user has named for a role, or for one key of its space."""
    if space is None:
        whole = field_name(what, key)
        is_one = not OF_A_SPACE.fullmatch(what) or (count == 1 and (key or what == "action"))
        ours = [whole] if is_one else [f"{whole}[{place}]" for place in range(count)]
    elif (ours := column_names(what, space).get(key, [])) == []:
        keys = f"dataset_columns.{what}" + (".KEY, for each of its keys" if space.parts else "")
        raise ValueError(f"the {what} is {space}, so name its columns as {keys}")
    if count != len(ours):
        raise ValueError(
            f"dataset_columns.{field_name(what, key)} needs {len(ours)} names, but has {count}"
        )
    return ours


def _by_their_names(free: dict[int, str], taken: set[str]) -> dict[str, int]:
    """Another library's name counts only for a role that no column has under ours."""
    known = {place: found for place, name in free.items() if (found := _known(name))}
    exact = {_role(ours) for ours, is_exact in known.values() if is_exact}
    roles = taken | {_role(ours) for ours, _ in known.values()}
    chosen: dict[str, int] = {}
    for place, (ours, is_exact) in known.items():
        if _role(ours) in (taken if is_exact else taken | exact):
            continue
        if ours == "done" and {"terminated", "truncated"} <= roles:
            continue
        if ours in chosen:
            raise ValueError(f"it has two columns named {ours}. Keep one")
        chosen[ours] = _take(free, place)
    return chosen


def _time_columns(free: dict[int, str], sample: list[Sequence[str]]) -> list[int]:
    """One with a date and a time of day, or one for each, or else one that is named as a time."""
    cells = {place: typical(sample[place]) for place in free}
    dates = [place for place in free if _DATE.search(cells[place])]
    clocks = [place for place in free if _CLOCK.search(cells[place])]
    named = [
        p for p, x in free.items() if _TIME_NAME.fullmatch(_plain(x).lower().replace(" ", "_"))
    ]
    named += [p for p, x in free.items() if _TIME_WORD.search(x.lower()) and _runs_on(sample[p])]
    places = [p for p in dates if p in clocks][:1] or dates[:1] + clocks[:1] or named[:1]
    return [_take(free, place) for place in places]


def _runs_on(cells: Sequence[str]) -> bool:
    """Whether numbers all rise or all fall, most of them by the same amount."""
    if len(cells) < 3 or not all(map(is_number, cells)):
        return False
    rises = np.diff([as_number(cell) for cell in cells])
    usual = np.median(rises)
    return bool((rises * usual > 0).all() and np.isclose(rises, usual, 0.2, 0).mean() > 0.5)
