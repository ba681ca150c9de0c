"""The settings of the run around a learner: its environments, checkpoints, evaluations and logs."""

from collections.abc import Callable, Mapping
from typing import Annotated, Any, ClassVar, Literal

from pydantic import PlainSerializer, field_validator

from tfddpg.core.arguments import EnvKwargs
from tfddpg.core.device_names import DeviceName
from tfddpg.core.settings import (
    MAX_STEPS,
    Names,
    Settings,
    setting,
)
from tfddpg.core.wrapper_setting import Wrappers

#: The setting that does the work of each of Gymnasium's normalising wrappers.
NORMALISERS = {
    "NormalizeObservation": "normalize_observations",
    "NormalizeReward": "normalize_rewards",
}
USUAL_EVAL_SHARE = 0.1
USUAL_EVAL_MAX_STEPS = 10_000
#: What a setting holds in place of code that was passed from Python.
OBJECT = "(object)"
#: The user's function, or text that names one.
OwnCode = Annotated[
    str | Callable[..., Any] | None, PlainSerializer(lambda x: OBJECT if callable(x) else x)
]


class TaskSettings(Settings):
    """What turns an environment into the task that the agent meets."""

    env_kwargs: EnvKwargs = setting(
        {}, "Arguments for the environment's constructor, set as env_kwargs.NAME.", fixed=True
    )
    exact_arguments: bool = setting(
        True,
        "A resume compares env_kwargs and the wrappers' arguments by their types too. It is false "
        "only in runs of format 1, whose arguments pass through JSON.",
        internal=True,
        fixed=True,
    )
    max_episode_steps: int | None = setting(
        None, "A time limit for episodes, in place of the environment's own.", ge=1, fixed=True
    )
    tuple_agents: bool = setting(
        False,
        "If both spaces of a Gymnasium environment are Tuples, each entry is one agent's.",
        fixed=True,
    )
    her_checks_rewards: bool = setting(
        False,
        "Stop if a wrapper changes a step's goals or reward. A new run with hindsight turns it on "
        "if one lies around whatever has compute_reward.",
    )
    single_agent: bool = setting(
        False,
        "A PettingZoo environment with just one agent is played as a Gymnasium one.",
        internal=True,
        fixed=True,
    )
    pad_spaces: bool = setting(
        False,
        "Pad a team's vectors and Discrete actions to one size, so that unlike agents compile as "
        "one group. predict and exports still take each agent's own.",
        fixed=True,
    )
    action_repeat: int = setting(
        1,
        "Steps of the task for which each action is held. Their rewards are summed, and together "
        "they count as one step of the run.",
        ge=1,
        le=10_000,
        fixed=True,
    )
    wrappers: Wrappers = setting(
        (),
        "Gymnasium wrappers, innermost first, as in [ClipAction, {ClipReward: {max_reward: 1}}]. "
        "Name your own as file.py:Class.",
        fixed=True,
    )
    shield: OwnCode = setting(
        None,
        "Your function of an observation and an action, as file.py:function. The action that it "
        "returns is applied in that one's place. A team's takes and returns dicts by agent.",
        fixed=True,
    )
    atari_preprocessing: bool = setting(
        False,
        "Hold each action of an Atari game for 4 frames, and show the brighter of the last two. A "
        "new run on a game's id turns it on, with 4 stacked grey frames of 84x84.",
        fixed=True,
    )
    atari_noop_max: int = setting(
        30, "A game begins with up to this many idle frames.", ge=0, le=10_000, fixed=True
    )
    atari_life_loss: bool = setting(
        True, "Learning takes a lost life for the end of an episode.", fixed=True
    )
    atari_clip_reward: bool = setting(True, "Learning sees only each reward's sign.", fixed=True)
    absorbed_wrappers: Names | None = setting(
        None,
        "Those of NormalizeObservation and NormalizeReward around the environment that are "
        "switched off, because the agent's own normalisers do their work. By default, all that "
        "can be.",
        internal=True,
        fixed=True,
    )
    hidden_masks: bool = setting(
        True,
        "Obey an action mask that a wrapper such as FlattenObservation hides.",
        internal=True,
        fixed=True,
    )
    env_seeding: Literal["auto", "each_episode", "once"] = setting(
        "auto",
        "Which resets get a seed. auto follows Gymnasium, and seeds only the first of your own "
        "environment. With once, its copies also share out the episodes that follow. each_episode "
        "seeds them all.",
        fixed=True,
    )

    only_with: ClassVar[Mapping[str, str]] = {
        "atari_preprocessing=true": "atari_noop_max atari_life_loss atari_clip_reward",
        "tuples": "tuple_agents",
        "padding": "pad_spaces",
    }

    @field_validator("absorbed_wrappers")
    @classmethod
    def _can_be_absorbed(cls, names: tuple[str, ...] | None) -> tuple[str, ...] | None:
        if set(names or ()) - NORMALISERS.keys():
            raise ValueError(f"it can hold only {' and '.join(NORMALISERS)}")
        return names


