"""`tfddpg.train`."""

import io
import os
import sys
import sysconfig
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing, redirect_stderr
from pathlib import Path
from shutil import which
from typing import Any

from tfddpg.algorithms.registry import algorithms_of, portable, resolve
from tfddpg.core.config import OBJECT, AlgorithmConfig
from tfddpg.core.device_names import may_leave_the_host
from tfddpg.core.errors import InputError, brief, notice, say
from tfddpg.core.interfaces import Agent
from tfddpg.core.paths import from_here, quoted, shown, starting_directory
from tfddpg.envs.adapters.instance import NoEnvironment
from tfddpg.envs.adapters.watchdog import watched
from tfddpg.envs.source import EnvLike
from tfddpg.run.evaluate.results import Comparison
from tfddpg.run.evaluate.verdicts import verdict_lines
from tfddpg.run.image_settings import describe_inputs
from tfddpg.run.loop import Loop, is_finished
from tfddpg.run.own_code import checked_agent, portable_models, take_models, with_slashes
from tfddpg.run.plan import Plan, make_plan
from tfddpg.run.progress import Callback
from tfddpg.run.remote.cluster import connected
from tfddpg.run.remote.messages import WorkerSpec
from tfddpg.run.remote.pool import WorkerPool
from tfddpg.run.settings import ConfigLike, explicit_settings, report_changes
from tfddpg.run.signals import StopRequest, deadline_after
from tfddpg.run.trained import TrainedAgent, from_checkpoint


@from_here()
def train(
    algorithm: Any,
    env: EnvLike | None = None,
    *,
    steps: int | None = None,
    seed: int | None = None,
    dir: str | os.PathLike[str] | None = None,
    config: ConfigLike = None,
    callback: Callback | Sequence[Callback] | None = None,
    eval_env: EnvLike | None = None,
    init_from: str | os.PathLike[str] | None = None,
    models: Mapping[str, Any] | None = None,
    ray_address: str | None = None,
    minutes: float | None = None,
    overwrite: bool = False,
    dataset: Any = None,
) -> TrainedAgent:
    """Train, or resume the run that is already in the folder.

    Args:
        algorithm: A name such as "ddpg", or one of your own: a class, or `file.py:Class`.
        env: An id, `module:callable`, `file.py:callable`, an environment, or a function that makes
            one. By default the run's own, or for a new run the algorithm's demonstration task.
        steps: Total environment steps of the run, resumed ones included.
        seed: Decides every random number.
        dir: The run's folder. By default `models_<algorithm>/<env>-seed<seed>`.
        config: Settings as a dict, a config object, or a JSON, YAML or TOML file; or a list of
            those, of which later ones win.
        callback: Called with a `Progress` after each iteration. Returning False stops the run.
        eval_env: A separate environment that picks the best policy.
        init_from: A run whose weights and normalisers a new run starts from.
        models: Parts of your own by role, such as `{"encoder": model}`. Each is a Keras layer or
            a function that makes one. Under "auxiliary" go an extra loss or an intrinsic reward.
        ray_address: The Ray cluster for the `workers` of `config`. By default, a local one.
        minutes: Stop and save this long after the call. Unless `steps` is given, here or in
            `config`, there is then no step limit.
        overwrite: Start again in place of the run in the folder, with none of its settings. Only
            what tfddpg wrote there is removed, and only once all input has been checked.
        dataset: A log to learn from: a CSV file, or a Minari dataset or its folder or id.

    Raises:
        InputError: Before training, if a setting, the environment or the folder will not do.
        RunError: If the environment gives bad data, learning diverges, or the disk is full.
        KeyboardInterrupt: After Ctrl-C, once a checkpoint is written. SIGTERM gives `SystemExit`.
    """
    deadline = deadline_after(minutes)
    callbacks = list(callback) if isinstance(callback, Sequence) else [callback] if callback else []
    if not all(map(callable, callbacks)):
        raise InputError(
            f"callback should be a function or a list of them, but is {brief(callback)}."
        )
    if not isinstance(overwrite, bool):
        raise InputError(f"overwrite should be True or False, but is {brief(overwrite)}.")
    algorithm = resolve(algorithm)
    named = dataset is None or isinstance(dataset, str | os.PathLike)
    options = {"steps": steps, "seed": seed, "init_from": init_from}
    options["dataset"], log = (dataset, None) if named else (OBJECT, dataset)
    explicit = explicit_settings(algorithm, config, env, dir, **options)
    if minutes is not None:
        explicit.setdefault("steps", None)
    explicit, models = take_models(explicit, models)
    env, eval_env = with_slashes(env), with_slashes(eval_env)
    for name in explicit.keys() & {"wrappers", "eval_env", "shield", "baseline", *models}:
        explicit[name] = with_slashes(explicit[name])
    with ExitStack() as stack:
        plan = make_plan(algorithm, env, eval_env, explicit, models, dir, stack, overwrite, log)
        if ray_address and not plan.config.workers:
            raise InputError("--ray-address is for --workers or --seeds. Give one of those too.")
        if plan.resume and is_finished(plan):
            notice(
                f"{plan.writer.folder} has already done {plan.resume.manifest.time_step:,} "
                "steps, so nothing was trained or changed. Raise --steps to go on, or start again "
                "with --overwrite."
            )
            named_now = {"shield": plan.config.shield, "wrappers": plan.config.wrappers}
            finished = from_checkpoint(plan.resume, models, plan.config.device, named_now)
            finished.env = plan.source.given
            return finished
        _announce(plan)
        ray = None
        if plan.config.workers:
            ray = stack.enter_context(connected(ray_address, plan.config.workers))
        from tfddpg.runtime.devices import on_device, use_threads  # TensorFlow loads only now

        use_threads(plan.config.threads)
        stack.enter_context(on_device(plan.config.device, plan.config.deterministic_ops))
        if may_leave_the_host(plan.config.device):
            with redirect_stderr(io.StringIO()):  # its notices have been given
                plan.config.check(plan.spec, plan.identity.env)
        _name_the_device(plan.config, explicit)
        agent = checked_agent(algorithm, plan.spec, plan.config)
        workers = ray and stack.enter_context(closing(_workers(ray, plan, agent)))
        with StopRequest(deadline) as stop, watched(plan.config.step_timeout):
            loop = Loop(plan, agent, stop, workers)
            loop.run(callbacks)
        _conclude(plan, loop, overwrite, in_haste=stop() and not stop.is_late)
    stop.honour()
    return loop.trained


