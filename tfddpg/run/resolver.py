"""The settings of a new run. `train`, `config`, `tune` and `check` all get them from `resolve`.

Layers lie on top of each other in this order, and each value remembers its own:

1. the algorithm's defaults;
2. the presets;
3. what follows from the task, from the number of environments, and from the machine;
4. the run that `init_from` names;
5. the user's file, and then their flags.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from tfddpg.algorithms.registry import config_class
from tfddpg.core.config import AlgorithmConfig
from tfddpg.core.errors import InputError, notice
from tfddpg.core.limits import require_spaces_within_limits, require_within_limits
from tfddpg.core.machine import core_count
from tfddpg.core.settings import merge
from tfddpg.envs.adapters.instance import EnvInstance, name_of, spec_of
from tfddpg.envs.adapters.layers import wrappers_of
from tfddpg.envs.adapters.normalising import is_indifferent
from tfddpg.envs.adapters.starting import start_method
from tfddpg.envs.adapters.team import Team
from tfddpg.envs.integrations import openspiel
from tfddpg.envs.providers import provider_of
from tfddpg.envs.source import inner_of, is_typed_as_id, tensor_form
from tfddpg.envs.task import Task
from tfddpg.presets import Block
from tfddpg.run.goals import hindsight_settings
from tfddpg.run.image_settings import image_settings
from tfddpg.run.init_from import inherited_settings, require_fit, starting_point
from tfddpg.run.preset_choice import Layer, TaskFacts, preset_layers
from tfddpg.run.settings import decided, without_an_end
from tfddpg.run.tuple_teams import require_fitting_tuples
from tfddpg.run.wrapper_settings import absorbing_settings
from tfddpg.storage.checkpoint import Checkpoint

DEFAULT, USER = "default", "you"
#: The tasks whose steps cost more than a message to a subprocess does.
_SIMULATORS = "gymnasium.envs.mujoco.", "gymnasium.envs.box2d.", "ale_py."


class Resolved(NamedTuple):
    """A new run's settings, the source of each by name, and the checkpoint of `init_from`."""

    config: AlgorithmConfig
    sources: dict[str, str]
    init_from: Checkpoint | None = None


def resolve(algorithm: str, task: Task, explicit: Mapping[str, Any]) -> Resolved:
    """The settings that a new run on this task gets, given those that the user has set."""
    kind, explicit = config_class(algorithm), decided(explicit)
    start = starting_point(kind.layered(explicit).init_from, algorithm)
    inherited = inherited_settings(start, algorithm, explicit)
    given = {**inherited, **explicit}
    found = [Layer("the task", _form_of_the_task(task, kind.layered(given), given))]
    asked = kind.layered(found[0].values, given)
    env = task.first(asked)
    require_fitting_tuples(env, asked)
    source, name = task.source, name_of(env)
    single = source.single and not (tensor_form(env) or source.vector)
    wrapped = not all(map(is_indifferent, wrappers_of(env)))
    by_id, compiled = is_typed_as_id(source.typed, name), bool(tensor_form(env))
    facts = TaskFacts(name, spec_of(env), by_id, single, wrapped, compiled)
    require_spaces_within_limits(facts.spec, name)
    if start:
        require_fit(start, asked.init_from, facts.spec)
    if source.vector:
        found.append(Layer("the vector environment", {"num_envs": source.vector.num_envs}))
    found.append(Layer("the game", asked.for_task(env)))
    found.append(Layer("the task's goals", hindsight_settings(env, asked)))
    if not start:
        found.append(Layer("the observation space", image_settings(facts.spec, asked)))
    asked = kind.layered(*(layer.values for layer in found), given)
    found.append(Layer("the task's wrappers", absorbing_settings(env, asked)))
    found.append(Layer("init_from", inherited))

    config, sources, _ = layered_settings(kind, facts, explicit, found)
    if not (single or source.vector):
        machine = {n: x for n, x in _subprocesses(env, facts, config).items() if n not in explicit}
        config = config.model_copy(update=machine)
        sources |= dict.fromkeys(machine, "this machine")
    _mention_copies(facts, config, sources)
    return Resolved(config, sources, start)


def _form_of_the_task(task: Task, asked: AlgorithmConfig, given: Mapping[str, Any]) -> Block:
    """Where an environment can be had in two forms, the settings for the one that is needed."""
    is_openspiel = (task.source.typed or "").startswith(openspiel.PREFIX)
    settings: dict[str, Any] = (
        dict(openspiel.AS_AN_IMAGE) if is_openspiel and asked.image_keys else {}
    )
    env = task.first(type(asked).layered(settings, given))
    if isinstance(env, Team) and len(env.agents) == 1 and not env.spec.tuples:
        try:
            asked.check_players(env.spec, env.name)
        except InputError:
            settings["single_agent"] = not (asked.multi_agent or asked.has_members)
    return settings


