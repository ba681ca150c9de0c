"""Making a run's environments: those that it trains on, and the one that it evaluates on."""

from collections.abc import Mapping
from contextlib import ExitStack
from functools import partial
from typing import Any

from tfddpg.core.arguments import Arguments
from tfddpg.core.config import AlgorithmConfig, RunSettings
from tfddpg.core.errors import InputError, listed, notice
from tfddpg.core.run_settings import TaskSettings
from tfddpg.core.settings import report_unused
from tfddpg.envs.adapters.gym_batch import GymBatch
from tfddpg.envs.adapters.instance import EnvInstance, NoEnvironment, spec_of
from tfddpg.envs.adapters.stepper import require_alike
from tfddpg.envs.adapters.subprocesses import Subprocesses
from tfddpg.envs.adapters.vector import NEXT_STEP, VectorView
from tfddpg.envs.references import require_installed
from tfddpg.envs.source import EnvLike, is_registered, tensor_form
from tfddpg.envs.task import Task, task_settings
from tfddpg.envs.tensor.env import GymView
from tfddpg.envs.tensor.game import GameView
from tfddpg.envs.tensor.team import ZooView
from tfddpg.run.collect.local import training_needs
from tfddpg.run.evaluate.video import frame_of


def _make(env: EnvLike, config: TaskSettings) -> EnvInstance:
    return Task(env).make(config)


def training_envs(
    task: Task, config: AlgorithmConfig, explicit: Mapping[str, Any], stack: ExitStack
) -> tuple[list[EnvInstance], Subprocesses | None]:
    """The environments in this process, and the subprocesses that step others in their place."""
    first = task.first(config)
    if config.offline:
        return [first], None
    spare = 0 < config.subprocesses < config.num_envs and not (config.workers or tensor_form(first))
    if not (shares := config.step_in_main and spare):
        reason = "it needs subprocesses, and more environments than those"
        report_unused({"step_in_main": reason}, config, explicit)
    if task.source.vector:
        return _in_the_vector(task, config), None
    if config.workers:
        _check_sharing("workers", task, config)
        report_unused({"subprocesses": "workers step the environments"}, config, explicit)
        return [first], None
    if tensor_form(first):
        names = "subprocesses", "restore_env", "eval_in_place", "eval_num_envs"
        report_unused(
            dict.fromkeys(names, "the environment is written in TensorFlow"), config, explicit
        )
        return [first], None
    if config.subprocesses:
        _check_sharing("subprocesses", task, config)
        if isinstance(first.unwrapped, GymView | ZooView | GameView):
            raise InputError(
                "An environment written in TensorFlow cannot run in subprocesses. Leave them at 0, "
                "and take off its wrappers so that it compiles."
            )
        making = task_settings(config)
        make = partial(_make, task.source.given, making)
        sizes, needs = (
            (config.num_envs, config.subprocesses),
            training_needs(config, spec_of(first)),
        )
        here = partial(_further_envs, task, config) if shares else None
        others = Subprocesses(make, spec_of(first), *sizes, needs, here)
        stack.callback(others.close)
        return [first], others
    return [first, *_further_envs(task, config, config.num_envs - 1)], None


def _further_envs(task: Task, config: AlgorithmConfig, count: int) -> list[EnvInstance]:
    envs = [task.make(config) for _ in range(count)]
    require_alike([task.first(config), *envs])
    return envs


def _in_the_vector(task: Task, config: AlgorithmConfig) -> list[EnvInstance]:
    first, vector = task.first(config), task.source.vector
    if config.num_envs != vector.num_envs or config.subprocesses or config.workers:
        raise InputError(
            f"This vector environment steps its own {vector.num_envs} environments, but num_envs "
            f"is {config.num_envs}, subprocesses {config.subprocesses} and workers "
            f"{config.workers}. Leave those out, or pass a function that makes one environment."
        )
    if not isinstance(first, VectorView):
        plain = task_settings(config, env_kwargs={})
        require_alike(envs := [first, *(_make(env, plain) for env in vector.envs[1:])])
        return envs
    if first.mode == NEXT_STEP and not (config.league_play or config.skips_padding):
        raise InputError(
            f"{config.title} cannot leave out the steps in which this vector environment only "
            "resets. Give it another autoreset_mode, or pass a function that makes one environment."
        )
    notice(
        "this vector environment resets itself, so a resumed run will begin new episodes. To "
        "resume exactly, pass a function that makes one environment, and set num_envs."
    )
    return [first]


