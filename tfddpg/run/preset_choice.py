"""Which presets a new run gets, by its task's name and spaces. Each applies whole or not at all."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

from tfddpg.core.config import AlgorithmConfig
from tfddpg.core.errors import InputError
from tfddpg.core.spec import EnvSpec
from tfddpg.envs.integrations import atari
from tfddpg.envs.providers import is_atari
from tfddpg.nn.inputs import Preprocessor
from tfddpg.presets import Block, settings_of
from tfddpg.run.conditions import Conditions

#: A preset with one of these changes what the networks are given, or how `predict` is called.
_RESHAPING = {"action_repeat", "frame_stack", "greyscale", "crop"}
#: One with any of these changes the task itself.
_REDEFINING = {"env_kwargs", "max_episode_steps"}


class TaskFacts(NamedTuple):
    """What is known of a task without playing it.

    Attributes:
        by_id: Whether the user has named it by its id, and has not made it with their own code.
        single: Whether only one copy of it can exist.
        wrapped: Whether a wrapper may change its observations or rewards.
        compiled: Whether it runs in the graph.
    """

    name: str
    spec: EnvSpec
    by_id: bool = False
    single: bool = False
    wrapped: bool = False
    compiled: bool = False


class Layer(NamedTuple):
    """Some settings, and where they come from."""

    source: str
    values: Mapping[str, Any]


def preset_layers(asked: AlgorithmConfig, task: TaskFacts) -> list[Layer]:
    """The presets that apply, of which later ones win."""
    screen = _atari_screen(asked, task)
    asked = asked.model_copy(
        update={name: x for name, x in screen.items() if name not in asked.model_fields_set}
    )
    holds = Conditions(asked, task.spec, task.compiled)
    layers = [("Atari's screen", screen), *_chosen(asked, task, holds)]
    return [Layer(f"preset for {purpose}", values) for purpose, values in layers if values]


def _atari_screen(asked: AlgorithmConfig, task: TaskFacts) -> Block:
    """For a game's own screen, unless the user prepares that."""
    if "atari_preprocessing" in asked.model_fields_set:
        return atari.SCREEN if asked.atari_preprocessing else {}
    untouched = task.by_id and not asked.wrappers and asked.action_repeat == 1
    if not (untouched and is_atari(task.name) and task.spec.solo.action.kind == "Discrete"):
        return {}
    return atari.SCREEN if Preprocessor(task.spec.solo.observation, asked).images else {}


def _chosen(
    asked: AlgorithmConfig, task: TaskFacts, holds: Conditions
) -> Iterator[tuple[str, Block]]:
    block = partial(_without_changed_defaults, type(asked), holds)
    if asked.preset in ("sb3", "ported"):
        yield "ported configs", block("ported_preset")
    if asked.preset == "sb3":
        if asked.sb3_preset is None:
            raise InputError(f"Stable-Baselines3 has no {asked.title}. Leave preset=sb3 out.")
        yield "Stable-Baselines3", block("sb3_preset")
    if asked.preset not in ("auto", "fast"):
        return

    is_auto = asked.preset == "auto"
    if is_auto and asked.atari_preprocessing and asked.atari_preset:
        yield "Atari", block("atari_preset")
    else:
        if holds("images"):
            yield "images", block("image_preset")
        if holds("images") and asked.policy != "MlpPolicy":
            yield "images", block("convolution_preset")
        own = _task_preset(asked, task, holds) if is_auto else {}
        is_general = not own or asked.task_preset(task.name).get("extends")
        if task.wrapped or is_general:
            yield "any units", block("units_preset")
        if is_general:
            yield from _general(asked, task, holds)
        yield task.name, own
    if getattr(asked, "her", False):
        yield "goals", block("goal_preset")
    if getattr(asked, "dataset", None):
        yield "datasets", block("dataset_preset")


def _general(
    asked: AlgorithmConfig, task: TaskFacts, holds: Conditions
) -> Iterator[tuple[str, Block]]:
    """What holds for all tasks of a kind."""
    block, spec = partial(_without_changed_defaults, type(asked), holds), task.spec
    for_teams = block("team_image_preset" if holds("images") else "team_preset")
    if spec.team and for_teams:
        yield "teams", for_teams
    elif asked.preset == "fast":
        yield "speed", _fast_preset(asked, task, holds)
    elif spec.turns:
        yield "games", block("game_preset")
    elif holds("vectors") and not spec.team:
        yield "vectors", block("vector_preset")


def _without_changed_defaults(
    kind: type[AlgorithmConfig], holds: Conditions, attribute: str
) -> dict[str, Any]:
    """A user's subclass keeps any default that it has changed, over a preset that it inherits."""
    settings = settings_of(getattr(kind, attribute), holds)
    bases = [base for base in kind.__mro__ if base.__module__.startswith("tfddpg.")]
    library: Any = bases[0]
    if getattr(kind, attribute) is not getattr(library, attribute):
        return settings
    own, usual = kind.model_fields, library.model_fields
    return {name: x for name, x in settings.items() if own[name].default == usual[name].default}


def _task_preset(asked: AlgorithmConfig, task: TaskFacts, holds: Conditions) -> Block:
    """The user's own code may rely on the task as it is, so it gets no preset that changes that."""
    preset = settings_of(asked.task_preset(task.name), holds)
    if not task.by_id and preset.keys() & (_RESHAPING | _REDEFINING):
        return {}
    return {} if asked.has_own_encoder and preset.keys() & _RESHAPING else preset


def _fast_preset(asked: AlgorithmConfig, task: TaskFacts, holds: Conditions) -> Block:
    envs = asked.num_envs if task.single or "num_envs" in asked.model_fields_set else None
    preset = asked.fast_image_preset if holds("images") else asked.fast_preset(task.spec, envs)
    if task.spec.team or not preset:
        who = "several agents" if task.spec.team else "one agent"
        inputs = "images" if holds("images") else "numbers"
        raise InputError(
            f"{asked.title} has no preset=fast for {who} and {inputs}, as in {task.name}. "
            "Leave it out."
        )
    return settings_of(preset, holds)
