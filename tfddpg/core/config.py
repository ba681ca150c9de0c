"""The base of every algorithm's settings, and the settings that all algorithms have."""

import contextlib
import copy
import json
from collections.abc import Mapping
from itertools import pairwise
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PrivateAttr,
    ValidationError,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    field_validator,
)

from tfddpg.core.errors import InputError, brief, suggestion
from tfddpg.core.spaces import EnvSpec


def setting(default: Any, meaning: str, *, fixed: bool = False, **bounds: Any) -> Any:
    """A field. A `fixed` one cannot change when a run resumes."""
    return Field(default=default, description=meaning, json_schema_extra={"fixed": fixed}, **bounds)


def with_default(base: type[BaseModel], name: str, default: Any) -> Any:
    """An inherited field with another default."""
    field = copy.copy(base.model_fields[name])
    field.default = default
    return field


def _as_list(value: Any) -> Any:
    """Let a list be typed as `64,64`, and a list of one as the item alone."""
    if isinstance(value, str):
        return [item.strip() for item in value.split(",") if item.strip()]
    return [value] if isinstance(value, int | float) else value


Listed = BeforeValidator(_as_list)
Count = Annotated[int, Field(ge=1, le=2**20)]
Widths = Annotated[tuple[Count, ...], Listed]
Names = Annotated[tuple[str, ...], Listed]

MAX_STEPS = 2**53
Points = tuple[tuple[Annotated[int, Field(ge=0)], Annotated[float, Field(ge=0)]], ...]


