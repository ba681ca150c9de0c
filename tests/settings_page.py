"""Writes docs/settings.md from the configs: python -m tests.settings_page"""

import json
from pathlib import Path

from tfddpg.agents.settings.actor_critic import ActorCriticConfig
from tfddpg.algorithms.registry import ALGORITHMS, config_class
from tfddpg.core.config import NetworkSettings, ObservationSettings, RunSettings
from tfddpg.league.config import LeagueConfig

PAGE = Path(__file__).parents[1] / "docs" / "settings.md"
HEAD = """# All settings

Give a setting as `--set NAME=VALUE`, in a `--config` file, or in the `config` of `tfddpg.train`.
The first sections apply to every algorithm, and each later one lists what one adds or changes.

A setting that is marked *Fixed* cannot change when a run resumes. A preset may replace a default,
and `tfddpg config ALGO --env ID` shows the values that a task really gets. This page is written
from the code by `python -m tests.settings_page`.
"""


def rows(kind):
    found = {}
    for name, default in kind().to_json().items():
        meaning = kind.model_fields[name].description.replace("|", r"\|")
        is_listed = name in kind.listed_settings() if hasattr(kind, "title") else True
        if is_listed and not kind.is_internal(name):
            fixed = " *Fixed.*" * kind.is_fixed(name)
            found[name] = f"| `{name}` | `{json.dumps(default)}` | {meaning}{fixed} |"
    return found


def section(title, own, lead=""):
    head = ["| setting | default | meaning |", "|-|-|-|"]
    return "\n".join(["", f"## {title}", "", *[lead, ""] * bool(lead), *head, *own, ""])


def page():
    run, observations = rows(RunSettings), rows(ObservationSettings)
    networks = {n: row for n, row in rows(NetworkSettings).items() if n not in observations}
    common = {"The run": run, "Observations": observations, "Networks": networks}
    shared = run | observations | networks
    parts = {n: row for n, row in rows(ActorCriticConfig).items() if n not in shared}
    common["Your own parts (MuZero has only auxiliary)"] = parts
    text = HEAD + "".join(section(title, own.values()) for title, own in common.items())
    tables = {}
    for kind in map(config_class, ALGORITHMS):
        own, known, lead = rows(kind), shared | parts, ""
        like = [other for other in tables if issubclass(kind, other)]
        for other in like[-1:]:
            known, lead = tables[other], f"It has {other.title}'s settings, and these."
        if issubclass(kind, LeagueConfig):
            lead += " With another `learner`, it has that algorithm's settings in place of PPO's."
        if lacking := [name for name in kind.lacking_settings() if name in known]:
            lead = f"{lead} It has no {', '.join(f'`{name}`' for name in lacking)}.".strip()
        text += section(kind.title, [row for n, row in own.items() if known.get(n) != row], lead)
        tables[kind] = own
    return text


if __name__ == "__main__":
    PAGE.write_text(page())
