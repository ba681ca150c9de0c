"""A report's page."""

from collections.abc import Sequence
from html import escape
from itertools import chain
from typing import TYPE_CHECKING

from matplotlib.figure import Figure

from tfddpg.experiments import pages
from tfddpg.experiments.report import overall, plots
from tfddpg.experiments.report.figures import Figures, Row, as_csv, as_range

if TYPE_CHECKING:
    from tfddpg.experiments.cross_play import CrossPlay
    from tfddpg.experiments.round_robin import Standings

_CURVES = {
    "curves": "CSV of scores",
    "other_curves": "CSV of other measures",
    "seed_curves": "CSV of each seed",
}
_BEFORE_THE_CURVES = {
    "scores": "Scores",
    "baseline": "Against the baseline",
    "measures": "Limits and measures, by episode",
    "success": "Success rates",
    "comparisons": "Comparisons",
}
_AFTER_THEM = {"settings": "Settings that differ", "runs": "Runs"}
_METHOD = """<p>A run's score is its last point. A group's is the interquartile mean over its seeds:
the mean without the best and the worst quarter. Thin lines are single runs, and a thick one is
their group, drawn only where all its runs were measured. Bands and bars are 95% intervals:
bootstraps over five seeds or more, and Student's t intervals for three or four. Training returns
are a running mean over a tenth of the run's episodes.</p>"""
Section = tuple[str, list[str]]


def _link(text: str, name: str, rows: Sequence[Row]) -> str:
    data = pages.address("text/csv", as_csv(rows).encode(errors="replace"))
    return f'<a download="{name}.csv" href="{data}">{text}</a>'


def _table(title: str, name: str, rows: Sequence[Row]) -> list[str]:
    return [f"<h3>{title} {_link('CSV', name, rows)}</h3>", pages.table(rows)] if rows else []


def _keys(names: Sequence[str]) -> str:
    return f"<p>{''.join(pages.key(x, *plots.style(n)[::2]) for n, x in enumerate(names))}</p>"


def _of_a_task(figures: Figures, drawn: dict[str, Figure]) -> Section:
    steps, limit = as_range(list(chain(*figures.budgets))), figures.task.time_limit
    text = f"Scores are the {figures.measure.name} after {steps} steps of training."
    if limit:
        text += f" An episode has at most {limit:,} of the task's own steps."
    tables, parts = figures.tables, [f"<p>{text}</p>", *map(pages.caution, figures.cautions())]
    for name, title in _BEFORE_THE_CURVES.items():
        parts += _table(title, name, tables[name])
    if drawn:
        links = [_link(text, name, tables[name]) for name, text in _CURVES.items() if tables[name]]
        parts.append(f"<h3>Learning curves {' '.join(links)}</h3>")
        parts += [_keys([group.name for group in figures.groups]), pages.pictures(drawn)]
    for name, title in _AFTER_THEM.items():
        parts += _table(title, name, tables[name])
    return figures.task.title, parts


def _of_all_tasks(
    aggregate: Sequence[Row], groups: Sequence[str], drawn: dict[str, Figure]
) -> Section:
    return "All tasks", [
        "<p>In each task, the worst run scores 0 and the best 1. Intervals are bootstraps over the "
        "seeds of each task. A line that lies higher all the way is better by any measure.</p>",
        *_table("Normalised scores", "aggregate", aggregate),
        "<h3>Performance profiles</h3>",
        _keys(groups),
        pages.pictures(drawn),
    ]


def _round_robin(standings: "Standings") -> Section:
    begun = f"begins with {standings.openings} random moves, and " * bool(standings.openings)
    return f"Round robin in {standings.env}", [
        f"<p>Each game {begun}is played again with the sides changed. Ratings are in Elo points, "
        "with a mean of 0 and 95% intervals. A game that repeats another is not rated.</p>",
        *_table("Ratings", "ratings", standings.ratings),
        *_table("Matches", "matches", standings.matches),
    ]


def _cross_play(matrix: "CrossPlay") -> Section:
    theirs = escape(", ".join(matrix.partner_agents))
    return f"Cross-play in {matrix.env}", [
        f"<p>Each figure is the mean return over agents. A column's player acts for {theirs}, and "
        "a row's for the others. On the diagonal, one player has the whole team.</p>",
        *_table("Returns", "cross_play", matrix.rows),
    ]


@pages.plain_text()
def page(
    sections: Sequence[Figures],
    aggregate: Sequence[Row],
    verdicts: Sequence[str],
    standings: "Standings | None" = None,
    matrix: "CrossPlay | None" = None,
    figure_format: str | None = None,
) -> tuple[str, dict[str, bytes]]:
    """The HTML. With a `figure_format`, also each figure with its legend, by description."""
    drawn = {each.task.name: plots.learning_curves(each) for each in sections}
    parts = [_of_a_task(each, drawn[each.task.name]) for each in sections]
    if scores := overall.normalised_scores(sections):
        drawn["all tasks"] = {"performance profiles": plots.profiles(scores)}
        parts.insert(0, _of_all_tasks(aggregate, list(scores), drawn["all tasks"]))
    parts += [_round_robin(standings)] if standings else []
    parts += [_cross_play(matrix)] if matrix else []
    opening = [pages.verdicts(verdicts)]
    opening += map(pages.caution, overall.cautions(sections))
    files = {}
    for task, figures in drawn.items() if figure_format else ():
        for name, figure in figures.items():
            if figure.axes[0].get_legend_handles_labels()[0]:
                figure.axes[0].legend(frameon=False, fontsize=8)
            files[f"{name} in {task}" if len(sections) > 1 else name] = pages.drawn(
                figure, str(figure_format)
            )
    return pages.document("tfddpg report", opening, [*parts, ("Method", [_METHOD])]), files
