"""The environment as the agent meets it. Every command, and `make_env`, gets it from here."""

from contextlib import ExitStack
from functools import partial
from typing import Any

import gymnasium as gym

from tfddpg.core.errors import InputError
from tfddpg.core.run_settings import TaskSettings
from tfddpg.envs.adapters.goal_check import with_goal_check
from tfddpg.envs.adapters.hidden_masks import tap_masks
from tfddpg.envs.adapters.instance import EnvInstance, GymEnv
from tfddpg.envs.adapters.layers import is_standard, wrappers_of
from tfddpg.envs.adapters.normalising import absorb
from tfddpg.envs.adapters.repeat import ActionRepeat
from tfddpg.envs.adapters.shield import Shield, TeamShield
from tfddpg.envs.adapters.solo import Solo
from tfddpg.envs.adapters.team import Team
from tfddpg.envs.adapters.tuple_team import TupleTeam, has_lists, has_tuples
from tfddpg.envs.adapters.vector import VectorView
from tfddpg.envs.adapters.wrappers import wrapped
from tfddpg.envs.integrations import commonpower
from tfddpg.envs.integrations.atari import AtariPreprocessing, SignReward, require_game
from tfddpg.envs.integrations.car_racing import HeldCarRacing, is_car_racing
from tfddpg.envs.providers import PROVIDERS
from tfddpg.envs.references import as_callable
from tfddpg.envs.source import EnvLike, EnvSource, inner_of

#: These change an environment in place, so it need not be made again for them.
_SET_IN_PLACE = "absorbed_wrappers", "pad_spaces", "env_seeding"
#: The packages whose environments have generators that only a seed reaches.
_NEED_SEEDS = (
    "pettingzoo.",
    "tfddpg.envs.",
    "tfddpg.ports.",
    *(f"{each.module}." for each in PROVIDERS),
)


def task_settings(config: TaskSettings, **changes: Any) -> TaskSettings:
    """Those of a run's settings that make its task."""
    own = {name: getattr(config, name) for name in TaskSettings.model_fields}
    return TaskSettings.model_construct(**own | changes)


class Task:
    """Makes copies of an environment, with held actions, wrappers and Atari's processing.

    Args:
        stack: It closes those that were made. Without one, that is the caller's job.
    """

    def __init__(self, env: EnvLike, stack: ExitStack | None = None) -> None:
        self.source = EnvSource(env)
        self._stack = stack
        self._first: tuple[TaskSettings, EnvInstance, ExitStack] | None = None

    def first(self, config: TaskSettings) -> EnvInstance:
        """One copy that is kept. It is made again only if its settings have changed."""
        settings = task_settings(config, **dict.fromkeys(_SET_IN_PLACE))
        if self._first is None or self._first[0] != settings:
            if self._first:
                self._first[2].close()
            own = self._stack.enter_context(ExitStack()) if self._stack else ExitStack()
            self._first = settings, self._make(config, own), own
        env = self._first[1]
        absorb(env, config.absorbed_wrappers)
        _set_padding(env, config.pad_spaces)
        return env

    def make(self, config: TaskSettings, **kwargs: Any) -> EnvInstance:
        """One more copy, whose constructor gets these further arguments."""
        return self._make(config, self._stack, **kwargs)

    def _make(self, config: TaskSettings, stack: ExitStack | None, **kwargs: Any) -> EnvInstance:
        source = self.source
        if config.atari_preprocessing:
            require_game(source.typed and source.typed.rpartition(":")[2])
            kwargs["frameskip"] = 1
        bare = source.make(config.env_kwargs | kwargs, config.max_episode_steps)
        try:
            env = _prepared(bare, config)
        except InputError:
            if not source.single:
                bare.close()
            raise
        if stack and not source.single:
            stack.callback((source.vector or env).close)
        return env


def _prepared(env: EnvInstance, config: TaskSettings) -> EnvInstance:
    """The bare task, then `action_repeat`, then the wrappers."""
    if isinstance(env, Team) and config.single_agent and len(env.agents) == 1:
        env = gym.wrappers.TimeLimit(Solo(env), env.limit) if env.limit else Solo(env)
    if not isinstance(env, Team | VectorView):
        env = _adapted(env, config.tuple_agents)
    if isinstance(env, Team):
        _check_team_settings(env, config)
        env.repeat = config.action_repeat
        _set_padding(env, config.pad_spaces)
        if config.shield:
            env.wrap(partial(TeamShield, correct=as_callable(config.shield)), "shield")
        return env
    if isinstance(env, VectorView):
        _check_vector_settings(config)
        for each in getattr(env.vector_env.unwrapped, "envs", ()):
            tap_masks(each, config.hidden_masks)
    if config.atari_preprocessing:
        env = AtariPreprocessing(env, config)
    tap_masks(env, config.hidden_masks)
    if config.action_repeat > 1:
        env = (HeldCarRacing if is_car_racing(env) else ActionRepeat)(env, config.action_repeat)
    clips = config.atari_preprocessing and config.atari_clip_reward
    ours: list[Any] = [SignReward] if clips else []
    ours += [partial(Shield, correct=as_callable(config.shield))] if config.shield else []
    env = wrapped(env, config.wrappers, ours)
    tap_masks(env, config.hidden_masks)
    absorb(env, config.absorbed_wrappers)
    return with_goal_check(env) if config.her_checks_rewards else env


def seeding_of(env: EnvInstance, setting: str) -> str:
    """`env_seeding`, where `auto` stays only for an environment that gets just its first seed.

    That is Gymnasium's convention, and a seed may take the user's code back to the start of its
    data. A library's environment is known not to mind, and some need a seed each time.
    """
    if setting != "auto":
        return setting
    inner = env.unwrapped
    if commonpower.is_commonpower(inner) or type(inner).__module__.startswith(_NEED_SEEDS):
        return "each_episode"
    return "each_episode" if all(map(is_standard, [inner, *wrappers_of(env)])) else "auto"


def _adapted(env: GymEnv, tuple_agents: bool) -> EnvInstance:
    """A Gymnasium environment as a team, if that is what it holds."""
    if powered := commonpower.is_commonpower(env.unwrapped):
        env = commonpower.seeded(env)
    if has_lists(env) or (tuple_agents and has_tuples(env)):
        return Team((commonpower.PowerTeam if powered else TupleTeam)(env))
    return env


def _set_padding(env: EnvInstance, wanted: bool) -> None:
    """Have a team's spec merge unlike agents or not. One in TensorFlow never does."""
    if isinstance(env, Team):
        env.pads = wanted and not inner_of(env)


def _check_team_settings(env: Team, config: TaskSettings) -> None:
    if config.wrappers:
        raise InputError(
            f"wrappers are for one agent, but {env.name} is a multi-agent environment. Wrap it "
            "inside a function that makes it, and pass that as --env file.py:function."
        )
    if env.turns and config.action_repeat > 1:
        raise InputError(
            f"action_repeat={config.action_repeat} needs players who act at every step, but "
            f"{env.name} is turn-based. Leave it at 1."
        )


def _check_vector_settings(config: TaskSettings) -> None:
    usual = {"wrappers": (), "action_repeat": 1, "max_episode_steps": None, "shield": None}
    for name in [name for name, value in usual.items() if getattr(config, name) != value]:
        raise InputError(
            f"{name} applies to each environment, and those inside this vector environment are out "
            "of reach. Leave it out, or pass a function that makes one environment, with num_envs."
        )