def layered_settings(
    kind: type[AlgorithmConfig],
    task: TaskFacts | None,
    explicit: Mapping[str, Any],
    found: Sequence[Layer] = (),
) -> Resolved:
    """All of `resolve` that needs no environment. With no `task` there are no presets.

    Args:
        found: What the environment and `init_from` have added.
    """
    above = [*found, Layer(USER, kind.respelt(explicit))]
    asked = kind.layered(*(layer.values for layer in above))
    if not asked.exact_arguments:
        raise InputError("exact_arguments=false is only for runs of format 1. Leave it out.")
    require_within_limits(asked, explicit)
    beneath: list[Layer] = []
    if task:
        require_spaces_within_limits(task.spec, task.name)
        asked.check_players(task.spec, task.name)
        beneath = preset_layers(asked, task)
        beneath += _environment_layers(asked, task, beneath)
    layers = [*beneath, *above]
    config = kind.layered(*(layer.values for layer in layers))
    if config.steps is None:
        usual = merge({"steps": type(config).model_fields["steps"].default}, _merged(beneath))
        endless = without_an_end(config, explicit, usual["steps"])
        layers.append(Layer("having no step limit", endless))
        config = kind.layered(*(layer.values for layer in layers))
    require_within_limits(config)
    sources = dict.fromkeys(type(config).model_fields, DEFAULT)
    sources |= dict.fromkeys(config.model_fields_set, USER)  # one spelling may set two values
    for layer in layers:
        sources |= dict.fromkeys(merge(layer.values), layer.source)
    return Resolved(config, sources)


def _merged(layers: Sequence[Layer]) -> dict[str, Any]:
    return merge(*(layer.values for layer in layers))


def _environment_layers(
    asked: AlgorithmConfig, task: TaskFacts, presets: Sequence[Layer]
) -> list[Layer]:
    """How many environments there are. If they are fewer than a preset's, each plays for longer.

    A rollout, and with it the number of updates for each step, thus keeps the preset's size.
    """
    preset, layers = _merged(presets), []
    planned = preset.get("num_envs", type(asked).model_fields["num_envs"].default)
    is_general_team = any(layer.source == "preset for teams" for layer in presets)
    processes = max(asked.workers, asked.subprocesses)
    if "num_envs" in asked.model_fields_set:
        count, reason = asked.num_envs, USER
    elif task.single or (asked.eval_in_place and asked.eval_interval):
        count, reason = 1, "having only one environment"
    elif is_general_team and asked.preset == "auto" and not task.by_id:
        count, reason = max(1, processes), "your own code, which is not copied unasked"
    else:
        count, reason = max(planned, processes), "needing one for each process"
    if count != planned:
        layers.append(Layer(reason, {"num_envs": count}))
    if count < planned and "num_envs" in preset:
        setting = asked.rollout_setting
        length = preset.get(setting, type(asked).model_fields[setting].default)
        longer = -(-length * planned // count)
        layers.append(Layer(f"the preset's rollout, with num_envs={count}", {setting: longer}))
    return layers


def _subprocesses(env: EnvInstance, task: TaskFacts, config: AlgorithmConfig) -> dict[str, Any]:
    """Have several cores step the copies that a preset makes. It changes no result.

    A team's task gets every core, and a simulator with `preset=fast` gets two. A spawned process
    would not know an id that the user's own script has registered.
    """
    is_fast = config.preset == "fast"
    cores = min(core_count(), config.num_envs)
    if isinstance(env, Team) and (config.multi_agent or config.has_members):
        wanted = (is_fast or (config.preset == "auto" and task.by_id)) and not inner_of(env)
    else:
        wanted = is_fast and task.by_id and type(env.unwrapped).__module__.startswith(_SIMULATORS)
        cores = min(cores, 2)
    if not wanted or cores < 2 or config.workers or config.eval_in_place:
        return {}
    if start_method() != "fork" and not provider_of(task.name):
        return {}
    return {"subprocesses": cores - 1, "step_in_main": True}


def _mention_copies(task: TaskFacts, config: AlgorithmConfig, sources: Mapping[str, str]) -> None:
    if task.single and config.preset == "fast":
        notice(
            "preset=fast steps many copies of the environment, but this one object cannot be "
            "copied, so the run is slower and sees less varied data. Pass a function that makes "
            "one, as in tfddpg.train(..., env=lambda: MyEnv())."
        )
    elif config.preset == "auto" and sources["num_envs"] == "preset for teams":
        notice(
            f"stepping {config.num_envs} copies of {task.name}. Set num_envs for another number."
        )
