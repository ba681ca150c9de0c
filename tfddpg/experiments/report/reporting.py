"""`tfddpg.report`."""

import os
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from tfddpg.core.errors import InputError, RunError, require_new
from tfddpg.core.paths import user_path
from tfddpg.envs.references import require_installed
from tfddpg.experiments.report.figures import Figures, Row, as_csv
from tfddpg.experiments.report.runs import grouped
from tfddpg.storage.files import publish_file, publish_folder

Place = str | os.PathLike[str]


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
) -> Report:
    """Compare runs on one HTML page, which is written to the new file `out`.

    Args:
        runs: Runs, or folders of runs. Those that differ only by their seed form a group.
        groups: Further groups, by a name of your choice.
        csv: A new folder, into which each table is written too.
    """
    named = {name: _places(places) for name, places in (groups or {}).items()}
    file, folder = user_path(out), None if csv is None else user_path(csv)
    for path in filter(None, (file, folder)):
        require_new(path)
    if file == folder:
        raise InputError(f"The page and the folder of tables are both {out}. Give two names.")
    require_installed("A report", "matplotlib")
    from tfddpg.experiments.report.page import page

    sections = [Figures(task, own) for task, own in grouped(_places(runs), named).items()]
    rows: dict[str, list[Row]] = {}
    for section in sections:
        for name, own in section.tables.items():
            where = {"environment": section.task.name}
            rows.setdefault(name, []).extend(where | row for row in own)
    try:
        publish_file(file, page(sections).encode(errors="replace"))
        if folder:
            files = {
                f"{name}.csv": as_csv(own).encode(errors="replace")
                for name, own in rows.items()
                if own
            }
            publish_folder(folder, files)
    except OSError as error:
        raise RunError(f"cannot write the report: {error.strerror}") from error
    return Report(rows, [caution for section in sections for caution in section.cautions()])
