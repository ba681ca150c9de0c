"""A log in the CSV format of `tfddpg eval --trajectories`."""

import re
from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np

from tfddpg.core.dataset import Dataset, LoggedEpisode
from tfddpg.core.errors import InputError, listed, notice
from tfddpg.core.paths import shown
from tfddpg.core.spaces import Arrays, Space
from tfddpg.core.spec import EnvSpec
from tfddpg.run.datasets.checking import RawEpisode, checked
from tfddpg.run.datasets.table import Table, read_table
from tfddpg.run.evaluate.trajectories import MOST_VALUES, column_names

_OF_A_SPACE = re.compile(r"(observation|action)(?:\.(.+?))?((?:\[\d{1,6}\])*)", re.I)
_OTHERS = {"episode", "step", "agent", "reward", "terminated", "truncated"}


def _is_known(name: str) -> bool:
    return name.lower() in _OTHERS or bool(_OF_A_SPACE.fullmatch(name))


class _Log:
    """The table's columns by name. Only the keys of a Dict keep their case."""

    def __init__(self, path: Path, table: Table) -> None:
        self._path, self.lines, self.columns = path, table.lines, dict[str, np.ndarray]()
        for name, column in zip(table.names, table.numbers.T, strict=True):
            head, dot, rest = name.partition(".")
            if (name := head.lower() + dot + rest) in self.columns:
                raise self.refusal(f"has two columns named {name}. Keep one")
            self.columns[name] = column

    def refusal(self, problem: str) -> InputError:
        return InputError(f"The log {shown(self._path)} {problem}.")

    def flag(self, name: str) -> np.ndarray:
        values = self.columns.get(name, np.zeros(len(self.lines)))
        for row in np.flatnonzero((values != 0) & (values != 1))[:1]:
            raise self.refusal(f"has {name}={values[row]:g} in line {self.lines[row]}. Give 0 or 1")
        flags: np.ndarray = values == 1
        return flags

    def leaves(self, what: str, space: Space) -> Arrays:
        """[rows, ...] by leaf. The columns must be exactly those of the space."""
        names = column_names(what, space)
        needed = [name for own in names.values() for name in own]
        present = [name for name in self.columns if name.startswith(what)]
        missing = [name for name in needed if name not in self.columns]
        extra = [name for name in present if name not in set(needed)]
        if missing or extra:
            has = [f"lacks {listed(missing)}"] * bool(missing)
            has += [f"has {listed(extra)}"] * bool(extra)
            raise self.refusal(
                f"{' and '.join(has)}, but the {what} is {space}, with the columns {listed(needed)}"
                + f". Parts of over {MOST_VALUES} values are kept only by `tfddpg record`"
                * any(leaf.size > MOST_VALUES for leaf in space.leaves.values())
            )
        stacked = {n: np.stack([self.columns[x] for x in own], axis=1) for n, own in names.items()}
        return {n: x.reshape(-1, *space.leaves[n].shape) for n, x in stacked.items()}

    def guess_space(self, what: str) -> Space:
        """Boxes without bounds. An action's are its range, and one whole number is a Discrete."""
        found: dict[str, list[tuple[int, ...]]] = {}
        for match in filter(None, map(_OF_A_SPACE.fullmatch, self.columns)):
            if match[1] == what:
                at = tuple(map(int, re.findall(r"\d+", match[3])))
                found.setdefault(match[2] or "", []).append(at)
        shapes = {n: tuple(max(x) + 1 for x in zip(*at, strict=False)) for n, at in found.items()}
        whole = all(np.prod(shapes[n], dtype=float) == len(at) for n, at in found.items())
        if not found or not whole or ("" in found and len(found) > 1):
            raise self.refusal(
                f"needs the columns {what}[0], {what}[1] and so on with none left out, or "
                f"{what}.NAME for named parts"
            )
        leaves = {n: Space.leaf("Box", x, "float32", -np.inf, np.inf) for n, x in shapes.items()}
        space = _joined(leaves)
        if what == "action":
            space = _joined({n: _range_of(x) for n, x in self.leaves(what, space).items()})
        return space

    def episodes(self) -> list[np.ndarray]:
        """The rows of each unbroken stretch of steps, in their order."""
        rows, episode = np.arange(len(self.lines)), self.columns.get("episode")
        step, ended = self.columns.get("step"), self.flag("terminated") | self.flag("truncated")
        if episode is None and step is None and not {"terminated", "truncated"} & {*self.columns}:
            notice(f"the log {shown(self._path)} marks no episodes, so it is taken as one.")
        if episode is not None:
            rows = np.lexsort((rows if step is None else step, episode))
        same = np.ones(len(rows) - 1, bool) if episode is None else np.diff(episode[rows]) == 0
        rises = np.ones(len(rows) - 1) if step is None else np.diff(step[rows])
        for at in np.flatnonzero(same & (rises == 0) & (episode is not None))[:1]:
            twice = " and ".join(map(str, self.lines[rows[at : at + 2]]))
            raise self.refusal(f"has the same episode and step in lines {twice}. Keep one")
        goes_on = same & ~ended[rows[:-1]]
        if episode is None and step is not None:
            misplaced = (rises == 0) | ((rises < 0) & (step[1:] > step.min()))
            for at in np.flatnonzero(goes_on & misplaced)[:1]:
                raise self.refusal(
                    f"has step {step[at + 1]:g} after step {step[at]:g} in line "
                    f"{self.lines[at + 1]}. Put the rows in order of time, or add a column episode"
                )
        if gaps := np.count_nonzero(goes_on & (rises > 1)):
            notice(f"the log's step skips a number {gaps:,} times. Each gap ends an episode.")
        cuts = [0, *np.flatnonzero(~goes_on | (rises != 1)) + 1, len(rows)]
        return [rows[start:stop] for start, stop in pairwise(cuts)]


