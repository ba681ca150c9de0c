"""The settings that all algorithms have."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    Field,
    PrivateAttr,
    field_validator,
    model_validator,
)

from tfddpg.core.errors import InputError, brief, listed, suggestion
from tfddpg.core.records import CORRECTION_KEY, Requirements, State
from tfddpg.core.run_settings import NORMALISERS as NORMALISERS
from tfddpg.core.run_settings import OBJECT as OBJECT
from tfddpg.core.run_settings import RunSettings as RunSettings
from tfddpg.core.settings import (
    Count,
    Listed,
    Names,
    Settings,
    Widths,
    setting,
)
from tfddpg.core.spec import EnvSpec
from tfddpg.presets import with_presets

_FOR_TEAMS = "tuple_agents", "pad_spaces"
_FOR_ONE_AGENT = (
    *("wrappers", "atari_preprocessing", "atari_noop_max", "atari_life_loss", "atari_clip_reward"),
    *("her", "goal_selection_strategy", "n_sampled_goal", "her_extra_reward", "her_terminated"),
    *("dataset", "dataset_share", "dataset_columns"),
)

NETWORK_ROLES = tuple(
    f"{n}_{part}" for n in ("actor", "critic") for part in ("encoder", "torso", "head")
)
MUZERO_ROLES = "representation", "dynamics", "prediction"
#: The settings that can name a user's code, for which `models` may hold the object instead.
ROLES = "encoder", *NETWORK_ROLES, *MUZERO_ROLES, "auxiliary"


Side = Annotated[int, Field(ge=1, le=2**14)]
Offset = Annotated[int, Field(ge=0)]
Activation = Literal["relu", "tanh", "elu", "leaky_relu", "gelu", "silu", "mish", "sigmoid"]


class ObservationSettings(Settings):
    """What happens to an observation before a network sees it."""

    policy: Literal["MultiInputPolicy", "MlpPolicy", "CnnPolicy"] = setting(
        "MultiInputPolicy",
        "How images are treated. MultiInputPolicy uses convolutions for any images, MlpPolicy "
        "flattens them, and CnnPolicy also requires an image.",
        fixed=True,
    )
    frame_stack: int = setting(
        1, "Consecutive observations given to the networks as one.", ge=1, le=64, fixed=True
    )
    normalize_observations: bool = setting(
        False,
        "Standardise observations, apart from images, by their running mean and variance.",
        fixed=True,
    )
    robust_normalizers: bool = setting(
        True,
        "Normalisers suit values of any size, and discount a single outlier. If false they add "
        "1e-8 to each variance and clip rewards to 10, as Stable-Baselines3's do.",
        fixed=True,
    )
    sensor_span: float | None = setting(
        None,
        "A normalised sensor is divided by its range over this, if that is more than its standard "
        "deviation. One that seldom moves, such as a contact, then does not drown the others.",
        gt=0,
        fixed=True,
    )
    image_keys: Names | None = setting(
        None,
        "Which parts of the observation are images: names of Dict entries, `observation` for a "
        "plain Box, or [] for none. By default their spaces decide.",
        fixed=True,
    )
    image_range: dict[str, Annotated[tuple[float, float], Listed]] = setting(
        {},
        "The values of an image that networks see as 0 and 1, as in image_range.observation=0,255. "
        "By default they are its bounds, or follow from normalize_images.",
        fixed=True,
    )
    normalize_images: bool = setting(
        False,
        "Scale each image of floats that has no image_range by the running mean and variance of "
        "its pixels. A new run turns it on for the built-in encoder.",
        fixed=True,
    )
    normalize_pixels: bool = setting(
        False,
        "Standardise each pixel of every image by its own running mean and variance. A fixed "
        "background then vanishes, and what moves stands out.",
        fixed=True,
    )
    channels: Literal["auto", "first", "last"] = setting(
        "auto", "Where images have their channels. `auto` takes the shorter end.", fixed=True
    )
    crop: Annotated[tuple[Offset, Offset, Side, Side], Listed] | None = setting(
        None, "Keep this part of each image: top, left, height, width.", fixed=True
    )
    resize: Annotated[tuple[Side, Side], Listed] | None = setting(
        None, "Scale images to this height and width, after cropping.", fixed=True
    )
    max_image_side: Side | None = setting(
        None,
        "Unless resize is set, shrink images to at most this height and width, after cropping.",
        fixed=True,
    )
    greyscale: bool = setting(False, "Turn RGB images grey.", fixed=True)

    only_with: ClassVar[Mapping[str, str]] = {
        "images": "channels crop resize max_image_side greyscale image_range normalize_images "
        "normalize_pixels random_shift",
        "normalize_pixels=false": "image_range",
        "resize=null": "max_image_side",
        "numbers": "normalize_observations",
    }

    @field_validator("image_range")
    @classmethod
    def _rises(cls, ranges: dict[str, tuple[float, float]]) -> dict[str, tuple[float, float]]:
        if not all(low < high for low, high in ranges.values()):
            raise ValueError("each range is a low value and then a higher one")
        return ranges


class NetworkSettings(ObservationSettings):
    """The shape of the networks."""

    _models: dict[str, Any] = PrivateAttr(default_factory=dict)

    net_arch: Widths = setting((256, 256), "Widths of the hidden layers.", fixed=True)
    critic_net_arch: Widths | None = setting(
        None, "The critic's hidden widths, if they differ from net_arch.", fixed=True
    )
    activation: Activation = setting("relu", "Activation of the hidden dense layers.", fixed=True)
    layer_norm: bool = setting(
        False, "Apply layer normalisation in each hidden dense layer.", fixed=True
    )
    center_images: bool = setting(
        False, "The built-in encoder scales pixels to [-0.5, 0.5], and not to [0, 1].", fixed=True
    )
    conv_layers: tuple[tuple[Count, Count, Count], ...] | None = setting(
        None,
        "Convolutions as [filters, kernel, stride] each. By default they fit the image's size.",
        fixed=True,
    )
    conv_padding: Literal["valid", "same"] = setting(
        "valid", "Padding of convolutions whose kernel fits inside their input.", fixed=True
    )
    features_dim: int = setting(
        512, "Width of a dense layer after the convolutions. 0 leaves it out.", ge=0, fixed=True
    )
    features_activation: Activation = setting(
        "relu",
        "The activation of the dense layer after the convolutions. DrQ-v2 uses tanh, with "
        "layer_norm.",
        fixed=True,
    )
    mixed_precision: bool = setting(
        False,
        "Multiply in bfloat16 in the built-in convolutions and large dense layers, on a GPU or a "
        "processor that has it. Weights stay in float32.",
    )
    encoder: str | None = setting(
        None,
        "Your own Keras model in place of the built-in encoder, as file.py:function or "
        "module:function.",
        fixed=True,
    )

    training_mode: bool = setting(
        False,
        "Run your own `encoder` or MuZero models in Keras's training mode during updates, so that "
        "dropout is on and batch normalisation learns. Other parts of your own always are.",
        fixed=True,
    )

    only_with: ClassVar[Mapping[str, str]] = {
        "convolutions": "conv_layers conv_padding features_dim features_activation center_images",
        "features_dim!=0": "features_activation",
    }

    @property
    def critic_widths(self) -> tuple[int, ...]:
        """`critic_net_arch`, with None worked out."""
        return self.net_arch if self.critic_net_arch is None else self.critic_net_arch

    @property
    def models(self) -> dict[str, Any]:
        """The user's own models, by the setting that names each. They are never stored."""
        return self._models

    def names_model(self, role: str) -> bool:
        """Whether a setting such as `actor_torso` names a model of the user's."""
        return bool(getattr(self, role, None))

    def own_model(self, role: str) -> Any:
        """The user's model for a role. Raises `InputError` if the run has not been given it."""
        if role not in self._models:
            typed = "FILE.py:FUNCTION" if getattr(self, role) == OBJECT else getattr(self, role)
            raise InputError(
                f"This run's {role} is your own code, which tfddpg runs only when you name it. "
                f'Pass it again: --set {role}={typed}, or in Python models={{"{role}": ...}}.'
            )
        return self._models[role]

    def encoder_role(self, network: str) -> str | None:
        """The setting that names the encoder of the actor or the critic. None for the built-in."""
        return next(filter(self.names_model, [f"{network}_encoder", "encoder"]), None)

    @property
    def encoder_memory(self) -> int:
        """The width of a GRU in the encoder of the actor and the critic, or 0."""
        return 0

    def is_residual(self, images: int) -> bool:
        """Whether an observation with that many images gets residual convolutions."""
        return False

    @property
    def has_own_encoder(self) -> bool:
        """Whether any network has an encoder of the user's."""
        return bool(self.encoder_role("actor") or self.encoder_role("critic"))


