"""`tfddpg report`."""

from collections.abc import Sequence
from pathlib import Path

from tfddpg.core.errors import InputError, RunError, brief, require_new
from tfddpg.envs.references import require_installed
from tfddpg.experiments.report.figures import Figures, Row, as_csv
from tfddpg.experiments.report.runs import grouped
from tfddpg.storage.files import publish_file, publish_folder


def write_report(
    runs: Sequence[str], groups: Sequence[str], out: str, tables: str | None
) -> list[Figures]:
    """Write the page, and into the new folder `tables` a CSV file for each of its tables.

    Args:
        groups: Each is `NAME=PLACE`, where the place is a run or a folder of runs.
    """
    named: dict[str, list[str]] = {}
    for text in groups:
        name, _, place = text.partition("=")
        if not name or not place:
            raise InputError(f"--group needs NAME=FOLDER, but got {brief(text)}.")
        named.setdefault(name, []).append(place)
    for path in (out, tables):
        if path is not None:
            require_new(Path(path))
    require_installed("A report", "matplotlib")
    from tfddpg.experiments.report.page import page

    sections = [Figures(env, own) for env, own in grouped(runs, named).items()]
    rows: dict[str, list[Row]] = {}
    for section in sections if tables else ():
        for name, own in section.tables().items():
            rows.setdefault(name, []).extend({"environment": section.env} | row for row in own)
    try:
        publish_file(Path(out), page(sections).encode(errors="replace"))
        if tables:
            files = {
                f"{name}.csv": as_csv(own).encode(errors="replace")
                for name, own in rows.items()
                if own
            }
            publish_folder(Path(tables), files)
    except OSError as error:
        raise RunError(f"cannot write the report: {error.strerror}") from error
    return sections
