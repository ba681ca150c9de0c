"""The command line. Each command imports what it needs itself, so that `--help` is instant."""

import io
import re
import signal
import sys
from collections.abc import Callable, Sequence
from decimal import Decimal
from functools import partial
from typing import Any, NoReturn

import click

import tfddpg
from tfddpg.core.errors import InputError, RunError, brief
from tfddpg.core.paths import from_here

_ENV_HELP = "A Gymnasium or PettingZoo id, a built-in name, module:callable or file.py:callable."
#: As in 1,024, 1.000, 10 000 or 1,00,000. The same marks are decimal points or commas elsewhere.
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([.,'\s]\d{2,3})*[.,'\s]\d{3}")
_MOST_DIGITS = 400


class _Whole(click.ParamType):  # type: ignore[type-arg]
    """A whole number, which may be written 50000, 50_000 or 5e4."""

    name = "N"

    def __init__(self, least: int | None = None, most: int | None = None) -> None:
        self._range = click.IntRange(least, most)

    def convert(self, value: Any, param: Any, ctx: Any) -> int:
        text = str(value).strip()
        if _GROUPED.fullmatch(text):
            plain = re.sub(r"[^\d+-]", "", text)
            self.fail(
                f"{text!r} could be read in two ways. If you mean {plain}, write that.", param, ctx
            )
        try:
            number = Decimal(text)  # a float would round a long seed to another
            whole = number.adjusted() < _MOST_DIGITS and number == int(number)
        except (ArithmeticError, ValueError):
            whole = False
        if not whole:
            self.fail(f"{brief(value)} is not a whole number.", param, ctx)
        checked: int = self._range.convert(int(number), param, ctx)
        return checked


def _set_option(meaning: str) -> Callable[..., Any]:
    return click.option("--set", "assignments", multiple=True, metavar="NAME=VALUE", help=meaning)


_config_option = click.option(
    "--config",
    "config_file",
    metavar="FILE",
    help="Settings as JSON, YAML or TOML, or an RL Zoo file.",
)
_stored_set_option = _set_option(
    "env_kwargs.NAME, max_episode_steps, num_simulations, a model of your own and the like. "
    "Repeatable."
)
_policy_option = click.option(
    "--policy", metavar="NAME", help="Of a league: learner-0 (default), step-N, mixture or average."
)
_algorithm_option = click.option(
    "--algorithm", metavar="FILE.py:CLASS", help="The run's algorithm, if that is your own."
)
_openings_option = click.option(
    "--openings", type=_Whole(0), metavar="N", help="Begin each game with N random moves."
)
_json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")


_checkpoint_option = click.option(
    "--checkpoint", default="last", show_default=True, metavar="last|best|STEP"
)
_jobs_option = click.option(
    "--jobs",
    type=_Whole(1),
    metavar="N",
    help="Runs at once. Default: one a GPU or core.",
)
_ray_option = click.option("--ray-address", metavar="HOST:PORT", help="Use this Ray cluster.")


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(tfddpg.__version__, prog_name="tfddpg")
def cli() -> None:
    """Reinforcement learning on TensorFlow."""


@cli.command()
@click.argument("algorithm")
@click.option("--env", metavar="ID", help=_ENV_HELP)
@click.option("--steps", type=_Whole(), help="Total environment steps, resumed ones included.")
@click.option(
    "--minutes",
    type=float,
    metavar="M",
    help="Stop and save this long after the start. Without --steps there is then no step limit.",
)
@click.option("--seed", type=_Whole(), metavar="S", help="Decides every random number. Default: 0.")
@click.option("--seeds", metavar="0-4", help="Train several, side by side, each in RUN/seed<S>.")
@_jobs_option
@click.option("--dir", "folder", metavar="RUN", help="Default: models_<algorithm>/<env>-seed<S>.")
@click.option(
    "--overwrite", is_flag=True, help="Start again, and remove what tfddpg wrote in RUN before."
)
@click.option("--device", metavar="NAME", help="auto (default), cpu, gpu or a TensorFlow name.")
@click.option("--workers", type=_Whole(), metavar="N", help="Ray workers that collect experience.")
@_ray_option
@click.option("--num-envs", type=_Whole(), help="Environments stepped side by side.")
@click.option("--checkpoint-every", type=_Whole(), help="Steps between checkpoints.")
@click.option("--eval-every", type=_Whole(), help="Steps between evaluations; 0 for none.")
@click.option("--eval-env", metavar="ID", help="A separate environment that picks the best policy.")
@click.option(
    "--init-from", metavar="RUN[@best]", help="Start from another run's weights and normalisers."
)
@click.option("--dataset", metavar="LOG", help="A CSV file or a Minari dataset to learn from.")
@_config_option
@_set_option("Any setting that `tfddpg config` lists. Repeatable; wins over the file.")
def train(
    algorithm: str,
    env: str | None,
    folder: str | None,
    config_file: str | None,
    assignments: Sequence[str],
    seeds: str | None,
    jobs: int | None,
    ray_address: str | None,
    minutes: float | None,
    overwrite: bool,
    **flags: Any,
) -> None:
    """Train ALGORITHM: a name, or your own as FILE.py:CLASS. The same command resumes the run."""
    from tfddpg.run.signals import deadline_after, minutes_until

    deadline = deadline_after(minutes)
    from tfddpg.cli.settings import gather

    settings = gather(config_file, assignments, flags, algorithm, env, folder)
    if seeds is None:
        if jobs:
            raise InputError("--jobs is the number of --seeds that train at once. Give those too.")
        start = partial(tfddpg.train, algorithm, env, dir=folder, config=settings)
        start(ray_address=ray_address, minutes=minutes_until(deadline), overwrite=overwrite)
        return
    if flags["seed"] is not None:
        raise InputError("--seed contradicts --seeds. Give one of them.")
    from tfddpg.experiments.seeds import read_seeds, train_seeds

    how = jobs, ray_address, deadline, overwrite
    train_seeds(algorithm, env, folder, settings, read_seeds(seeds), *how)


_baseline_option = click.option(
    "--baseline",
    metavar="NAME",
    help="Who plays the same episodes, for a comparison: FILE.py:FUNCTION, random, an export or "
    "another RUN[@best].",
)
_partner_agents_option = click.option(
    "--partner-agents",
    metavar="A,B",
    help="The agents that a partner plays. Default: the later half.",
)


@cli.command("eval")
@click.argument("run")
@click.option("--env", metavar="ID", help=_ENV_HELP + " Default: the run's, if it is an id.")
@_stored_set_option
@_algorithm_option
@_policy_option
@click.option(
    "--opponent",
    metavar="NAME",
    help="In a game: random, scripted, minimax[:DEPTH], mcts[:SIMULATIONS], a snapshot, another "
    "RUN[@best|STEP|POLICY] or file.py:function. Several may have commas between.",
)
@_openings_option
@click.option("--exploitability", is_flag=True, help="Work out what a best response earns.")
@click.option(
    "--best-response",
    type=_Whole(1),
    metavar="STEPS",
    help="In a game, first train the opponent against the policy for so many steps.",
)
@click.option(
    "--partner",
    metavar="NAME",
    help="In a team, who plays some of the agents: random, scripted, another RUN or "
    "file.py:function.",
)
@_partner_agents_option
@_baseline_option
@click.option("--video", metavar="FILE", help="Also record the episodes, as .mp4 or .gif.")
@click.option("--trajectories", metavar="FILE", help="Also write a CSV row per step and agent.")
@click.option("--info", multiple=True, metavar="KEY", help="Report this key of `info`. Repeatable.")
@click.option("--episodes", type=_Whole(1), default=10, show_default=True, metavar="N")
@click.option("--seed", type=_Whole(0), default=0, show_default=True, metavar="S")
@_checkpoint_option
@_json_option
def evaluate(**options: Any) -> None:
    """Play test episodes with the policy of RUN, or with an export, FILE.py:FUNCTION or random."""
    from tfddpg.cli.evaluate import evaluate_run

    evaluate_run(**options)


@cli.command()
@click.argument("run")
@click.option("--out", metavar="FILE.html", help="Default: the run's name and step.")
@click.option("--env", metavar="ID", help=_ENV_HELP + " Default: the run's, if it is an id.")
@click.option("--agent", metavar="NAME", help="Which agent of a team. Default: the first.")
@_baseline_option
@click.option("--episodes", type=_Whole(1), default=20, show_default=True, metavar="N")
@click.option("--seed", type=_Whole(0), default=0, show_default=True, metavar="S")
@_stored_set_option
@_algorithm_option
@_checkpoint_option
def explain(assignments: Sequence[str], **options: Any) -> None:
    """Write a page on what the policy of RUN does, and on which sensors that depends."""
    from tfddpg.core.config_file import read_assignments

    explained = tfddpg.explain(config=read_assignments(assignments), **options)
    click.echo(f"Wrote {explained.page}.")


@cli.command()
@click.argument("run")
@click.option("--env", metavar="ID", help=_ENV_HELP + " Default: the run's, if it is an id.")
@_stored_set_option
@_algorithm_option
@_checkpoint_option
@_policy_option
@click.option("--second", is_flag=True, help="Let the agent begin.")
@click.option("--seat", type=_Whole(0), metavar="N", help="Your place among the players, from 0.")
@click.option("--seed", type=_Whole(0, 2**31), metavar="S", help="Decides the dice. Default: any.")
def play(**options: Any) -> None:
    """Play a turn-based game against the policy of RUN, in the terminal."""
    from tfddpg.cli.play import play_run

    play_run(**options)


@cli.command()
@click.argument("source")
@click.option("--out", required=True, metavar="FOLDER", help="The new dataset.")
@click.option("--env", metavar="ID", help=_ENV_HELP + " Default: the run's, if it is an id.")
@click.option("--episodes", type=_Whole(1), default=100, show_default=True, metavar="N")
@click.option(
    "--noise",
    type=float,
    default=0.0,
    metavar="X",
    help="Noise on continuous actions, scaled to [-1, 1], and the chance of a random choice.",
)
@click.option("--seed", type=_Whole(0), default=0, show_default=True, metavar="S")
@_stored_set_option
@_algorithm_option
@_checkpoint_option
def record(source: str, out: str, assignments: Sequence[str], **options: Any) -> None:
    """Write episodes of SOURCE as a Minari dataset: a RUN, FILE.py:FUNCTION or random."""
    from tfddpg.core.config_file import read_assignments

    returns, lengths = tfddpg.record(source, out, config=read_assignments(assignments), **options)
    click.echo(
        f"Wrote {out}: {len(returns):,} episodes and {sum(lengths):,} steps, with a mean return "
        f"of {sum(returns) / len(returns):.2f}."
    )


@cli.command()
@click.argument("run")
@click.option("--format", "kind", required=True, metavar="savedmodel|onnx|litert")
@click.option("--out", required=True, metavar="PATH", help="A new file; for a team, a new folder.")
@_checkpoint_option
@click.option("--policy", metavar="NAME", help="One agent of a team, or a member of a league.")
@click.option(
    "--batch-size",
    type=_Whole(),
    metavar="N",
    help="Observations a call. Default: any size for ONNX and SavedModel, and 1 for LiteRT.",
)
@_algorithm_option
@_set_option("A model of your own, as in encoder=file.py:function. Repeatable.")
def export(run: str, kind: str, out: str, assignments: Sequence[str], **options: Any) -> None:
    """Write the policy of RUN as a file that runs without tfddpg."""
    from tfddpg.core.config_file import read_assignments

    written = tfddpg.export(run, kind, out, models=read_assignments(assignments), **options)
    for path, facts in written.items():
        check = facts["check"]
        click.echo(
            f"Wrote {path} and {path}.json. It matches the run on "
            f"{check['observations'] - check['exceptions']:,} of {check['observations']:,} "
            f"observations, to {check['largest_error']:.1g}. A call takes "
            f"{check['microseconds']:,.0f} microseconds."
        )


@cli.command()
@click.argument("runs", nargs=-1)
@click.option("--out", required=True, metavar="FILE.html")
@click.option("--group", "groups", multiple=True, metavar="NAME=FOLDER", help="Repeatable.")
@click.option("--csv", "tables", metavar="FOLDER", help="Also write the tables into a new folder.")
@click.option("--latex", metavar="FOLDER", help="The same as LaTeX.")
@click.option("--figures", metavar="FOLDER", help="Also write the figures into a new folder.")
@click.option("--figure-format", type=click.Choice(["pdf", "svg"]), default="pdf", help="Theirs.")
@click.option("--round-robin", is_flag=True, help="In a game, let the runs play each other too.")
@click.option(
    "--cross-play", is_flag=True, help="In a team, let the runs play with each other too."
)
@click.option(
    "--player",
    "players",
    multiple=True,
    metavar="NAME",
    help="One more for either of those, such as RUN@best, random or minimax:2. Repeatable.",
)
@click.option("--env", metavar="ID", help="Their environment, if that is your own.")
@click.option("--games", type=_Whole(2), metavar="N", help="Games of each pair. Default: 100.")
@_openings_option
@_partner_agents_option
def report(
    runs: Sequence[str], groups: Sequence[str], out: str, tables: str | None, **games: Any
) -> None:
    """Compare RUNS, or folders of runs, on one page. Those that differ only by seed are a group."""
    named: dict[str, list[str]] = {}
    for text in groups:
        name, _, place = text.partition("=")
        if not name or not place:
            raise InputError(f"--group needs NAME=FOLDER, but got {brief(text)}.")
        named.setdefault(name, []).append(place)
    written = tfddpg.report(runs, out, groups=named, csv=tables, **games)
    for line in [*(row["verdict"] for row in written.tables["verdicts"]), *written.cautions]:
        click.echo(line)
    for row in written.tables.get("ratings", ()):
        click.echo(f"{row['rating']:+6} Elo ({row['from']:+} to {row['to']:+})  {row['player']}")
    click.echo(f"Wrote {out}.")


@cli.command()
@click.argument("algorithm")
@click.option("--env", metavar="ID", help=_ENV_HELP)
@click.option("--trials", type=_Whole(1), default=20, show_default=True, metavar="N")
@click.option("--steps", type=_Whole(), help="Environment steps of each trial.")
@click.option("--space", metavar="FILE", help="Your own search space, as JSON, YAML or TOML.")
@click.option(
    "--fresh-seeds",
    type=_Whole(0, 1000),
    default=3,
    show_default=True,
    metavar="N",
    help="Seeds on which the winner is trained again.",
)
@click.option("--seed", type=_Whole(), metavar="S", help="Decides the trials. Default: 0.")
@click.option("--dir", "folder", metavar="STUDY", help="Default: the usual run folder with -tune.")
@_jobs_option
@_ray_option
@_config_option
@_set_option("A setting for all trials, which is then not searched. Repeatable.")
def tune(algorithm: str, env: str | None, trials: int, fresh_seeds: int, **given: Any) -> None:
    """Search for good settings of ALGORITHM. The same command again resumes the study."""
    from tfddpg.cli.settings import gather
    from tfddpg.core.config_file import read_config
    from tfddpg.envs.references import require_installed

    require_installed("Tuning", "optuna")
    from tfddpg.experiments.tuning import Tuning

    flags = {name: given[name] for name in ("steps", "seed")}
    settings = gather(given["config_file"], given["assignments"], flags, algorithm, env)
    space = None if given["space"] is None else read_config(given["space"])
    where = given["jobs"], given["ray_address"]
    Tuning(algorithm, env, given["folder"], settings, space, *where).run(trials, fresh_seeds)


@cli.command()
@click.option("--env", required=True, metavar="ID", help=_ENV_HELP)
@_set_option("env_kwargs.NAME, max_episode_steps, action_repeat or wrappers. Repeatable.")
def check(env: str, assignments: Sequence[str]) -> None:
    """Try an environment, and say what would spoil learning and which algorithms fit."""
    from tfddpg.cli.check import check_env

    check_env(env, assignments)


@cli.command()
@click.argument("run")
@_json_option
def inspect(run: str, as_json: bool) -> None:
    """Show what RUN holds."""
    from tfddpg.cli.inspect import inspect_run

    inspect_run(run, as_json)


@cli.command()
@click.argument("algorithm")
@click.option("--env", metavar="ID", help="Show the values that this environment gets.")
@_config_option
@_set_option("Show the result of this setting. Repeatable.")
def config(
    algorithm: str, env: str | None, config_file: str | None, assignments: Sequence[str]
) -> None:
    """List every setting of ALGORITHM, its value, source and meaning, as a YAML config file."""
    from tfddpg.cli.settings import show_settings

    show_settings(algorithm, env, config_file, assignments)


@cli.command()
def envs() -> None:
    """List the built-in tasks, the tasks with presets, and the other ids."""
    from tfddpg.cli.envs import show_envs

    show_envs()


def _fail(error: Exception, status: int) -> NoReturn:
    click.echo(f"tfddpg: error: {error}", err=True)
    sys.exit(status)


def _print_any_letter() -> None:
    """Output that Windows sends to a file is UTF-8 too, and no path makes printing fail."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            encoding = "utf-8" if sys.platform == "win32" else stream.encoding
            stream.reconfigure(encoding=encoding, errors="backslashreplace")


@from_here()
def main(arguments: Sequence[str] | None = None) -> NoReturn:
    """Run a command and exit: 0 done, 2 bad input, 1 failed, 130 or 143 after a signal."""
    _print_any_letter()
    before = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        status = cli.main(arguments, prog_name="tfddpg", standalone_mode=False)
    except click.ClickException as error:
        error.show()
        if isinstance(error, click.NoSuchOption) and error.ctx and error.ctx.command is train:
            click.echo("Other settings are given as --set NAME=VALUE.", err=True)
        sys.exit(error.exit_code)
    except InputError as error:
        _fail(error, 2)
    except RunError as error:
        _fail(error, 1)
    except (click.Abort, KeyboardInterrupt):
        sys.exit(130)
    finally:
        signal.signal(signal.SIGTERM, before)
    sys.exit(status or 0)