class RunSettings(TaskSettings):
    """The run around the learner."""

    steps: int | None = setting(
        100_000,
        "Total environment steps of the run, including those from before it was resumed. null "
        "means no limit.",
        ge=1,
        le=MAX_STEPS,
    )
    seed: int = setting(
        0, "The seed from which every random number of the run is derived.", ge=0, fixed=True
    )
    num_envs: int = setting(
        1,
        "The number of copies of the environment that are stepped side by side.",
        ge=1,
        le=2**20,
        fixed=True,
    )
    subprocesses: int = setting(
        0,
        "The number of processes that step the environments, which helps with slow ones. With 0 "
        "they are stepped in the main process.",
        ge=0,
    )
    step_in_main: bool = setting(
        False,
        "Beside its subprocesses, the main process steps a share of the environments itself. With "
        "one subprocess fewer than there are cores, that is the quickest way for cheap steps.",
    )
    workers: int = setting(
        0,
        "The number of Ray workers that step the environments, each with a copy of the policy.",
        ge=0,
    )
    step_timeout: float | None = setting(
        600.0,
        "Seconds after which a step or reset of Python environments counts as hung.",
        gt=0,
        le=1e6,
    )
    device: DeviceName = setting(
        "auto",
        "auto, cpu, gpu, gpu:1, or any name of TensorFlow's, such as /device:GPU:1. cuda is gpu "
        "if there is one, else cpu.",
    )
    threads: int | None = setting(
        None, "Threads for TensorFlow's arithmetic. By default, one for each core.", ge=1, le=4096
    )
    deterministic_ops: bool = setting(
        True,
        "On a GPU, use only operations that give the same bits each time, which an exact resume "
        "needs. Turn it off for a faster search, or for a layer that has no such operation.",
    )
    preset: Literal["auto", "fast", "none", "sb3", "ported"] = setting(
        "auto",
        "auto applies the preset for the task, for images or for vectors. fast reaches a good "
        "return in the least time, where steps are cheap. none applies no preset. sb3 gives "
        "Stable-Baselines3's defaults. ported is what CommonPower's configs take: our defaults, "
        "with Stable-Baselines3's image networks and action scaling.",
        fixed=True,
    )
    end_by_clock: bool = setting(
        True,
        "If the observation holds a clock that shows the time limit, learning takes that limit for "
        "the task's end. No critic could learn the value of an observation that nothing follows.",
        fixed=True,
    )
    restore_env: Literal["replay", "reset"] = setting(
        "replay",
        "What a resumed run does with the episode that was in progress: replay it from its "
        "seed, or reset and begin a new one, as real hardware needs.",
    )
    init_from: str | None = setting(
        None,
        "The folder of another run, whose weights and normalisers this new run starts from. "
        "RUN@best and RUN@STEP choose a checkpoint.",
        fixed=True,
    )
    checkpoint_every: int | None = setting(
        None,
        "Steps between checkpoints. By default 10,000, or more if saving would take over 0.5% of "
        "the time. 0 saves only by the clock and at the end.",
        ge=0,
    )
    checkpoint_minutes: float = setting(
        10.0, "The longest time between two checkpoints, in minutes.", gt=0
    )
    keep_checkpoints: int = setting(3, "How many of the newest checkpoints are kept.", ge=1)
    weight_averaging: float = setting(
        0.0,
        "The policy that is evaluated, saved and returned is a running average of the one that "
        "trains, over about this last share of the steps so far. With 0 it is that one itself.",
        ge=0,
        le=1,
        fixed=True,
    )
    eval_every: int | None = setting(
        None,
        "Steps between evaluations. 0 turns evaluation off. By default, eval_min_interval and "
        "eval_share decide.",
        ge=0,
    )
    eval_min_interval: int = setting(
        5_000, "The fewest steps between evaluations, unless eval_every is set.", ge=1
    )
    eval_share: float | None = setting(
        None,
        "Evaluations are skipped so that their steps stay within this share of the training "
        f"steps. By default it is {USUAL_EVAL_SHARE}, or with eval_every none is skipped.",
        gt=0,
    )
    eval_episodes: int = setting(10, "Episodes per evaluation during training.", ge=1)
    eval_num_envs: int = setting(
        1,
        "The number of Python environments that play evaluation episodes side by side. They "
        "play the same episodes.",
        ge=1,
        le=2**16,
    )
    eval_max_steps: int | None = setting(
        None,
        "Steps after which an evaluation episode that has not ended is cut. By default 10,000, or "
        "if that is more the task's time limit, or twice the longest episode of training.",
        ge=1,
    )
    eval_env: str | None = setting(
        None,
        "A separate environment for evaluation, which then decides the best checkpoint.",
        fixed=True,
    )
    eval_env_kwargs: EnvKwargs = setting(
        {},
        "Arguments with which evaluations and `tfddpg eval` make the environment, on top of "
        "env_kwargs. They can select held-out data.",
        fixed=True,
    )
    eval_options: tuple[EnvKwargs, ...] = setting(
        (),
        "Options for reset, as in [{day: 1}, {day: 2}]. An evaluation plays one episode with "
        "each, in place of eval_episodes.",
        fixed=True,
    )
    baseline: OwnCode = setting(
        None,
        "What each evaluation is compared with, on the same episodes: your controller as "
        "file.py:function, random, or an export.",
    )
    eval_in_place: bool = setting(
        False,
        "Evaluate on the training environment, between its episodes. Use it where a second "
        "environment cannot exist.",
    )
    log_every: int = setting(1_000, "Steps between points on the loss and speed curves.", ge=1)
    log_info: Names = setting(
        (), "Keys of the environment's `info` to plot and to total by episode."
    )
    observation_names: Names = setting(
        (), "A name for each number of the observation, for trajectories and `tfddpg explain`."
    )
    action_names: Names = setting((), "The same for each number of the action.")
    video_every: int = setting(
        0, "Steps between video clips of the policy in TensorBoard. 0 records none.", ge=0
    )
    seconds_per_frame: float | None = setting(
        None,
        "How long a video shows each step of the task. By default, by its render_fps.",
        ge=0.01,
        le=60,
    )
    progress: bool = setting(True, "Show the progress bar and the opening and closing lines.")

    only_with: ClassVar[Mapping[str, str]] = {
        "eval_every=null": "eval_min_interval",
        "eval_every!=0": "eval_share eval_episodes eval_num_envs eval_env eval_in_place baseline",
    }

    @property
    def last_step(self) -> int:
        """`steps`, or with no limit a step that no run reaches."""
        return self.steps or MAX_STEPS

    @property
    def eval_interval(self) -> int:
        """The fewest steps between two evaluations. 0 if there are none."""
        return self.eval_min_interval if self.eval_every is None else self.eval_every

    @property
    def eval_budget(self) -> float | None:
        """`eval_share`, with its default worked out. None skips no evaluation."""
        return self.eval_share or (USUAL_EVAL_SHARE if self.eval_every is None else None)
