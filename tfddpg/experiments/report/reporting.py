"""`tfddpg.report`."""

import os
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple

from tfddpg.core.errors import InputError, RunError, brief, listed, require_ending, require_new
from tfddpg.core.paths import shown, user_path
from tfddpg.core.text import as_file_name
from tfddpg.envs.references import require_installed
from tfddpg.experiments.report import overall
from tfddpg.experiments.report.figures import Figures, Row, as_csv
from tfddpg.experiments.report.runs import grouped
from tfddpg.storage.files import publish_file, publish_folder

Place = str | os.PathLike[str]
_OF_A_ROUND_ROBIN, _OF_CROSS_PLAY = ["env", "games", "openings"], ["env", "games", "partner_agents"]


class Report(NamedTuple):
    """What a report's page shows."""

    tables: dict[str, list[Row]]  # the rows of each table, by the name of its CSV file
    cautions: list[str]  # what makes a comparison doubtful, such as too few seeds


def _places(given: Place | Sequence[Place]) -> list[str]:
    return [os.fspath(x) for x in ([given] if isinstance(given, str | os.PathLike) else given)]


def report(
    runs: Place | Sequence[Place],
    out: Place,
    *,
    groups: Mapping[str, Place | Sequence[Place]] | None = None,
    csv: Place | None = None,
    round_robin: bool = False,
    players: Place | Sequence[Place] = (),
    env: Any = None,
    games: int | None = None,
    openings: int | None = None,
    cross_play: bool = False,
    partner_agents: str | Sequence[str] | None = None,
    latex: Place | None = None,
    figures: Place | None = None,
    figure_format: str = "pdf",
) -> Report:
    """Compare runs on one HTML page, which is written to the new file `out`.

    Args:
        runs: Runs, or folders of runs. Those that differ only by their seed form a group.
        groups: Further groups, by a name of your choice.
        csv: A new folder, into which each table is written too.
        round_robin: Let the runs' last policies play each other, and rate them.
        players: Further players for that, or for cross-play. Naming any turns the first on.
        env, games, openings: As for `tfddpg.round_robin`.
        cross_play: Let the runs' last policies share a team, for so many `games` in each pair.
        partner_agents: As for `tfddpg.cross_play`.
        latex: A new folder, for the page's tables as LaTeX.
        figures: A new folder, for its figures in the `figure_format`, which is "pdf" or "svg".
    """
    named = {name: _places(places) for name, places in (groups or {}).items()}
    given = {"csv": csv, "latex": latex, "figures": figures}
    file, folders = user_path(out), {n: user_path(x) for n, x in given.items() if x is not None}
    for path in (file, *folders.values()):
        require_new(path)
    require_ending(file, "an HTML page", ".html", ".htm")
    if len({file, *folders.values()}) <= len(folders):
        raise InputError(f"The page and {listed(list(folders))} share a name. Give two names.")
    if figure_format not in ("pdf", "svg"):
        raise InputError(f"figure_format should be pdf or svg, but is {brief(figure_format)}.")
    require_installed("A report", "matplotlib")
    from tfddpg.experiments.report.latex import as_latex
    from tfddpg.experiments.report.page import page

    by_task, standings, matrix = grouped(_places(runs), named), None, None
    sections = [Figures(task, own) for task, own in by_task.items()]
    round_robin = round_robin or (bool(players) and not cross_play)
    options = {"env": env, "games": games, "openings": openings, "partner_agents": partner_agents}
    options = {name: value for name, value in options.items() if value is not None}
    used = _OF_A_ROUND_ROBIN * round_robin + _OF_CROSS_PLAY * cross_play
    if idle := [name for name in options if name not in used]:
        if "partner_agents" in idle:
            raise InputError(f"{listed(idle)} would be for cross-play. Add --cross-play.")
        raise InputError(f"{listed(idle)} would be for a round robin. Add --round-robin.")
    if used and len(by_task) > 1 and env is None:
        raise InputError(
            f"{'A round robin' if round_robin else 'Cross-play'} needs one game, but these runs "
            f"are of {listed([task.title for task in by_task])}. Choose it with --env, or leave "
            "the other runs out."
        )
    paths = [shown(run.path) for own in by_task.values() for group in own for run in group.runs]
    paths += _places(players)
    if round_robin:
        from tfddpg.experiments.round_robin import round_robin as play

        standings = play(paths, **{n: x for n, x in options.items() if n in _OF_A_ROUND_ROBIN})
    if cross_play:
        from tfddpg.experiments.cross_play import cross_play as share

        matrix = share(paths, env, episodes=games or 100, partner_agents=partner_agents)
    rows: dict[str, list[Row]] = {}
    for section in sections:
        for name, own in section.tables.items():
            where = {"environment": section.task.name}
            rows.setdefault(name, []).extend(where | row for row in own)
    if standings:
        rows |= {"ratings": standings.ratings, "matches": standings.matches}
    if matrix:
        rows["cross_play"] = matrix.rows
    if aggregate := overall.aggregate_rows(sections):
        rows["aggregate"] = aggregate
    verdicts = list(overall.verdict_lines(sections, aggregate))
    rows["verdicts"] = [{"verdict": line} for line in verdicts]
    wanted_format = figure_format if figures else None
    html, drawn = page(sections, aggregate, verdicts, standings, matrix, wanted_format)
    texts = {
        "csv": {f"{name}.csv": as_csv(x) for name, x in rows.items() if x},
        "latex": {f"{n}.tex": as_latex(x) for n, x in rows.items() if x and "curves" not in n},
    }
    files = {k: {n: x.encode(errors="replace") for n, x in own.items()} for k, own in texts.items()}
    files["figures"] = {
        f"{number}-{as_file_name(name)}.{figure_format}": data
        for number, (name, data) in enumerate(drawn.items(), 1)
    }
    try:
        publish_file(file, html.encode(errors="replace"))
        for kind, folder in folders.items():
            publish_folder(folder, files[kind])
    except OSError as error:
        raise RunError(f"cannot write the report: {error.strerror}") from error
    cautions = chain(overall.cautions(sections), *(section.cautions() for section in sections))
    return Report(rows, list(cautions))