@with_presets("algorithm")
class AlgorithmConfig(NetworkSettings, RunSettings):
    """An algorithm's settings, and its declarations of what it can do."""

    auxiliary: str | None = setting(
        None,
        "An extra loss or an intrinsic reward of your own, as file.py:Class. It is a subclass of "
        "tfddpg.Auxiliary.",
        fixed=True,
    )

    title: ClassVar[str]
    default_env: ClassVar[str]
    #: The kinds of action space that `check` accepts, by Gymnasium's names. None is all of them.
    action_spaces: ClassVar[tuple[str, ...] | None] = None
    #: Whether it learns for a team of agents at once.
    multi_agent: ClassVar[bool] = False
    #: Whether it learns from a log alone. A step of its run is then one update.
    offline: ClassVar[bool] = False
    #: Whether a log that it learns from must hold rewards.
    needs_rewards: ClassVar[bool] = True
    #: Other algorithms whose actor `init_from` may give it.
    starts_from: ClassVar[tuple[str, ...]] = ()
    #: Whether its Q functions are like those of the ones among them that have some.
    takes_critics: ClassVar[bool] = False
    #: Whether its policy can be exported.
    exportable: ClassVar[bool] = True
    #: Keys of the environment's `info` whose numbers reach the learner.
    extras: ClassVar[tuple[str, ...]] = ()
    #: Whether it can be a league's learner. It must then leave out steps that are not `valid`.
    league_play: ClassVar[bool] = False
    #: Whether it leaves out steps that are not `valid`, though it cannot play in a league.
    skips_padding: ClassVar[bool] = False
    #: Whether its policy is several, of which a name chooses one.
    has_members: ClassVar[bool] = False
    #: What `tfddpg tune` varies unless it is given a space.
    search_space: ClassVar[Mapping[str, Any]]
    #: The setting that holds the steps of each environment in an iteration.
    rollout_setting: ClassVar[str] = "n_steps"
    #: Settings that replace the defaults on a task, by its id.
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {}
    #: Settings that replace the defaults on a single agent's task with no preset and no image.
    vector_preset: ClassVar[Mapping[str, Any]] = {}
    #: What makes the units of a task's sensors and rewards irrelevant. One with a preset of its
    #: own gets these only if a wrapper may have changed its units.
    units_preset: ClassVar[Mapping[str, Any]] = {}
    #: Settings that replace the defaults on a team's task with no preset and no image.
    team_preset: ClassVar[Mapping[str, Any]] = {}
    #: The same for a team that sees images, on top of `image_preset`.
    team_image_preset: ClassVar[Mapping[str, Any]] = {}
    #: Settings that replace the defaults on a turn-based game with no preset.
    game_preset: ClassVar[Mapping[str, Any]] = {}
    #: Settings that replace the defaults wherever the observation holds an image.
    image_preset: ClassVar[Mapping[str, Any]] = {}
    #: What is added to those unless `policy` is MlpPolicy.
    convolution_preset: ClassVar[Mapping[str, Any]] = {}
    #: Settings that replace the defaults on an Atari game. Without any, those for images do.
    atari_preset: ClassVar[Mapping[str, Any]] = {}
    #: Settings that lie on top of the others with `her`, and with a `dataset`.
    goal_preset: ClassVar[Mapping[str, Any]] = {}
    dataset_preset: ClassVar[Mapping[str, Any]] = {}
    #: Those of `preset=fast`. Without any, it is refused.
    fast_settings: ClassVar[Mapping[str, Any]] = {}
    #: What takes their place where there is an image, on top of `image_preset`.
    fast_image_preset: ClassVar[Mapping[str, Any]] = {}
    #: Those of `preset=ported`, and what `preset=sb3` adds to them. None refuses the latter.
    ported_preset: ClassVar[Mapping[str, Any]]
    sb3_preset: ClassVar[Mapping[str, Any] | None] = {}
    #: Inherited settings that the algorithm does not have, under the reason. They are left out of
    #: its lists, and accepted with a notice.
    lacks: ClassVar[Mapping[str, str]] = {}
    #: Small, quick settings with which the conformance suite runs the algorithm.
    probe_preset: ClassVar[Mapping[str, Any]] = {}
    #: Whether that suite gives it a Discrete action, though it takes a Box too.
    probed_by_choices: ClassVar[bool] = False

    @classmethod
    def lacking_settings(cls) -> dict[str, str]:
        """The `lacks` of the class and of its bases, as the reason by setting."""
        reasons: dict[str, str] = {}
        for owner in reversed(cls.__mro__):
            for reason, names in vars(owner).get("lacks", {}).items():
                reasons |= dict.fromkeys(names.split(), reason.format(title=cls.title))
        return {name: reason for name, reason in reasons.items() if name in cls.model_fields}

    @classmethod
    def listed_settings(cls) -> list[str]:
        """Those that users are shown."""
        for_teams = cls.multi_agent or cls.has_members
        others = {*cls.lacking_settings(), *(_FOR_ONE_AGENT if for_teams else _FOR_TEAMS)}
        return [n for n in cls.model_fields if n not in others and not cls.is_internal(n)]

    @classmethod
    def respelt(cls, values: Mapping[str, Any]) -> dict[str, Any]:
        """The user's settings, with any value in another library's spelling put into ours."""
        return dict(values)

    @model_validator(mode="before")
    @classmethod
    def _in_our_spelling(cls, values: Any) -> Any:
        return cls.respelt(values) if isinstance(values, Mapping) else values

    @property
    def steps_per_update(self) -> int:
        """The steps that the networks run on in one update."""
        return int(getattr(self, "batch_size", 1))

    @property
    def scored_by(self) -> str:
        """What picks the best policy: its return, rating, lead or exploitability."""
        return "return"

    @property
    def rates_by_stakes(self) -> bool:
        """Whether a game counts in a rating by how much was won or lost in it."""
        return self.scored_by in ("lead", "exploitability")

    def as_shown(self, score: float) -> float:
        """An evaluation's `score`, as the measure that `scored_by` names."""
        return -score if self.scored_by == "exploitability" else score

    @property
    def eval_mode(self) -> str:
        """How the policy acts in evaluations, `predict` and exports."""
        return "greedy"

    def check_players(self, spec: EnvSpec, env_name: str) -> None:
        """Raise `InputError` if the algorithm is for another number of agents."""
        if spec.team:
            others = "mappo or maddpg, or for Discrete actions qmix or vdn"
            others = "alphazero, muzero or selfplay" if spec.turns else others
            raise InputError(
                f"{self.title} trains a single agent, but {env_name} is a multi-agent "
                f"{'' if spec.tuples else '(PettingZoo) '}environment, with "
                f"{listed(spec.players)}. Use {others}."
            )

    def acts_by_agent(self, spec: EnvSpec) -> bool:
        """Whether networks get each agent's inputs side by side, and not only one player's."""
        return spec.team and (self.multi_agent or not spec.turns)

    @property
    def limits(self) -> Mapping[str, float]:
        """By key of `info`, the most that an episode's total may be on average."""
        return {}

    @property
    def measured(self) -> tuple[str, ...]:
        """The keys of `info` that are totalled by episode."""
        return tuple(dict.fromkeys([*self.limits, *self.log_info]))

    @property
    def learnt_keys(self) -> tuple[str, ...]:
        """The keys of `info` that reach the learner."""
        return tuple(dict.fromkeys([*self.extras, *self.limits]))

    @property
    def reads_corrections(self) -> bool:
        """Whether a step's extras say how far each action was overruled."""
        return bool(self.shield or getattr(self, "penalty_factor", 0))

    def needs(self, spec: EnvSpec) -> Requirements:
        """What the run reads from its environments."""
        keys = tuple(dict.fromkeys(self.measured + self.extras))
        return Requirements(keys, corrections=self.reads_corrections)

    def learnt_extras(self, spec: EnvSpec) -> tuple[str, ...]:
        """Those of a step's extras that travel on to the learner."""
        return self.learnt_keys + (CORRECTION_KEY,) * bool(getattr(self, "penalty_factor", 0))

    @model_validator(mode="after")
    def _extras_can_be_had(self) -> Self:
        for name in ("dataset", "learner") if self.learnt_keys else ():
            if getattr(self, name, None):
                raise ValueError(
                    f"{self.title} learns from info[{self.learnt_keys[0]!r}] of every step, which "
                    f"a run with {name} does not keep. Leave that out."
                )
        return self

    def team_of(self, spec: EnvSpec) -> dict[str, str]:
        """The team of each agent, for logs. Empty for a single agent."""
        return {name: name for name in spec.players} if spec.team else {}

    def opponent(self, spec: EnvSpec) -> str | None:
        """Whom evaluations play against, in a game."""
        return None

    def check(self, spec: EnvSpec, env_name: str) -> None:
        """Raise `InputError` if the algorithm cannot learn this environment."""
        for group in spec.groups:
            if self.action_spaces is not None and group.action.kind not in self.action_spaces:
                raise InputError(
                    f"{self.title} needs {' or '.join(self.action_spaces)} actions, but {env_name} "
                    f"has {group.action}. `tfddpg check --env ...` lists the algorithms that fit."
                )

    def for_task(self, env: Any) -> dict[str, Any]:
        """Settings that a new run works out by trying its environment, beneath the user's own.

        Raises `InputError` if the trial shows that the algorithm cannot learn it.
        """
        return {}

    @property
    def learns_by_bounds(self) -> bool:
        """Whether the weights suit only observations with the bounds that they were learnt with."""
        return False

    @property
    def game_symmetries(self) -> Sequence[Any]:
        """Those that `use_task` has found, if they are wanted."""
        return ()

    def use_task(self, env: Any) -> None:
        """Take from the environment what the agent needs and a run does not store."""

    def usual_search_space(self) -> dict[str, Any]:
        """`search_space`, as far as there are such settings."""
        return {n: x for n, x in self.search_space.items() if n in type(self).model_fields}

    def describe(self, spec: EnvSpec, policy: State) -> dict[str, Any]:
        """What `tfddpg inspect` shows of a stored policy beyond the usual."""
        return {}

    def check_export(self, policy: str, spec: EnvSpec) -> None:
        """Raise `InputError` unless there is a policy of that name to export."""
        agents = spec.players if self.acts_by_agent(spec) else []
        if policy not in agents:
            has = f"its agents are {listed(agents)}" if agents else "it has one"
            raise InputError(
                f"This run has no policy {brief(policy)}: {has}.{suggestion(policy, agents)}"
            )

    def task_preset(self, env_name: str) -> dict[str, Any]:
        """The settings that replace the defaults on a task. It may have none."""
        return dict(self.presets.get(env_name, {}))

    def fast_preset(self, spec: EnvSpec, envs: int | None) -> dict[str, Any]:
        """The settings of `preset=fast`, for so many environments if that is decided already."""
        return dict(self.fast_settings)

    def without_an_end(self, steps: int) -> dict[str, Any]:
        """For a run with no step limit, settings that keep what depended on a limit of `steps`."""
        return {}
