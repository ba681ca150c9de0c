"""AlphaZero's settings."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from tfddpg.agents.settings.search import HIDDEN, SearchConfig
from tfddpg.core.errors import InputError
from tfddpg.core.settings import Widths, setting, with_default
from tfddpg.core.spec import EnvSpec
from tfddpg.presets import with_presets

if TYPE_CHECKING:
    from tfddpg.envs.adapters.instance import EnvInstance


@with_presets("alphazero")
class AlphaZeroConfig(SearchConfig):
    """Settings for AlphaZero (Silver et al. 2018)."""

    search: Literal["gumbel", "puct"] = setting(
        "gumbel",
        "The search algorithm. gumbel needs few simulations, and puct is that of the paper.",
    )
    net_arch: Widths = with_default(SearchConfig, "net_arch", (128,))
    dense_blocks: int = with_default(SearchConfig, "dense_blocks", 2)
    eval_simulations: int | None = with_default(SearchConfig, "eval_simulations", 64)
    n_steps: int = with_default(SearchConfig, "n_steps", 16)
    vf_coef: float = with_default(SearchConfig, "vf_coef", 1.0)
    warmup: Literal["uniform", "policy"] = with_default(SearchConfig, "warmup", "policy")
    symmetries: bool = with_default(SearchConfig, "symmetries", True)
    td_lambda: float = setting(
        0.9,
        "How far a value target follows the game that was played, for up to n_steps. At 0 it is "
        "the value that the position's own search found.",
        ge=0,
        le=1,
    )
    rules: Literal["tic_tac_toe", "connect_four"] | None = setting(
        None,
        "Built-in rules, with which the policy searches from an observation alone. A new run "
        "recognises these games by itself.",
        fixed=True,
    )
    see_hidden: bool = setting(
        False, "Train even on a game with hidden information, which the search then sees."
    )

    title: ClassVar[str] = "AlphaZero"
    default_env: ClassVar[str] = "TFTicTacToe-v0"
    lacks: ClassVar[Mapping[str, str]] = {"AlphaZero has no target network": "tau"}

    def for_task(self, env: "EnvInstance") -> dict[str, Any]:
        from tfddpg.envs.adapters.instance import name_of, spec_of
        from tfddpg.envs.games.boards import board_of
        from tfddpg.envs.games.survey import surveying

        spec, name, board = spec_of(env), name_of(env), board_of(env)
        self.check_spaces(spec, name)
        if self.rules not in (None, board and board.name):
            raise InputError(f"rules={self.rules} are not those of {name}. Leave the setting out.")
        if board:
            return {"rules": board.name}
        with surveying(env) as survey:
            survey.require_copies()
            facts = survey.facts() if spec.turns else None
            if facts and facts.hides and not self.see_hidden:
                raise InputError(
                    f"AlphaZero's search sees all of a game, but {name} {HIDDEN} If only its "
                    "observation leaves something out, such as which positions may not recur, or "
                    "to let the search see it all the same, set see_hidden=true."
                )
            self.require_symmetric(survey, env)
        has_no_opponent = facts and (facts.common or len(spec.players) < 2)
        return {"eval_opponent": None} if has_no_opponent else {}

    def check(self, spec: EnvSpec, env_name: str) -> None:
        super().check(spec, env_name)
        if self.subprocesses:
            raise InputError(
                "AlphaZero copies the games that it searches, so they cannot be in subprocesses. "
                "Leave those at 0, and to search on several cores use --workers."
            )
