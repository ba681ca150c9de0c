"""MuZero's settings."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from tfddpg.agents.settings.rewards import RewardSettings
from tfddpg.agents.settings.search import HIDDEN, SearchConfig
from tfddpg.algorithms.muzero.flags import MOST_FLAGS, flag_layout, why_no_flags
from tfddpg.core.errors import InputError, listed, notice
from tfddpg.core.settings import setting
from tfddpg.core.spaces import Space
from tfddpg.core.spec import EnvSpec
from tfddpg.nn.inputs import Preprocessor
from tfddpg.ops.actions import require_boxes_bounded
from tfddpg.presets import with_presets

if TYPE_CHECKING:
    from tfddpg.envs.adapters.instance import EnvInstance

OWN_MODELS = "representation", "dynamics", "prediction"
#: The widths of the model with `hidden_state=observation`.
DYNAMICS_WIDTH, DETECTORS = 128, 256


def _own_model(role: str) -> Any:
    return setting(
        None, f"Your own Keras model as the {role} function, as file.py:function.", fixed=True
    )


def is_sampled(actions: Space) -> bool:
    """Whether a search takes samples of these actions, and does not list them."""
    return actions.kind != "Discrete"


@with_presets("muzero")
class MuZeroConfig(RewardSettings, SearchConfig):
    """Settings for MuZero (Schrittwieser et al. 2020)."""

    unroll_steps: int = setting(
        5, "The number of steps for which the model is unrolled in training.", ge=1, le=64
    )
    sampled_actions: int = setting(
        16,
        "Unless the action is one Discrete choice, a search takes this many samples at each node.",
        ge=2,
        le=2**12,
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
    consistency_coef: float = setting(
        0.0,
        "The weight of a loss that pulls each predicted hidden state towards that of the real "
        "next observation.",
        ge=0,
    )
    hidden_state: Literal["learnt", "observation"] = setting(
        "learnt",
        "The model's state. With observation, the model learns to predict the next observation, "
        "which must be small and bounded. A new run of a board game chooses that by itself.",
        fixed=True,
    )
    state_size: int = setting(64, "Width of the model's hidden state.", ge=2, le=2**16, fixed=True)
    bound_state: bool = setting(True, "Scale each hidden state to [0, 1].", fixed=True)
    learn_rules: bool = setting(
        False,
        "The model also learns which moves are legal, when an episode ends and whose turn comes "
        "next, and the search follows that. A game in which a player may move twice needs it.",
        fixed=True,
    )
    shared_reward: bool = setting(
        False,
        "A game's players are one team, which is paid their mean. If not, there are two and they "
        "are opponents. A new run tries the game to find out.",
        fixed=True,
    )
    one_hot_action: bool = setting(
        False,
        "Give your own dynamics model the action as a one-hot, and not as one number.",
        fixed=True,
    )
    representation: str | None = _own_model("representation")
    dynamics: str | None = _own_model("dynamics")
    prediction: str | None = _own_model("prediction")

    title: ClassVar[str] = "MuZero"
    default_env: ClassVar[str] = "CartPole-v1"
    probed_by_choices: ClassVar[bool] = True
    only_with: ClassVar[Mapping[str, str]] = {
        "hidden_state=learnt": "state_size bound_state consistency_coef",
        "representation=null": "net_arch dense_blocks activation layer_norm state_size",
        "dynamics!=null": "one_hot_action",
        "turns": "shared_reward",
        "sampled": "sampled_actions",
        "simultaneous": "normalize_rewards",
    }

    @property
    def largest_scaled_return(self) -> float:
        return self.largest_return / 2 if self.normalize_rewards else 0.0

    @property
    def reanalysed_per_round(self) -> int:
        """`reanalyse` as a number of positions."""
        return max(1, round(self.reanalyse * self.round_size)) if self.reanalyse else 0

    @property
    def consistency_weight(self) -> float:
        """`consistency_coef`, or 1 where the dynamics have no other loss to learn from."""
        return 1.0 if self.hidden_state == "observation" else self.consistency_coef

    @property
    def learns_by_bounds(self) -> bool:
        return self.hidden_state == "observation"

    def _needs_learnt_state(self, spec: EnvSpec) -> str | None:
        """Why the observation cannot be the model's state, if it cannot."""
        for name in (*OWN_MODELS, "encoder", "normalize_observations"):
            if getattr(self, name):
                return f"{name} is set"
        if "learn_rules" in self.model_fields_set and not self.learn_rules:
            return "learn_rules is false"
        fault = why_no_flags(Preprocessor.of(spec.solo, self))
        return fault and f"the observation {fault}"

    def for_task(self, env: "EnvInstance") -> dict[str, Any]:
        from tfddpg.envs.adapters.instance import name_of, spec_of
        from tfddpg.envs.games.survey import surveying

        spec, name = spec_of(env), name_of(env)
        observed = {"hidden_state": "observation", "learn_rules": True}
        settings: dict[str, Any] = dict(observed) if self.hidden_state == "observation" else {}
        if not spec.turns:
            return settings
        self.check_spaces(spec, name)
        with surveying(env) as survey:
            facts = survey.facts()
            self.require_symmetric(survey, env)
        given, players = self.model_fields_set, len(spec.players)
        shared = self.shared_reward if "shared_reward" in given else facts.common or players < 2
        if "shared_reward" not in given and players > 1 and not facts.scores:
            raise InputError(
                f"MuZero must know whether the players of {name} are partners or opponents, and "
                "random play never scored. Set shared_reward=true for partners, or false for two "
                "opponents. alphazero needs to know neither."
            )
        if "shared_reward" not in given and players == 2 and not (facts.opposed or shared):
            raise InputError(
                f"MuZero plays partners or opponents, but the rewards of {name} are neither equal "
                "nor do they cancel out. With alphazero each player goes for its own return. Or "
                "set shared_reward: true seeks their mean, and false a lead over the other."
            )
        settings["shared_reward"] = shared
        if shared or players < 2:
            settings["eval_opponent"] = None
        if facts.repeats and not shared:
            if "learn_rules" in given and not self.learn_rules:
                raise InputError(
                    f"A player of {name} may move twice running, and without learn_rules MuZero's "
                    "model takes the players to alternate. Leave learn_rules out."
                )
            settings["learn_rules"] = True
        free = self.preset == "auto" and "hidden_state" not in given
        if free and not (facts.hides or facts.strays or self._needs_learnt_state(spec)):
            settings |= observed
        elif facts.strays and self.hidden_state == "observation":
            notice(f"observations of {name} leave their bounds, and the model clips them to those.")
        if facts.common and shared:
            notice("all players are paid alike, so they learn as one team (shared_reward=true).")
        if facts.hides and not shared:
            notice(f"MuZero's play can be exploited, since {name} {HIDDEN}")
        return settings

    def check_spaces(self, spec: EnvSpec, env_name: str) -> None:
        self.check_players(spec, env_name)
        if spec.turns or not is_sampled(space := spec.solo.action):
            super().check_spaces(spec, env_name)
            return
        require_boxes_bounded(space, self.title, env_name)
        listing = {"learn_rules": self.learn_rules, "dynamics": self.dynamics}
        listing |= {"search=naive": self.search == "naive"}
        for name in filter(listing.get, listing):
            raise InputError(
                f"{name} needs one Discrete action, but {env_name} has {space}. Leave it out."
            )

    def moves(self, spec: EnvSpec) -> int:
        return self.sampled_actions if is_sampled(spec.solo.action) else super().moves(spec)

    def searched_at_once(self) -> dict[str, int]:
        return super().searched_at_once() | {"reanalyse": self.reanalysed_per_round}

    def node_size(self, preprocessor: Preprocessor) -> int:
        if self.hidden_state == "observation":
            return max(len(flag_layout(preprocessor)[0]), DETECTORS)
        return 64 * self.filters if self.is_residual(len(preprocessor.images)) else self.state_size

    def check(self, spec: EnvSpec, env_name: str) -> None:
        self.check_players(spec, env_name)
        if spec.turns and len(spec.players) != 2 and not self.shared_reward:
            raise InputError(
                f"MuZero plays games of two opponents or of one team, but {env_name} has "
                f"{len(spec.players)} players ({listed(spec.players)}) with rewards of their own. "
                "Use alphazero."
            )
        given = [role for role in OWN_MODELS if getattr(self, role)]
        if given and (len(given) < len(OWN_MODELS) or self.encoder):
            raise InputError(
                f"Models of your own need all of {', '.join(OWN_MODELS)} and no encoder, but got "
                f"{', '.join([*given, 'encoder'] if self.encoder else given)}."
            )
        if self.hidden_state == "observation" and (why := self._needs_learnt_state(spec)):
            raise InputError(
                "hidden_state=observation is for the built-in model with learn_rules, on numbers "
                f"as they come, with bounds whose ranges add up to at most {MOST_FLAGS:,}. But on "
                f"{env_name}, {why}. Use hidden_state=learnt."
            )
        super().check(spec, env_name)
        if self.search == "naive" and not self.epsilon:
            notice("naive search explores only by epsilon, which is 0. Try epsilon=0.1.")
