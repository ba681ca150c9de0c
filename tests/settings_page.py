"""Writes docs/settings.md from the configs: python -m tests.settings_page"""

import json
from collections import Counter, defaultdict
from pathlib import Path

from tfddpg.algorithms.registry import ALGORITHMS, config_class

PAGE = Path(__file__).parents[1] / "docs" / "settings.md"
HEAD = """# All settings

Give a setting as `--set NAME=VALUE`, in a `--config` file, or in the `config` of `tfddpg.train`.
`tfddpg config ALGO --env ID` lists one algorithm's, with the values that a task really gets.

A setting that is marked *Fixed* cannot change when a run resumes. A league has the settings of its
`learner`. This page is written from the code by `python -m tests.settings_page`.
"""


def owner(kind, name):
    """The class that gave a setting its meaning."""
    meaning = kind.model_fields[name].description
    bases = [x for x in kind.__mro__ if name in getattr(x, "model_fields", ())]
    return [x for x in bases if x.model_fields[name].description == meaning][-1]


def gathered():
    """By class and setting, each algorithm's default."""
    found = defaultdict(lambda: defaultdict(dict))
    for algorithm in ALGORITHMS:
        kind = config_class(algorithm)
        for name, default in kind().to_json().items():
            if name in kind.listed_settings() and not kind.is_internal(name):
                found[owner(kind, name)][name][algorithm] = f"`{json.dumps(default)}`"
    return found


def row(kind, name, defaults, users):
    (usual, _), *others = Counter(defaults.values()).most_common()
    values = [f"{x} in {', '.join(a for a in defaults if defaults[a] == x)}" for x, _ in others]
    meaning = kind.model_fields[name].description.replace("|", r"\|")
    meaning += " *Fixed.*" * config_class(next(iter(defaults))).is_fixed(name)
    if lacking := [algorithm for algorithm in users if algorithm not in defaults]:
        fewer = min(("Not in", lacking), ("Only in", [*defaults]), key=lambda x: len(x[1]))
        meaning += f" {fewer[0]} {', '.join(fewer[1])}."
    return f"| `{name}` | {'; '.join([usual, *values])} | {meaning} |"


def page():
    sections = defaultdict(list)
    for kind, settings in gathered().items():
        users = tuple(a for a in ALGORITHMS if any(a in own for own in settings.values()))
        sections[users] += [row(kind, name, own, users) for name, own in settings.items()]
    lines = [HEAD]
    for users in sorted(sections, key=len, reverse=True):
        title = "All algorithms" if len(users) == len(ALGORITHMS) else ", ".join(users)
        lines += [f"## {title}\n", "| setting | default | meaning |\n|-|-|-|", *sections[users], ""]
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(page())
