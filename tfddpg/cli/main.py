"""The command line. Each command imports what it needs itself, so that `--help` is instant."""

import signal
import sys
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import click

import tfddpg
from tfddpg.core.errors import InputError, RunError

_ENV_HELP = "A Gymnasium or PettingZoo id, a built-in name, module:callable or file.py:callable."


def _set_option(meaning: str) -> Callable[..., Any]:
    return click.option("--set", "assignments", multiple=True, metavar="NAME=VALUE", help=meaning)


_config_option = click.option(
    "--config", "config_file", metavar="FILE", help="Settings as JSON, YAML or TOML."
)
_stored_set_option = _set_option(
    "env_kwargs.NAME, max_episode_steps, num_simulations, a model of your own and the like. "
    "Repeatable."
)
_policy_option = click.option(
    "--policy", metavar="NAME", help="Of a league: learner-0 (default), step-N, mixture or average."
)
_json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")


class _Steps(click.ParamType):  # type: ignore[type-arg]
    """A whole number, which may be written 50000, 50_000 or 5e4."""

    name = "N"

    def convert(self, value: Any, param: Any, ctx: Any) -> int:
        try:
            number = float(value)
        except ValueError:
            number = 0.5
        if not number.is_integer():
            self.fail(f"{value!r} is not a whole number.", param, ctx)
        return int(number)


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(tfddpg.__version__, prog_name="tfddpg")
def cli() -> None:
    """Reinforcement learning on TensorFlow."""


@cli.command()
@click.argument("algorithm")
@click.option("--env", metavar="ID", help=_ENV_HELP)
@click.option("--steps", type=_Steps(), help="Total environment steps, resumed ones included.")
@click.option("--seed", type=int, metavar="S", help="Decides every random number. Default: 0.")
@click.option("--dir", "folder", metavar="RUN", help="Default: models_<algorithm>/<env>-seed<S>.")
@click.option("--num-envs", type=_Steps(), help="Environments stepped side by side.")
@click.option("--checkpoint-every", type=_Steps(), help="Steps between checkpoints.")
@click.option("--eval-every", type=_Steps(), help="Steps between evaluations; 0 for none.")
@click.option("--eval-env", metavar="ID", help="A separate environment that picks the best policy.")
@click.option(
    "--init-from", metavar="RUN", help="Start from another run's weights and normalisers."
)
@_config_option
@_set_option("Any setting that `tfddpg config` lists. Repeatable; wins over the file.")
def train(
    algorithm: str,
    env: str | None,
    folder: str | None,
    config_file: str | None,
    assignments: Sequence[str],
    **flags: Any,
) -> None:
    """Train ALGORITHM. The same command again resumes the run."""
    from tfddpg.cli.settings import gather

    tfddpg.train(algorithm, env, dir=folder, config=gather(config_file, assignments, flags))


@cli.command("eval")
@click.argument("run")
@click.option("--env", metavar="ID", help=_ENV_HELP + " Default: the run's, if it is an id.")
@_stored_set_option
@_policy_option
@click.option(
    "--opponent",
    metavar="NAME",
    help="In a game: random, scripted, minimax[:DEPTH], a snapshot, another RUN[@POLICY] or "
    "file.py:function. Several may have commas between.",
)
@click.option("--video", metavar="FILE", help="Also record the episodes, as .mp4 or .gif.")
@click.option("--episodes", type=click.IntRange(min=1), default=10, show_default=True, metavar="N")
@click.option("--seed", type=click.IntRange(min=0), default=0, show_default=True, metavar="S")
@click.option("--checkpoint", default="last", show_default=True, metavar="last|best|STEP")
@_json_option
def evaluate(**options: Any) -> None:
    """Play episodes with the policy of RUN, without exploration."""
    from tfddpg.cli.evaluate import evaluate_run

    evaluate_run(**options)


@cli.command()
@click.argument("run")
@click.option("--env", metavar="ID", help=_ENV_HELP + " Default: the run's, if it is an id.")
@_stored_set_option
@click.option("--checkpoint", default="last", show_default=True, metavar="last|best|STEP")
@_policy_option
@click.option("--second", is_flag=True, help="Let the agent begin.")
def play(**options: Any) -> None:
    """Play a board game against the policy of RUN, in the terminal."""
    from tfddpg.cli.play import play_run

    play_run(**options)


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
    """List every setting of ALGORITHM, its value and its meaning, as a YAML config file."""
    from tfddpg.cli.settings import gather, show_settings

    show_settings(algorithm, env, gather(config_file, assignments, {}))


@cli.command()
def envs() -> None:
    """List the built-in tasks, the tasks with presets, and the other ids."""
    from tfddpg.cli.envs import show_envs

    show_envs()


def _fail(error: Exception, status: int) -> NoReturn:
    click.echo(f"tfddpg: error: {error}", err=True)
    sys.exit(status)


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    """Run a command and exit: 0 done, 2 bad input, 1 failed, 130 or 143 after a signal."""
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
