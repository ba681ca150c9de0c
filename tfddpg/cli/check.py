"""`tfddpg check`."""

import textwrap
from collections.abc import Sequence
from contextlib import ExitStack

from tfddpg.check.findings import findings, fitting
from tfddpg.core.config import RunSettings
from tfddpg.core.config_file import read_assignments
from tfddpg.core.errors import InputError
from tfddpg.envs.adapters.instance import GymEnv, spec_of
from tfddpg.envs.adapters.team import Team
from tfddpg.envs.adapters.tuple_team import TupleTeam, has_tuples
from tfddpg.envs.task import Task
from tfddpg.run.tuple_teams import as_a_team


def _counts_agents(env: GymEnv) -> bool:
    return bool(getattr(env.unwrapped, "n_agents", 0) > 1)


def check_env(env: str, assignments: Sequence[str]) -> None:
    """Print what would spoil learning, and the commands that train. A fatal finding is an error."""
    explicit = read_assignments(assignments)
    for name in explicit.keys() - {"env_kwargs", "max_episode_steps", "action_repeat", "wrappers"}:
        raise InputError(
            "This command can set env_kwargs.NAME, max_episode_steps, action_repeat and wrappers, "
            f"but not {name}."
        )
    config = RunSettings(**explicit)
    with ExitStack() as stack:
        task = Task(env, stack)
        made = task.make(config)
        if not isinstance(made, Team) and has_tuples(made) and _counts_agents(made):
            made = Team(TupleTeam(made))
        made = as_a_team(made, config.step_timeout) or made
        print(f"{env}: {spec_of(made)}\n")
        found = list(findings(made))
        for finding in found:
            label = "Error" if finding.fatal else "Warning"
            print(
                textwrap.fill(f"{label}: {finding.text}", 100, subsequent_indent="  "), end="\n\n"
            )
        if any(finding.fatal for finding in found):
            raise InputError(f"{env} cannot be trained on until that is mended.")
        advice = [*assignments, *(text for finding in found for text in finding.settings)]
        commands = fitting(task, advice)
    if not commands:
        raise InputError(
            f"No algorithm takes {env} as it is. `tfddpg train ALGO --env ...` says why."
        )
    verdict = "" if found else "Nothing that would spoil learning was found. "
    print(f"{verdict}These algorithms fit:")
    for command in commands.values():
        print(f"  {command}")