def _check_sharing(name: str, task: Task, config: RunSettings) -> None:
    if (count := getattr(config, name)) > config.num_envs:
        raise InputError(
            f"{name}={count} needs at least that many environments, but num_envs is "
            f"{config.num_envs}. Raise --num-envs, or lower {name}."
        )
    if task.source.single or config.eval_in_place:
        raise InputError(
            f"Each of the {name} makes environments of its own, so it needs an id or a function, "
            f"and eval_in_place off. For one environment that exists already, leave {name} at 0."
        )


def clip_env(task: Task, config: RunSettings) -> EnvInstance | None:
    """The one that `video_every` films, once it has shown that it can be drawn."""
    if not config.video_every:
        return None
    require_installed("video_every", "imageio")
    drawing = config.env_kwargs | {"render_mode": "rgb_array"}
    env = task.make(config.model_copy(update={"env_kwargs": drawing}))
    GymBatch([env], config.seed, "clip").reset()
    frame_of(env)
    return env


def evaluation_envs(
    task: Task, config: AlgorithmConfig, given: EnvLike | None, stack: ExitStack
) -> list[EnvInstance]:
    """None if evaluation is off. It uses the first one where that is free, or is the only one."""
    first = task.first(config)
    if not config.eval_interval or (isinstance(first, NoEnvironment) and not config.eval_env):
        return []
    if config.eval_in_place and (config.eval_env or config.eval_env_kwargs or config.num_envs > 1):
        raise InputError(
            "eval_in_place is for when only one environment can exist, so it cannot be combined "
            "with eval_env, eval_env_kwargs or num_envs above 1. Leave one of them out."
        )
    held_out = config.env_kwargs | config.eval_env_kwargs
    another = partial(task.make, task_settings(config, env_kwargs=Arguments(held_out)))
    elsewhere = (
        config.subprocesses or config.workers or config.offline
    ) and not config.eval_env_kwargs
    makers = getattr(task.source.vector, "env_fns", None)
    if config.eval_env is None and makers and not config.eval_in_place:
        plain = task_settings(config, env_kwargs=config.eval_env_kwargs)
        another = partial(Task(makers[0], stack).make, plain)
    if config.eval_env is None:
        env = first if config.eval_in_place or elsewhere else another()
    elif given is None and not is_registered(config.eval_env):
        raise InputError(
            f"This run evaluates on your own code ({config.eval_env}), which tfddpg runs only when "
            "you name it. Pass --eval-env again, or --eval-every 0."
        )
    else:
        if left_out := [name for name in config.env_kwargs if name not in config.eval_env_kwargs]:
            notice(
                f"eval_env is made without {listed(left_out)} of env_kwargs. Give what it needs as "
                "eval_env_kwargs."
            )
        plain = task_settings(config, env_kwargs=config.eval_env_kwargs)
        another = partial(Task(given or config.eval_env, stack).make, plain)
        env = another()
    if not spec_of(first).accepts(spec_of(env)):
        raise InputError(
            f"The evaluation environment needs the spaces of the training one ({spec_of(first)}), "
            f"but has {spec_of(env)}."
        )
    if isinstance(env, VectorView):
        if env.vector_env is getattr(first, "vector_env", None):
            notice("the policy is evaluated only at the end, unless you pass an eval_env.")
            return [first]
        return [env]
    in_use = not elsewhere and not tensor_form(first)
    if env.unwrapped is first.unwrapped and config.num_envs > 1 and in_use:
        raise InputError("With num_envs above 1, evaluation needs an environment of its own.")
    count = 1 if tensor_form(env) else min(config.eval_num_envs, config.eval_episodes)
    envs = [first if env.unwrapped is first.unwrapped else env]
    if count > 1 and envs[0] is first and in_use:
        raise InputError("With eval_num_envs above 1, evaluation needs environments of its own.")
    envs += [another() for _ in range(count - 1)]
    require_alike(envs, "eval_num_envs")
    return envs