def _one_message(value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
    with contextlib.suppress(ValidationError):
        read = validate(value)
        if isinstance(read, str) or (read and all(a[0] < b[0] for a, b in pairwise(read))):
            return read
    raise ValueError("input should be constant, linear, or [step, factor] pairs whose steps rise")


#: A factor on a setting: 1 throughout, falling from 1 to 0 over the run, or straight lines through
#: [step, factor] points.
Schedule = Annotated[Literal["constant", "linear"] | Points, WrapValidator(_one_message)]
DEVICES = r"^(auto|(cpu|gpu|cuda)(:[0-9]{1,3})?)$"
_OTHER_NAMES = {"lr": "learning_rate", "discount": "gamma", "total_timesteps": "steps"}


class Settings(BaseModel):
    """Frozen, bounded settings. Misspelt names and bad values raise `InputError`."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    def __init__(self, /, **values: Any) -> None:
        try:
            super().__init__(**values)
        except ValidationError as error:
            problems = dict.fromkeys(type(self)._explain(p) for p in error.errors()[:5])
            raise InputError("\n".join(problems)) from None

    @field_validator("*", mode="before")
    @classmethod
    def _a_switch_is_no_number(cls, value: Any, info: ValidationInfo) -> Any:
        if (
            isinstance(value, bool)
            and cls.model_fields[str(info.field_name)].annotation is not bool
        ):
            raise ValueError("input should not be true or false")
        return value

    @classmethod
    def _explain(cls, problem: Mapping[str, Any]) -> str:
        message = problem["msg"].removeprefix("Value error, ")
        if not problem["loc"]:
            return str(message)
        name = str(problem["loc"][0])
        if problem["type"] == "extra_forbidden":
            hint = suggestion(_OTHER_NAMES.get(name, name), cls.model_fields)
            return f"Unknown setting {brief(name)}.{hint} `tfddpg config` lists the settings."
        if problem["type"] == "missing":
            message = "input should have more values, with commas between"
        return (
            f"Setting {name}: {message[0].lower()}{message[1:]}, but got {brief(problem['input'])}."
            f" ({cls.model_fields[name].description})"
        )

    @classmethod
    def is_fixed(cls, name: str) -> bool:
        """Whether a setting must stay as it is when a run resumes."""
        extra = cls.model_fields[name].json_schema_extra
        return isinstance(extra, dict) and bool(extra["fixed"])

    @classmethod
    def layered(cls, *layers: Mapping[str, Any]) -> Self:
        """Settings from several sources, of which later ones win."""
        return cls(**merge(*layers))

    def to_json(self) -> dict[str, Any]:
        """Every value as plain data."""
        return self.model_dump(mode="json")


def merge(*layers: Mapping[str, Any]) -> dict[str, Any]:
    """Merge nested mappings, later ones winning. The key `a.b` means `b` inside `a`."""
    merged: dict[str, Any] = {}
    for layer in layers:
        for key, value in layer.items():
            name, dot, rest = str(key).partition(".")
            _put(merged, name, _nest(rest, value) if dot else value)
    return merged


def _nest(path: str, value: Any) -> Any:
    for key in reversed(path.split(".")):
        value = {key: value}
    return value


def _put(target: dict[str, Any], key: str, value: Any) -> None:
    if isinstance(value, Mapping):
        inner = dict(target[key]) if isinstance(target.get(key), Mapping) else {}
        for inner_key, inner_value in value.items():
            _put(inner, inner_key, inner_value)
        value = inner
    target[key] = value


def _plain(value: object) -> object:
    if isinstance(value, np.generic):
        return value.item()
    raise TypeError


class RunSettings(Settings):
    """The run around the learner."""

    steps: int = setting(
        100_000, "Total environment steps of the run, resumed ones included.", ge=1, le=MAX_STEPS
    )
    seed: int = setting(0, "Decides every random number of the run.", ge=0, fixed=True)
    num_envs: int = setting(1, "Environments stepped side by side.", ge=1, le=2**20, fixed=True)
    env_kwargs: dict[str, Any] = setting(
        {}, "Arguments for the environment's constructor, set as env_kwargs.NAME.", fixed=True
    )
    max_episode_steps: int | None = setting(
        None, "A time limit for episodes, in place of the environment's own.", ge=1, fixed=True
    )
    subprocesses: int = setting(
        0, "Processes that share the environments out, for slow ones. 0 steps them here.", ge=0
    )
    device: str = setting(
        "auto",
        "auto, cpu or gpu, the last two also as in gpu:1. cuda is gpu if there is one, else cpu.",
        pattern=DEVICES,
    )
    preset: Literal["auto", "none", "sb3"] = setting(
        "auto",
        "What replaces the defaults: the presets for the task and for images, nothing, or what "
        "Stable-Baselines3 does unasked where the ported configs have no field.",
        fixed=True,
    )
    restore_env: Literal["replay", "reset"] = setting(
        "replay",
        "On resuming, replay the episode in progress, or (for real hardware) begin a new one.",
    )
    init_from: str | None = setting(
        None, "A run whose weights and normalisers this one starts from.", fixed=True
    )
    checkpoint_every: int = setting(
        10_000, "Steps between checkpoints. 0 saves only by the clock and at the end.", ge=0
    )
    checkpoint_minutes: float = setting(10.0, "Most minutes between checkpoints.", gt=0)
    keep_checkpoints: int = setting(3, "Newest checkpoints to keep.", ge=1)
    eval_every: int = setting(5_000, "Steps between evaluations. 0 turns evaluation off.", ge=0)
    eval_episodes: int = setting(10, "Episodes per evaluation during training.", ge=1)
    eval_max_steps: int = setting(
        10_000, "Steps after which an evaluation episode that has not ended is cut.", ge=1
    )
    eval_env: str | None = setting(
        None, "A separate environment that picks the best policy.", fixed=True
    )
    eval_in_place: bool = setting(
        False, "Evaluate on the training environment between its episodes, making no second one."
    )
    log_every: int = setting(1_000, "Steps between points on the loss and speed curves.", ge=1)
    log_info: Names = setting((), "Keys of the environment's `info` to plot in TensorBoard.")
    progress: bool = setting(True, "Show the progress bar and the opening and closing lines.")

    @field_validator("env_kwargs")
    @classmethod
    def _is_plain_data(cls, value: dict[str, Any]) -> dict[str, Any]:
        try:
            return dict(json.loads(json.dumps(value, allow_nan=False, default=_plain)))
        except (TypeError, ValueError):
            raise ValueError(
                "input should hold only finite numbers, text, lists and dicts (pass anything "
                "else inside a function that makes the environment)"
            ) from None


Side = Annotated[int, Field(ge=1, le=2**14)]
Offset = Annotated[int, Field(ge=0)]


class ObservationSettings(Settings):
    """What happens to an observation before a network sees it."""

    policy: Literal["MultiInputPolicy", "MlpPolicy", "CnnPolicy"] = setting(
        "MultiInputPolicy",
        "MultiInputPolicy convolves any images. MlpPolicy flattens them, and CnnPolicy needs one.",
        fixed=True,
    )
    frame_stack: int = setting(
        1, "Consecutive observations given to the networks as one.", ge=1, le=64, fixed=True
    )
    normalize_observations: bool = setting(
        False, "Standardise all but images by their running mean and variance.", fixed=True
    )
    image_keys: Names | None = setting(
        None,
        "Which parts of the observation are images: names of Dict entries, `observation` for a "
        "plain Box, or [] for none. By default, every Box of at least 16x16.",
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
    greyscale: bool = setting(False, "Turn RGB images grey.", fixed=True)


class NetworkSettings(ObservationSettings):
    """The shape of the networks."""

    _models: dict[str, Any] = PrivateAttr(default_factory=dict)

    net_arch: Widths = setting((256, 256), "Widths of the hidden layers.", fixed=True)
    critic_net_arch: Widths | None = setting(
        None, "The critic's hidden widths, if they differ from net_arch.", fixed=True
    )
    activation: Literal["relu", "tanh"] = setting(
        "relu", "Activation of the hidden dense layers.", fixed=True
    )
    layer_norm: bool = setting(False, "Layer norm in each hidden dense layer.", fixed=True)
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
    encoder: str | None = setting(
        None,
        "Your own Keras model in place of the built-in encoder, as file.py:function or "
        "module:function.",
        fixed=True,
    )

    @property
    def critic_widths(self) -> tuple[int, ...]:
        """`critic_net_arch`, with None worked out."""
        return self.net_arch if self.critic_net_arch is None else self.critic_net_arch

    @property
    def models(self) -> dict[str, Any]:
        """The user's own models, by the setting that names each. They are never stored."""
        return self._models


class AlgorithmConfig(NetworkSettings, RunSettings):
    """What the registry expects of an algorithm's settings."""

    default_env: ClassVar[str]
    #: Settings that replace the defaults on a task, by its id.
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {}
    #: Settings that replace the defaults wherever the observation holds an image.
    image_preset: ClassVar[Mapping[str, Any]] = {}
    #: Small, quick settings with which the conformance suite runs the algorithm.
    probe_preset: ClassVar[Mapping[str, Any]] = {}

    def check(self, spec: EnvSpec, env_name: str) -> None:
        """Raise `InputError` if the algorithm cannot learn this environment."""
        raise NotImplementedError

    def sb3_preset(self) -> dict[str, Any]:
        """The settings of `preset=sb3`."""
        return {"features_dim": 256} if self.policy == "MultiInputPolicy" else {}

    @classmethod
    def weight_settings(cls) -> set[str]:
        """The settings that give stored weights their meaning, which `init_from` takes over."""
        return set(NetworkSettings.model_fields)

    def idle(self, spec: EnvSpec, has_images: bool, has_vector: bool) -> dict[str, str]:
        """Settings that have no effect in this run, each with the reason."""
        idle: dict[str, str] = {}
        built_in = ["conv_layers", "conv_padding", "features_dim"]
        if not has_images:
            names = "channels crop resize greyscale"
            idle |= dict.fromkeys([*names.split(), *built_in], "the observation holds no image")
        elif self.encoder or self.policy == "MlpPolicy":
            idle |= dict.fromkeys(built_in, "the built-in convolutions are not used")
        if not has_vector:
            idle["normalize_observations"] = "images are scaled by their bounds instead"
        if not self.eval_every:
            names = "eval_episodes eval_env eval_in_place"
            idle |= dict.fromkeys(names.split(), "eval_every is 0")
        return idle
