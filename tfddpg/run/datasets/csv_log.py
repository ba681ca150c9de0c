"""A log in a CSV file, as a plant exports it or as `tfddpg eval --trajectories` writes it."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from tfddpg.core.config import AlgorithmConfig
from tfddpg.core.dataset import Dataset, LoggedEpisode
from tfddpg.core.errors import InputError, listed, notice
from tfddpg.core.paths import shown
from tfddpg.core.spaces import Arrays, Space
from tfddpg.core.spec import EnvSpec
from tfddpg.run.datasets.checking import RawEpisode, checked
from tfddpg.run.datasets.columns import OF_A_SPACE, Layout
from tfddpg.run.datasets.table import Table, read_table
from tfddpg.run.names import MOST_VALUES, column_names

#: Rows whose times lie further apart than this many usual periods do not follow each other.
_GAP = 1.5


class _Log:
    """The table's columns, under our names."""

    def __init__(self, path: Path, table: Table) -> None:
        self._path, self._time_name, self._names = path, table.time_name, table.names
        self.lines, self.columns = table.lines, table.columns
        done, truncated = self.flag("done"), self.flag("truncated")
        self.terminated = (
            self.flag("terminated") if "terminated" in self.columns else done & ~truncated
        )
        self.ended = self.terminated | truncated | done

    def refusal(self, problem: str) -> InputError:
        return InputError(f"The log {shown(self._path)} {problem}.")

    def flag(self, name: str) -> np.ndarray:
        values = self.columns.get(name, np.zeros(len(self.lines)))
        for row in np.flatnonzero((values != 0) & (values != 1))[:1]:
            raise self.refusal(
                f"has {self._names[name]}={values[row]:g} in line {self.lines[row]}. Give 0 or 1, "
                f"or rename the column if it does not mean {name}"
            )
        flags: np.ndarray = values == 1
        return flags

    def leaves(self, what: str, space: Space) -> Arrays:
        """[rows, ...] by leaf. The columns must be exactly those of the space."""
        names = column_names(what, space)
        for own in names.values():  # a single value needs no index, and may have one
            other = own[0].removesuffix("[0]") if own[0].endswith("[0]") else f"{own[0]}[0]"
            if len(own) == 1 and own[0] not in self.columns and other in self.columns:
                own[0] = other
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

    def guess_space(self, what: str, choices: bool = False) -> Space:
        """Boxes without bounds. An action's are its range, and a whole number may be a choice."""
        found: dict[str, list[tuple[int, ...]]] = {}
        for match in filter(None, map(OF_A_SPACE.fullmatch, self.columns)):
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
            space = _joined({n: _range_of(x, choices) for n, x in self.leaves(what, space).items()})
        return space

    def episodes(self) -> list[np.ndarray]:
        """The rows of each unbroken stretch of steps, in their order."""
        columns = self.columns
        if not {"episode", "step", "time", "terminated", "truncated", "done"} & columns.keys():
            notice(
                f"the log {shown(self._path)} marks no episodes, so it is taken as one, with its "
                "oldest row first. If it has times, name their column as dataset_columns.time."
            )
        is_timed = "time" in columns and "step" not in columns
        rows, follows = self._by_time() if is_timed else self._by_step()
        if "time" in columns and not is_timed:
            follows &= self._is_next_in_time(rows)
        goes_on = self._in_one_episode(rows) & ~self.ended[rows[:-1]]
        for name in [name for name in columns if name.startswith("next_observation")]:
            now = columns.get(name.removeprefix("next_"), columns[name])
            follows &= columns[name][rows[:-1]] == now[rows[1:]]
        if gaps := np.count_nonzero(goes_on & ~follows):
            notice(f"the log has {gaps:,} gaps between its rows. Each ends an episode.")
        stretches = np.split(rows, np.flatnonzero(~(goes_on & follows)) + 1)
        return sorted(stretches, key=lambda x: columns["time"][x[0]]) if is_timed else stretches

    def _in_one_episode(self, rows: np.ndarray) -> np.ndarray:
        return np.asarray(np.diff(self.columns.get("episode", 0 * rows)[rows]) == 0)

    def _by_step(self) -> tuple[np.ndarray, np.ndarray]:
        """The rows in order, and whether each is followed by the next."""
        rows, episode, step = (
            np.arange(len(self.lines)),
            self.columns.get("episode"),
            self.columns.get("step"),
        )
        if episode is not None:
            rows = np.lexsort((rows if step is None else step, episode))
        if step is None:
            return rows, np.ones(len(rows) - 1, bool)
        rises = np.diff(step[rows])
        if episode is not None:
            for at in np.flatnonzero(self._in_one_episode(rows) & (rises == 0))[:1]:
                twice = " and ".join(map(str, self.lines[rows[at : at + 2]]))
                raise self.refusal(
                    f"has the same episode and step in lines {twice}. Keep one, or if "
                    f"{self._names['step']} counts no steps, name it in dataset_columns.ignore"
                )
        else:
            misplaced = (rises == 0) | ((rises < 0) & (step[1:] > step.min()))
            for at in np.flatnonzero(~self.ended[:-1] & misplaced)[:1]:
                raise self.refusal(
                    f"has step {step[at + 1]:g} after step {step[at]:g} in line "
                    f"{self.lines[at + 1]}. Put the rows in order of time, or add a column "
                    f"episode. If {self._names['step']} counts no steps, name it in "
                    "dataset_columns.ignore"
                )
        return rows, rises == 1

    def _by_time(self) -> tuple[np.ndarray, np.ndarray]:
        """The same. Where times recur, as when clocks go back, the file's own order counts."""
        time = self.columns["time"]
        episode = self.columns.get("episode", 0 * time)
        rows, in_order = np.argsort(episode, kind="stable"), np.lexsort((time, episode))
        if np.sign(np.diff(time[rows]))[self._in_one_episode(rows)].sum() < 0:
            rows = rows[::-1]
        periods = np.diff(time[in_order])[self._in_one_episode(in_order)]
        rows = in_order if periods.all() else rows
        rises, table = np.diff(time[rows]), np.stack(list(self.columns.values()), axis=1)
        at_once = self._in_one_episode(rows) & ~self.ended[rows[:-1]] & (rises == 0)
        for at in np.flatnonzero(at_once & (table[rows[1:]] != table[rows[:-1]]).any(axis=1))[:1]:
            raise self.refusal(
                f"has the same {self._time_name} in lines {self.lines[rows[at]]} and "
                f"{self.lines[rows[at + 1]]}. If it holds several plants, name the column that "
                "tells them apart as dataset_columns.episode. If the times are too coarse, put the "
                "oldest row first, and name their column as dataset_columns.ignore"
            )
        notice(f"the log's rows are taken in the order of its {self._time_name}.")
        return rows, (rises > 0) & self._is_next_in_time(rows)

    def _is_next_in_time(self, rows: np.ndarray) -> np.ndarray:
        """Whether each of these rows is no more than a usual period before the next."""
        rises = np.diff(self.columns["time"][rows])
        periods = rises[self._in_one_episode(rows) & (rises > 0)]
        return np.asarray(rises <= _GAP * np.median(periods if len(periods) else 0))