def _joined(leaves: dict[str, Space]) -> Space:
    return leaves.get("") or Space("Dict", parts=dict(sorted(leaves.items())))


def _range_of(values: np.ndarray) -> Space:
    values = np.nan_to_num(values, posinf=0, neginf=0)  # the check of each step names those
    low, high = values.min(axis=0), values.max(axis=0)
    if values.ndim == 1 and not (values % 1).any():
        return Space.leaf("Discrete", (), "int64", min(low, 0), high)
    return Space.leaf("Box", values.shape[1:], "float32", low, high)


def read_csv(path: Path, spec: EnvSpec | None, needs_rewards: bool) -> Dataset:
    """A row has the observation before its step, so the next row holds the one after it.

    The last row of an episode that is not `terminated` therefore only ends the step before.
    """
    table = read_table(path, _is_known, {"episode", "agent"})
    log = _Log(path, table)
    if not len(table.lines):
        raise log.refusal("has a header, and no rows")
    if log.columns.get("agent", np.zeros(1)).any():
        raise log.refusal("has rows of several agents, but a log is one agent's. Keep one's rows")
    if needs_rewards and "reward" not in log.columns:
        raise log.refusal("has no column named reward. Add one, or use bc, which needs none")
    if others := [name for name in table.others if not name.lower().startswith("info.")]:
        notice(f"the log's columns {listed(others)} are not used.")
    if spec is None:
        spec = EnvSpec.single(log.guess_space("observation"), log.guess_space("action"))
        notice(
            f"a CSV file holds no spaces, so the actions are taken to be {spec.solo.action}, by "
            "their range. With --env, the run gets that environment's spaces, and can be evaluated."
        )
    seen, taken = (log.leaves(what, getattr(spec.solo, what)) for what in ("observation", "action"))
    reward, terminated = log.columns.get("reward", 0 * table.lines), log.flag("terminated")
    stretches = log.episodes()

    def place(rows: np.ndarray, step: int) -> str:
        return f"line {table.lines[rows[step]]}"

    def episodes() -> Iterator[RawEpisode]:
        for rows in stretches:
            ends = bool(terminated[rows[-1]])
            rows = np.append(rows, rows[-1]) if ends else rows
            observation = {name: x[rows] for name, x in seen.items()}
            action = {name: x[rows[:-1]] for name, x in taken.items()}
            episode = LoggedEpisode(observation, action, reward[rows[:-1]], ends)
            yield RawEpisode(episode, partial(place, rows))

    return checked(shown(path), spec, episodes)
