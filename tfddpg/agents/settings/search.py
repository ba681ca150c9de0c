"""The settings that MuZero and AlphaZero share."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from pydantic import PrivateAttr

from tfddpg.agents.settings.replay import ReplayConfig
from tfddpg.agents.settings.room import require_steps_fit
from tfddpg.core.errors import InputError, listed
from tfddpg.core.settings import Schedule, Widths, setting, with_default
from tfddpg.core.spec import EnvSpec
from tfddpg.nn.inputs import Preprocessor
from tfddpg.ops.actions import action_size
from tfddpg.search.settings import SearchSettings

if TYPE_CHECKING:
    from tfddpg.envs.adapters.instance import EnvInstance
    from tfddpg.envs.games.survey import Survey
    from tfddpg.envs.games.symmetries import Symmetry

#: Settings of a search, and those that replace them in evaluations.
IN_EVALUATIONS = {
    "search": "eval_search",
    "num_simulations": "eval_simulations",
    "policy_temperature": "eval_policy_temperature",
}
#: What follows the name of such a game.
HIDDEN = (
    "hides information from its players. Use selfplay, whose league learns the mixed strategies "
    "that such games need."
)


class SearchConfig(SearchSettings, ReplayConfig):
    """A network that guides a search, and learns from what the search finds."""

    _symmetries: Sequence[Any] = PrivateAttr(default=())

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
    vf_coef: float = setting(0.5, "Weight of the value's loss.", ge=0)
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
    dense_blocks: int = setting(
        0,
        "Make each dense network this many residual blocks, as wide as the one entry of net_arch.",
        ge=0,
        le=64,
        fixed=True,
    )
    residual_blocks: int = setting(
        2,
        "With one image or board, the convolutional blocks of the representation, and of MuZero's "
        "dynamics. 0 uses the plain encoder.",
        ge=0,
        le=64,
        fixed=True,
    )
    filters: int = setting(
        32, "The number of channels in the residual blocks.", ge=1, le=2**12, fixed=True
    )
    largest_return: float = setting(
        1000.0,
        "The largest absolute value or reward that the model can represent at first.",
        gt=0,
        fixed=True,
    )
    grow_value_range: bool = setting(
        True, "Widen that range whenever an episode's return comes beyond it.", fixed=True
    )
    value_bins: int = setting(
        41,
        "The number of bins in which values and rewards are represented.",
        ge=2,
        le=2**12,
        fixed=True,
    )
    symmetries: bool = setting(
        False, "Learn each position as a random one of its images, if the game declares symmetries."
    )
    eval_simulations: int | None = setting(
        None,
        "Simulations for each move in evaluations, predict and play. With 0 the network plays "
        "alone, and with null they are num_simulations.",
        ge=0,
        le=2**16,
    )
    eval_search: Literal["gumbel", "puct"] | None = setting(
        None, "The search algorithm of evaluations, predict and play. By default, search."
    )
    eval_policy_temperature: float | None = setting(
        None, "Their policy_temperature. By default, that of training.", gt=0
    )
    eval_opponent: str | None = setting(
        "random",
        "The opponent in a game's evaluations, such as random, minimax:DEPTH or mcts:SIMULATIONS. "
        "With none, the policy plays every seat.",
        fixed=True,
    )

    lacks: ClassVar[Mapping[str, str]] = {"{title} has no critic": "critic_net_arch"}
    only_with: ClassVar[Mapping[str, str]] = {
        "search!=naive": "eval_simulations temperature temperature_schedule",
        "images": "residual_blocks filters",
        "turns": "eval_opponent",
        "symmetric_game": "symmetries",
    }

    @property
    def built_dense_blocks(self) -> int:
        """Residual blocks have one width, so several in `net_arch` make plain layers."""
        return self.dense_blocks if len(self.net_arch) == 1 else 0

    def holds(self, condition: str) -> bool:
        """The search of evaluations counts too."""
        return super().holds(condition) or condition == f"search={self.eval_search}"

    def searching(self, mode: str) -> SearchSettings:
        """The settings of a search, in a mode of `Policy.act`."""
        if mode == "train":
            return self
        given = {name: getattr(self, other) for name, other in IN_EVALUATIONS.items()}
        return self.model_copy(update={name: x for name, x in given.items() if x})

    def is_residual(self, images: int) -> bool:
        own = self.encoder or self.names_model("representation")
        return images == 1 and self.residual_blocks > 0 and not own and self.policy != "MlpPolicy"

    # The game

    @property
    def game_symmetries(self) -> Sequence["Symmetry"]:
        return self._symmetries

    def use_task(self, env: "EnvInstance") -> None:
        from tfddpg.envs.games.symmetries import symmetries_of

        self._symmetries = symmetries_of(env) if self.symmetries else ()

    def require_symmetric(self, survey: "Survey", env: "EnvInstance") -> None:
        """Raise `InputError` for a symmetry that does not hold, unless they are switched off."""
        from tfddpg.envs.games.symmetries import symmetries_of

        if self.symmetries or "symmetries" not in self.model_fields_set:
            survey.require_symmetric(symmetries_of(env))

    def opponent(self, spec: EnvSpec) -> str | None:
        return self.eval_opponent if spec.turns else None

    # Checks

    def check_players(self, spec: EnvSpec, env_name: str) -> None:
        if spec.team and not spec.turns:
            raise InputError(
                f"{self.title} needs one agent, or players that take turns, but the agents of "
                f"{env_name} act at the same time. Use mappo or maddpg."
            )
        if len(spec.groups) > 1:
            raise InputError(
                f"{self.title} needs players with equal spaces, but those of {env_name} "
                f"({listed(spec.players)}) have {len(spec.groups)} different pairs of spaces. Use "
                "selfplay, or if they can act at once give its parallel_env to mappo."
            )

    def check_spaces(self, spec: EnvSpec, env_name: str) -> None:
        """Raise `InputError` unless a search can choose this task's actions."""
        self.check_players(spec, env_name)
        if spec.solo.action.kind != "Discrete":
            raise InputError(
                f"{self.title} searches a game by a Discrete action, but {env_name} has "
                f"{spec.solo.action}. Use {'selfplay' if spec.turns else 'muzero, sac or ppo'}."
            )

    def moves(self, spec: EnvSpec) -> int:
        """The children of a node."""
        return action_size(spec.solo.action)

    def searched_at_once(self) -> dict[str, int]:
        """The positions in a batch of searches, by the setting that decides each number."""
        return {
            "num_envs": self.num_envs,
            "eval_episodes": self.eval_episodes * bool(self.eval_interval),
        }

    def node_size(self, preprocessor: Preprocessor) -> int:
        """About how many numbers a node of a tree holds."""
        return preprocessor.vector_size

    def check(self, spec: EnvSpec, env_name: str) -> None:
        self.check_spaces(spec, env_name)
        if spec.turns and self.frame_stack > 1:
            raise InputError(
                f"frame_stack={self.frame_stack} would show each player what the other saw. In a "
                "game, leave it at 1 and put any history into the observation."
            )
        preprocessor = Preprocessor.of(spec.solo, self)
        self.check_replay(preprocessor, 1 + action_size(spec.solo.action))
        size = max((self.node_size(preprocessor), *self.net_arch))
        for cause, positions in sorted(self.searched_at_once().items(), key=lambda x: -x[1]):
            search = self.searching("greedy" if cause == "eval_episodes" else "train")
            try:
                search.require_room(positions, self.moves(spec), size)
            except InputError as error:
                raise InputError(
                    f"{error} Or lower {cause}, which decides the positions."
                ) from None
        require_steps_fit(self, spec)