def _joined(leaves: dict[str, Space]) -> Space:
    return leaves.get("") or Space("Dict", parts=dict(sorted(leaves.items())))


def _range_of(values: np.ndarray, choices: bool) -> Space:
    values = np.nan_to_num(values, posinf=0, neginf=0)  # the check of each step names those
    low, high = values.min(axis=0), values.max(axis=0)
    if choices and values.ndim == 1 and not (values % 1).any():
        return Space.leaf("Discrete", (), "int64", min(low, 0), high)
    return Space.leaf("Box", values.shape[1:], "float32", low, high)


def read_csv(path: Path, spec: EnvSpec | None, config: AlgorithmConfig) -> Dataset:
    """A row has the observation before its step, so the next row holds the one after it.

    Without `next_observation`, the last row of an episode that is not `terminated` therefore only
    ends the step before. Cloning needs no outcome, and takes every row.
    """
    layout = Layout(getattr(config, "dataset_columns", {}), spec, [])
    log = _Log(path, read_table(path, layout))
    if log.columns.get("agent", np.zeros(1)).any():
        raise log.refusal("has rows of several agents, but a log is one agent's. Keep one's rows")
    if config.needs_rewards and "reward" not in log.columns:
        raise log.refusal(
            "has no column named reward. Name one as dataset_columns.reward, or use bc, which "
            "needs none"
        )
    for note in layout.notes:
        notice(note)
    if spec is None:
        choices = "Discrete" in (config.action_spaces or ["Discrete"])
        spec = EnvSpec.single(log.guess_space("observation"), log.guess_space("action", choices))
        notice(
            f"a CSV file holds no spaces, so the actions are taken to be {spec.solo.action}, by "
            "their range. With --env, the run gets that environment's spaces, and can be evaluated."
        )
    seen, taken = (log.leaves(what, getattr(spec.solo, what)) for what in ("observation", "action"))
    has_outcomes = any(name.startswith("next_") for name in log.columns)
    after = log.leaves("next_observation", spec.solo.observation) if has_outcomes else seen
    reward, stretches = log.columns.get("reward", 0 * log.lines), log.episodes()
    is_whole = log.terminated | has_outcomes | (not config.needs_rewards)
    if config.needs_rewards:
        _mention_endings(log, sum(not is_whole[rows[-1]] for rows in stretches))

    def place(rows: np.ndarray, step: int) -> str:
        return f"line {log.lines[rows[min(step, len(rows) - 1)]]}"

    def episodes() -> Iterator[RawEpisode]:
        for rows in stretches:
            steps, last = (rows, after) if is_whole[rows[-1]] else (rows[:-1], seen)
            observation = {
                n: np.concatenate([x[steps], last[n][rows[-1:]]]) for n, x in seen.items()
            }
            action = {name: x[steps] for name, x in taken.items()}
            episode = LoggedEpisode(
                observation, action, reward[steps], log.terminated[rows[-1]].item()
            )
            yield RawEpisode(episode, partial(place, rows))

    return checked(shown(path), spec, episodes)


def _mention_endings(log: _Log, unfinished: int) -> None:
    if "done" in log.columns and not {"terminated", "truncated"} & log.columns.keys():
        notice(
            "done is taken for the end of the task. If it marks a time limit, name it as "
            "dataset_columns.truncated."
        )
    if unfinished:
        notice(
            f"the last row of {unfinished:,} episodes only shows where the step before it led, "
            "since no observation follows it."
        )
