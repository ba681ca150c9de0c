"""An explanation's page."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from tfddpg.experiments import pages
from tfddpg.experiments.explain.episodes import Episode
from tfddpg.experiments.explain.sensitivity import Signal

#: The most sensors, actions and rows of the table that are shown.
MOST_SENSORS, MOST_ACTIONS, MOST_ROWS = 4, 6, 30
_POLICY, _BASELINE = pages.COLOURS[:2]


class Findings(NamedTuple):
    """What the page shows. The sensors are sorted by importance."""

    title: str
    verdicts: list[str]
    sensors: list[Signal]
    actions: list[Signal]
    importance: np.ndarray
    responses: Mapping[Signal, tuple[np.ndarray, np.ndarray]]
    #: By description, the policy's episode and any baseline's.
    episodes: Mapping[str, Sequence[Episode]]
    baseline: str | None


def _series(findings: Findings, episode: Episode) -> dict[str, np.ndarray]:
    series = {x.name: x.of(episode.observation) for x in findings.responses}
    series |= {f"action: {x.name}": x.of(episode.action) for x in findings.actions[:MOST_ACTIONS]}
    series |= {f"info: {key}": values for key, values in episode.info.items()}
    return series | {"return so far": episode.reward.cumsum()}


def _in_time(findings: Findings, title: str, episodes: Sequence[Episode]) -> Figure:
    each = [_series(findings, episode) for episode in episodes]
    figure = Figure((5.4, 0.7 + 1.05 * len(each[0])), layout="constrained")
    plots = figure.subplots(len(each[0]), sharex=True, squeeze=False)[:, 0]
    figure.suptitle(title, size=11, weight="bold")
    for plot, name in zip(plots, each[0], strict=True):
        for own, colour, dash in zip(each, (_POLICY, _BASELINE), ("-", "--"), strict=False):
            marker = "." * (len(own[name]) < 3)
            plot.plot(own[name].astype(float), dash, color=colour, linewidth=1.3, marker=marker)
        plot.set_title(name, loc="left", size=9, pad=2)
        pages.tidy(plot)
    plots[-1].set_xlabel("step")
    return figure


def _response(sensor: Signal, action: Signal, values: np.ndarray, taken: np.ndarray) -> Figure:
    figure = Figure((3.4, 2.4), layout="constrained")
    pages.tidy(plot := figure.subplots())
    low, high = np.quantile(taken, [0.1, 0.9], axis=1)
    plot.fill_between(values, low, high, color=_POLICY, alpha=0.15, linewidth=0)
    plot.plot(values, taken.mean(axis=1), color=_POLICY, marker=".")
    plot.set(xlabel=sensor.name, ylabel=action.name)
    return figure


def _shares(findings: Findings) -> str:
    actions = findings.actions[:MOST_ACTIONS]
    rows = [
        {
            "sensor": sensor.name,
            "all actions, %": round(100 * own.mean(), 1) if own[1:].size else None,
        }
        | {f"{x.name}, % ": round(100 * share, 1) for x, share in zip(actions, own, strict=False)}
        for sensor, own in zip(findings.sensors[:MOST_ROWS], findings.importance, strict=False)
    ]
    return pages.table(rows)


@pages.plain_text()
def page(findings: Findings) -> str:
    """The HTML."""
    keys = pages.key("the policy", _POLICY)
    keys += pages.key(findings.baseline, _BASELINE, "dashed") if findings.baseline else ""
    in_time = {title: _in_time(findings, title, own) for title, own in findings.episodes.items()}
    responses = {
        f"{action.name} against {sensor.name}": _response(sensor, action, values, taken[..., place])
        for place, action in enumerate(findings.actions[:MOST_ACTIONS])
        for sensor, (values, taken) in findings.responses.items()
    }
    shuffled = (
        "<p>Each sensor in turn gets the readings of other steps. The table has how far each "
        "action then moves, as a share of its range, or how often a choice changes. Of two sensors "
        "that say the same, each may seem to matter little.</p>"
    )
    held = (
        "<p>One sensor is held at each value, and all others are as they were. The line is the "
        "mean action, and the band holds four steps in five. Some of these combinations may never "
        "occur.</p>"
    )
    sections = [
        ("What it does", [f"<p>{keys}</p>", pages.pictures(in_time)]),
        ("Which sensors matter", [shuffled, _shares(findings)]),
    ]
    if responses:
        sections.append(("How it responds", [held, pages.pictures(responses, small=True)]))
    return pages.document(findings.title, [pages.verdicts(findings.verdicts)], sections)