def _workers(ray: Any, plan: Plan, agent: Agent) -> WorkerPool:
    config, settings = plan.config, plan.config.to_json()
    algorithms = list(map(portable, algorithms_of(plan.identity.algorithm, settings)))
    settings["shield"] = config.shield  # it may be a function
    task = algorithms, plan.source.given, settings, portable_models(config), plan.spec
    spec = WorkerSpec(*task, str(starting_directory()))
    return WorkerPool(ray, spec, agent.rollout_length, agent.runs_in_graph)


def _name_the_device(config: AlgorithmConfig, explicit: Mapping[str, Any]) -> None:
    from tfddpg.runtime.devices import device_name, report_precision

    report_precision(config.mixed_precision and "mixed_precision" in explicit)
    if config.progress:
        say(f"Device: {device_name()}", sys.stdout)


def _command(program: str) -> str:
    """How to call a program of this environment, whether or not that has been activated."""
    own = which(program, path=sysconfig.get_path("scripts"))
    return program if own in (None, which(program)) else quoted(shown(Path(str(own))))


def _tell(text: str) -> None:
    """Print it, with escapes for the letters of a path that the output's encoding lacks."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    say(text.encode(encoding, "backslashreplace").decode(encoding), sys.stdout)


def _announce(plan: Plan) -> None:
    report_changes(plan.changes)
    if plan.config.progress:
        task = "a log" if plan.identity.env == NoEnvironment.__name__ else plan.identity.env
        what, path = f"{plan.identity.algorithm} on {task}", str(plan.writer.folder)
        length = f"for {plan.config.steps:,} steps" if plan.config.steps else "with no step limit"
        line = f"Training {what} {length} in {path}"
        if plan.resume:
            line = f"Resuming {what} from step {plan.resume.manifest.time_step:,} in {path}"
        line = "\n".join([line, *describe_inputs(plan.spec, plan.config)])
        if plan.dataset:
            line += f"\nThe log has {plan.dataset.steps:,} steps"
        if plan.dataset and plan.config.offline:
            line += ", and each step of this run is one update on them"
        if plan.config.atari_preprocessing:
            line += "\nThe game gets Atari's standard preprocessing, and reports show its own score"
        if plan.config.action_repeat > 1:
            line += f"\nEach step holds its action for {plan.config.action_repeat} of the task's"
        watch = f"{_command('tensorboard')} --logdir {quoted(path)}"
        _tell(f"{line}\nWatch it: {watch}")


def _compared(loop: Loop, config: AlgorithmConfig) -> Comparison | None:
    """The run is saved by now, and must not fail for the sake of a last line."""
    try:
        with watched(config.step_timeout):
            return loop.comparison()
    except Exception as error:  # an environment may not bear random actions
        notice(f"the policy could not be compared with random play: {error!r}.")
        return None


def _conclude(plan: Plan, loop: Loop, overwrote: bool, *, in_haste: bool) -> None:
    saved = loop.saved and shown(loop.saved)
    again = "again without --overwrite" if overwrote else "again"
    line = f"Done: {loop.steps:,} steps, saved as {saved}."
    if loop.steps < plan.config.last_step:
        line = f"Stopped at step {loop.steps:,} and saved {saved}. Run it {again} to resume."
    lines, limits = [line], plan.config.limits
    if loop.is_scored:
        last, best = (x and plan.config.as_shown(x) for x in (loop.last_score, loop.best_score))
        record = "" if best is None else f" (best {best:.4g})"
        lines[0] += f" Evaluation {plan.config.scored_by}: {last:.4g}{record}."
    result = loop.last_result if loop.is_scored else None
    if plan.config.progress:
        comparison = _compared(loop, plan.config) if result and not in_haste else None
        lines += verdict_lines(result, limits, comparison) if result else ()
        _tell("\n  ".join(lines))
    if result and loop.best_score is None:
        notice("no policy of this run has kept cost_limit in an evaluation, so it has no best one.")
    elif result and result.broken(limits):
        notice("the last policy breaks cost_limit. An earlier one kept it: use --checkpoint best.")
