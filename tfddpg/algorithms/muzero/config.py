"""MuZero's settings and presets."""

from collections.abc import Mapping
from typing import Any, ClassVar, Literal

from tfddpg.agents.settings.footprint import (
    Footprint,
    dense,
    encoder,
    inputs_of,
    require_steps_fit,
    require_update_fits,
    total,
)
from tfddpg.agents.settings.replay import ReplayConfig
from tfddpg.algorithms.muzero.presets import PRESETS
from tfddpg.core.errors import InputError, listed, notice
from tfddpg.core.masks import option_counts
from tfddpg.core.settings import Schedule, Widths, setting, with_default
from tfddpg.core.spec import EnvSpec
from tfddpg.nn.inputs import Preprocessor, image_leaves
from tfddpg.search.settings import SearchSettings

OWN_MODELS = "representation", "dynamics", "prediction"


def _own_model(role: str) -> Any:
    return setting(
        None, f"Your own Keras model as the {role} function, as file.py:function.", fixed=True
    )


class MuZeroConfig(SearchSettings, ReplayConfig):
    """Settings for MuZero (Schrittwieser et al. 2020)."""

    net_arch: Widths = with_default(ReplayConfig, "net_arch", (64,))
    features_dim: int = with_default(ReplayConfig, "features_dim", 128)
    n_steps: int = with_default(ReplayConfig, "n_steps", 10)
    batch_size: int = with_default(ReplayConfig, "batch_size", 128)
    buffer_size: int = with_default(ReplayConfig, "buffer_size", 100_000)
    train_freq: int = with_default(ReplayConfig, "train_freq", 16)
    tau: float = with_default(ReplayConfig, "tau", 0.05)
    max_grad_norm: float | None = with_default(ReplayConfig, "max_grad_norm", 5.0)

    lr_schedule: Schedule = setting(
        "constant",
        "A factor on learning_rate: constant, linear (from 1 to 0 over the run), or [step, factor] "
        "points joined by straight lines.",
    )
    weight_decay: float = setting(0.0, "Adds this times each weight to its gradient.", ge=0)
    unroll_steps: int = setting(
        5, "The number of steps for which the model is unrolled in training.", ge=1, le=64
    )
    bootstrap: Literal["network", "search"] = setting(
        "network",
        "Where a value target bootstraps from after n_steps: a target network, or the stored "
        "search's value where there is one.",
    )
    reanalyse: float = setting(
        0.0,
        "How many stored positions are searched again with the current model, for each step "
        "that is collected.",
        ge=0,
        le=1024,
    )
    vf_coef: float = setting(0.5, "Weight of the value's loss.", ge=0)
    consistency_coef: float = setting(
        0.0,
        "The weight of a loss that pulls each predicted hidden state towards that of the real "
        "next observation.",
        ge=0,
    )
    temperature: float = setting(
        1.0,
        "The temperature with which moves are drawn from the search in training. 0 takes the "
        "best move.",
        ge=0,
    )
    temperature_schedule: Schedule = setting(
        "constant", "A schedule that multiplies temperature, in the form of lr_schedule."
    )
    epsilon: float = setting(
        0.05,
        "Share of training moves that are made at random. Without any, a model that is wrong about "
        "an action may never try it again.",
        ge=0,
        le=1,
    )
    state_size: int = setting(64, "Width of the model's hidden state.", ge=2, le=2**16, fixed=True)
    bound_state: bool = setting(True, "Scale each hidden state to [0, 1].", fixed=True)
    residual_blocks: int = setting(
        2,
        "With one image or board, the residual blocks of the representation and of the dynamics. "
        "0 uses the plain encoder and a dense model.",
        ge=0,
        le=64,
        fixed=True,
    )
    filters: int = setting(
        32, "The number of channels in the residual blocks.", ge=1, le=2**12, fixed=True
    )
    largest_return: float = setting(
        1000.0,
        "The largest absolute value or reward that the model can represent.",
        gt=0,
        fixed=True,
    )
    value_bins: int = setting(
        41,
        "The number of bins in which values and rewards are represented.",
        ge=2,
        le=2**12,
        fixed=True,
    )
    representation: str | None = _own_model("representation")
    dynamics: str | None = _own_model("dynamics")
    prediction: str | None = _own_model("prediction")
    eval_opponent: str = setting(
        "random",
        "The opponent in a game's evaluations: random, minimax or minimax:DEPTH.",
        fixed=True,
    )

    title: ClassVar[str] = "MuZero"
    default_env: ClassVar[str] = "CartPole-v1"
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = PRESETS
    search_space: ClassVar[Mapping[str, Any]] = {
        **ReplayConfig.search_space,
        "n_steps": [1, 2, 5, 10],
        "unroll_steps": [2, 3, 5],
        "epsilon": {"low": 0.0, "high": 0.25},
    }
    image_preset: ClassVar[Mapping[str, Any]] = {
        "batch_size": 32,
        "gradient_steps": 4,
        "consistency_coef": 1.0,
        "log_every": 250,
    }
    probe_preset: ClassVar[Mapping[str, Any]] = {
        **ReplayConfig.probe_preset,
        "net_arch": (32,),
        "state_size": 16,
        "num_simulations": 4,
        "unroll_steps": 2,
        "n_steps": 3,
        "learning_rate": 1e-3,
        "largest_return": 100,
        "value_bins": 21,
    }

    @property
    def reanalysed_per_round(self) -> int:
        """`reanalyse` as a number of positions."""
        return max(1, round(self.reanalyse * self.round_size)) if self.reanalyse else 0

    def is_residual(self, images: int) -> bool:
        """Whether an observation with that many images gets the residual model."""
        built_in = not (self.encoder or self.representation or self.policy == "MlpPolicy")
        return images == 1 and self.residual_blocks > 0 and built_in

    def opponent(self, spec: EnvSpec) -> str | None:
        return self.eval_opponent if spec.turns else None

    def check_players(self, spec: EnvSpec, env_name: str) -> None:
        if spec.team and not spec.turns:
            raise InputError(
                f"MuZero needs one agent, or two that take turns, but the agents of {env_name} act "
                "at the same time. Use mappo or maddpg."
            )
        if spec.turns and (len(spec.players) != 2 or len(spec.groups) > 1):
            raise InputError(
                f"MuZero plays games of two players with equal spaces, but {env_name} has "
                f"{len(spec.players)} ({listed(spec.players)}), with {len(spec.groups)} different "
                "pairs of spaces. If they can act at once, give its parallel_env to mappo."
            )

    def check(self, spec: EnvSpec, env_name: str) -> None:
        self.check_players(spec, env_name)
        if spec.solo.action.kind != "Discrete":
            raise InputError(
                f"MuZero searches over a Discrete action, but {env_name} has {spec.solo.action}. "
                "Use sac for continuous actions, or ppo for any."
            )
        if spec.turns and self.frame_stack > 1:
            raise InputError(
                f"frame_stack={self.frame_stack} would show each player what the other saw. In a "
                "game, leave it at 1 and put any history into the observation."
            )
        given = [role for role in OWN_MODELS if getattr(self, role)]
        if given and (len(given) < len(OWN_MODELS) or self.encoder):
            raise InputError(
                f"Models of your own need all of {', '.join(OWN_MODELS)} and no encoder, but got "
                f"{', '.join([*given, 'encoder'] if self.encoder else given)}."
            )
        (actions,), preprocessor = option_counts(spec.solo.action), Preprocessor.of(spec.solo, self)
        self.check_replay(preprocessor, 1 + actions)
        width = 64 * self.filters if self.is_residual(len(preprocessor.images)) else self.state_size
        positions = {
            "num_envs": self.num_envs,
            "reanalyse": self.reanalysed_per_round,
            "eval_episodes": self.eval_episodes * bool(self.eval_every),
        }
        cause = max(positions, key=positions.__getitem__)
        try:
            self.require_room(positions[cause], actions, max((width, *self.net_arch)))
        except InputError as error:
            raise InputError(f"{error} Or lower {cause}, which decides the positions.") from None
        require_update_fits(self._footprint(preprocessor, actions), self.batch_size)
        require_steps_fit(self, spec)
        if self.search == "naive" and not self.epsilon:
            notice("naive search explores only by epsilon, which is 0. Try epsilon=0.1.")

    def _footprint(self, preprocessor: Preprocessor, actions: int) -> Footprint:
        """The representation, and the dynamics and the prediction for each unrolled step."""
        inputs, heads = Footprint(0, inputs_of(preprocessor)), actions + 2 * self.value_bins
        if self.representation:
            return total(inputs, Footprint(0, self.unroll_steps * heads))
        if self.is_residual(len(preprocessor.images)):
            (image,) = preprocessor.images.values()
            (_, height, width), stem = image.shape, 0
            while max(height, width) > 10:  # the stem halves an image until it is a board's size
                height, width = -(-height // 2), -(-width // 2)
                stem += height * width * self.filters
            state, convs = height * width * self.filters, 2 * self.residual_blocks
            dynamics = Footprint(convs * 9 * self.filters**2, convs * state)
            first = total(dynamics, Footprint(0, stem))
        else:
            (shared, features), state = encoder(preprocessor, self), self.state_size
            dynamics = dense(state, [*self.net_arch, state])
            first = total(shared, dense(features, [*self.net_arch, state]))
        step = total(dynamics, dense(state, [*self.net_arch, heads]))
        return total(inputs, first, Footprint(step.weights, self.unroll_steps * step.activations))

    @classmethod
    def weight_settings(cls) -> set[str]:
        own = "state_size bound_state residual_blocks filters largest_return value_bins"
        return super().weight_settings() | {*own.split(), *OWN_MODELS}

    def unused_settings(self, spec: EnvSpec, has_images: bool, has_vector: bool) -> dict[str, str]:
        unused = (
            super().unused_settings(spec, has_images, has_vector) | self.unused_search_settings()
        )
        unused["critic_net_arch"] = "MuZero has no critic"
        if self.is_residual(len(image_leaves(spec.solo.observation, self))):
            names = "state_size conv_layers conv_padding features_dim features_activation"
            names += " center_images"
            unused |= dict.fromkeys(names.split(), "the model is residual")
        else:
            unused |= dict.fromkeys(["residual_blocks", "filters"], "the model is not residual")
            if has_images and not self.residual_blocks:
                del unused["residual_blocks"]
        if self.representation:
            names = (
                "net_arch activation layer_norm state_size conv_layers conv_padding features_dim"
            )
            names += " features_activation center_images mixed_precision"
            unused |= dict.fromkeys(names.split(), "the models are your own")
        if self.search == "naive":
            names = "temperature temperature_schedule"
            unused |= dict.fromkeys(names.split(), "naive search explores by epsilon alone")
        if not spec.turns:
            unused["eval_opponent"] = "there is one agent"
        return unused
