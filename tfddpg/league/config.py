"""A league's settings. They stand beside those of its learner, under their usual names."""

from collections.abc import Mapping
from functools import cache
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, field_validator

from tfddpg.agents.settings.team import require_known_agents, usual_teams
from tfddpg.algorithms.mappo.config import MAPPOConfig
from tfddpg.algorithms.ppo.config import PPOConfig
from tfddpg.algorithms.registry import config_class, is_known
from tfddpg.algorithms.sac.config import SACConfig
from tfddpg.core.config import AlgorithmConfig
from tfddpg.core.errors import InputError
from tfddpg.core.records import Requirements, State
from tfddpg.core.seeding import derive
from tfddpg.core.settings import Settings, merge, setting, with_default
from tfddpg.core.spec import EnvSpec
from tfddpg.league.lineup import Lineup, Role
from tfddpg.league.payoffs import Payoffs
from tfddpg.league.pool import AVERAGE, MIXTURE, Pool
from tfddpg.league.presets import fitted
from tfddpg.presets import with_presets

if TYPE_CHECKING:
    from tfddpg.envs.adapters.instance import EnvInstance

    _Base = AlgorithmConfig
else:  # as a real base, its defaults would hide the learner's
    _Base = Settings

ByAgent = dict[str, Annotated[str, Field(min_length=1)]]


class LeagueConfig(_Base):
    """Who learns, and against whom. A subclass joins it to a learner's settings."""

    tuple_agents: bool = with_default(AlgorithmConfig, "tuple_agents", True)
    learner: str = setting(
        "ppo",
        "The algorithm that learns: ppo, mappo, sac, or a registered one that declares "
        "league_play. Its own settings apply too.",
        fixed=True,
    )
    teams: ByAgent = setting(
        {},
        "The side of each agent, set as teams.AGENT=SIDE. By default its name without the number "
        "at the end; of just two agents, each is a side.",
        fixed=True,
    )
    symmetric: bool = setting(
        False, "The game looks the same from both sides, so one policy plays both.", fixed=True
    )
    policies: ByAgent = setting(
        {},
        "The policy of each agent, set as policies.AGENT=NAME. By default its side's.",
        fixed=True,
    )
    subpolicies: int = setting(
        1,
        "The number of learners that are trained side by side for each policy.",
        ge=1,
        le=64,
        fixed=True,
    )
    pool_size: int = setting(
        20,
        "The largest number of frozen snapshots that are kept as opponents. 0 gives plain self- "
        "play.",
        ge=0,
        le=256,
        fixed=True,
    )
    snapshot_every: int = setting(
        20_000,
        "Steps between two snapshots. A learner's past results also count half as much after "
        "this many steps.",
        ge=1,
    )
    matchmaking: Literal["pfsp", "uniform", "nash"] = setting(
        "pfsp",
        "How a learner's opponents are drawn from the pool. pfsp prefers those that it loses "
        "to, uniform treats all alike, and nash follows the pool's Nash equilibrium.",
    )
    pfsp_power: float = setting(
        2.0,
        "PFSP weighs a snapshot by 1 minus the win rate against it, to this power.",
        ge=0,
        le=16,
    )
    self_play_share: float = setting(
        0.3,
        "The share of the learners' games that are played against learners, and not against "
        "snapshots.",
        ge=0,
        le=1,
    )
    rating_share: float = setting(
        0.05,
        "The share of all games that are played between two snapshots, to measure how they "
        "compare.",
        ge=0,
        lt=1,
    )
    wolf: float | None = setting(
        None,
        "Win or learn fast (WoLF): a learner's learning rate is multiplied by this, such as "
        "0.25, while it is winning.",
        ge=0,
    )
    eval_opponent: str = setting(
        "auto",
        "The fixed opponents that rate the policy, with commas between: see `eval --opponent`. "
        "auto is random, and scripted if the environment has that.",
        fixed=True,
    )
    rate_by: Literal["wins", "returns", "exploitability"] = setting(
        "wins",
        "What ratings, matchmaking and the best policy go by. With returns, a game counts by its "
        "stake, and the best policy has the largest mean lead. With exploitability it is the least "
        "exploitable. A new run gets that in a small zero-sum game, and returns in any other.",
        fixed=True,
    )
    eval_deterministic: bool = setting(
        False,
        "Evaluations, predict and exports take the likeliest action. If false, they draw it, which "
        "games like poker need.",
    )

    title: ClassVar[str] = "Self-play"
    default_env: ClassVar[str] = "BattlefieldSym-v0"
    has_members: ClassVar[bool] = True
    team_preset: ClassVar[Mapping[str, Any]] = {}
    team_image_preset: ClassVar[Mapping[str, Any]] = {}
    lacks: ClassVar[Mapping[str, str]] = {
        "a league's learners warm up by their policies": "warmup",
        "a league deals out its steps by who is alive": "end_by_clock",
        "a league is rated against opponents": "baseline",
    }
    only_with: ClassVar[Mapping[str, str]] = {
        "matchmaking=pfsp self_play_share!=1.0": "pfsp_power",
        "pool_size!=0": "matchmaking pfsp_power self_play_share rating_share",
    }

    @field_validator("learner")
    @classmethod
    def _plays_in_a_league(cls, name: str) -> str:
        if not _can_learn(name):
            raise ValueError(
                "input should be ppo, mappo, sac, or an algorithm with league_play that has been "
                "passed to tfddpg.register"
            )
        return name

    @classmethod
    def layered(cls, *layers: Mapping[str, Any]) -> Self:
        """The settings of whichever learner is named."""
        values = merge(*layers)
        kind: Any = _class_for(str(values.get("learner"))) or cls
        for name in sorted(values.keys() - kind.model_fields.keys()):
            owners = [f"learner={n}" for n, own in _BY_LEARNER.items() if name in own.model_fields]
            if owners and values.get("learner", "ppo") in [*_BY_LEARNER]:
                raise InputError(
                    f"{name} is a setting of {' or '.join(owners)}. Pass that too, also when you "
                    f"resume, or leave {name} out."
                )
        config: Self = kind(**values)
        return config

    @property
    def slots(self) -> int:
        """Sets of weights that can play. One is spare, since games outlast a snapshot's removal."""
        return self.subpolicies + self.pool_size + bool(self.pool_size)

    @property
    def eval_mode(self) -> str:
        return "greedy" if self.eval_deterministic else "sample"

    @property
    def scored_by(self) -> str:
        return {"wins": "rating", "returns": "lead"}.get(self.rate_by, self.rate_by)

    def for_task(self, env: "EnvInstance") -> dict[str, Any]:
        from tfddpg.envs.games.solvable import openspiel_game, why_not_solvable

        why = why_not_solvable(env)
        remembers = self.frame_stack > 1 or self.holds("recurrent=true")
        if self.learner not in _BY_LEARNER or (remembers and not openspiel_game(env)):
            why = why or "its learners give no table of chances"
        if why and self.rate_by == "exploitability":
            raise InputError(
                f"rate_by=exploitability needs exact best responses, but {why}. Leave it out."
            )
        # In any other game, even play that has learnt nothing may be an equilibrium.
        is_zero_sum = not (game := openspiel_game(env)) or game.metadata["zero_sum"]
        is_exact = is_zero_sum and not (why or self.eval_env)
        return {"rate_by": "exploitability" if is_exact else "returns"}

    def task_preset(self, env_name: str) -> dict[str, Any]:
        return fitted(super().task_preset(env_name), env_name, self.env_kwargs)

    def lineup(self, spec: EnvSpec) -> Lineup:
        """Which policy plays for which agent."""
        teams = self.team_of(spec)
        return Lineup(spec, teams, self.policies, self.symmetric, self.multi_agent)

    def pool(self, spec: EnvSpec) -> Pool:
        """An empty one."""
        payoffs = Payoffs(self.slots, self.lineup(spec).symmetric, self.rates_by_stakes)
        return Pool(self.subpolicies, self.pool_size, payoffs)

    def of_learner(self, role: Role, number: int) -> Any:
        """The settings of one learner, to which each of the role's units is an environment."""
        kind, units = config_class(self.learner), role.units
        values = {name: getattr(self, name) for name in kind.model_fields}
        for name in values.keys() & {"steps", "num_envs", "learning_starts", "buffer_size"}:
            values[name] = values[name] and values[name] * units
        for name, value in values.items():
            if name.endswith("_schedule") and not isinstance(value, str):
                values[name] = [(step * units, factor) for step, factor in value]
        if values.get("gradient_steps") == -1:
            values["gradient_steps"] = values["train_freq"] * self.num_envs
        own = {"teams": {}, "use_state": False, "warmup": "policy"}
        values |= {name: own[name] for name in own.keys() & values.keys()}
        config = kind.layered(values, {"seed": derive(self.seed, role.key, number)})
        config.models.update(self.models)
        return config

    def needs(self, spec: EnvSpec) -> Requirements:
        return Requirements(self.log_info, corrections=self.reads_corrections, outcomes=True)

    def team_of(self, spec: EnvSpec) -> dict[str, str]:
        usual = usual_teams(spec)
        if len(usual) == 2 and len(set(usual.values())) == 1:
            usual = {name: name for name in usual}
        return usual | self.teams

    def opponent(self, spec: EnvSpec) -> str | None:
        return self.eval_opponent

    def usual_search_space(self) -> dict[str, Any]:
        """Its learner's, and its matchmaking."""
        own = {"self_play_share": {"low": 0.05, "high": 0.8}, "pfsp_power": [0.0, 1.0, 2.0]}
        return super().usual_search_space() | own

    def describe(self, spec: EnvSpec, policy: State) -> dict[str, Any]:
        pool = self.pool(spec)
        pool.restore(policy)
        return {"policies": pool.standings()}

    def check_export(self, policy: str, spec: EnvSpec) -> None:
        if policy in (MIXTURE, AVERAGE):
            raise InputError(
                f"The {policy} is a draw among snapshots, not one network. Export each by its "
                "name: `tfddpg inspect` lists them with their shares."
            )

    def check_players(self, spec: EnvSpec, env_name: str) -> None:
        if not spec.team:
            raise InputError(
                f"Self-play needs a PettingZoo environment with two sides, but {env_name} is a "
                "single-agent one. Use ppo or sac."
            )
        if spec.turns and (self.multi_agent or self.frame_stack > 1):
            raise InputError(
                f"{env_name} is turn-based, and both learner=mappo and frame_stack need every "
                "agent to act at each step. Use learner=ppo, with recurrent=true for a memory."
            )

    def check(self, spec: EnvSpec, env_name: str) -> None:
        self.check_learners(spec, env_name)
        self.lineup(spec).sides.require_two("Self-play", env_name)

    def check_learners(self, spec: EnvSpec, env_name: str) -> None:
        """All of `check` but for the number of sides."""
        self.check_players(spec, env_name)
        for name in ("teams", "policies"):
            require_known_agents(name, getattr(self, name), spec, env_name)
        for name, reason in _REFUSED.items():
            if getattr(self, name, None):
                raise InputError(f"A league cannot take {name}=true: {reason}. Leave it out.")
        for role in self.lineup(spec).roles:
            self.of_learner(role, 0).check(role.spec, env_name)


_REFUSED = {
    "use_sde": "an agent's noise would change whenever its opponents do",
    "pad_spaces": "its learners are each made for one side's own spaces",
    "use_state": "a state is not seen from one side, so critics see their side's observations",
}


@with_presets("selfplay")
class SelfPlayConfig(LeagueConfig, PPOConfig):
    """Settings for a league of PPO learners. `learner=` gives those of another kind."""

    steps: int | None = with_default(PPOConfig, "steps", 500_000)
    n_steps: int = with_default(PPOConfig, "n_steps", 1024)
    batch_size: int = with_default(PPOConfig, "batch_size", 256)
    n_epochs: int = with_default(PPOConfig, "n_epochs", 4)
    ent_coef: float = with_default(PPOConfig, "ent_coef", 0.01)
    eval_episodes: int = with_default(PPOConfig, "eval_episodes", 40)


class _MAPPOLeagueConfig(LeagueConfig, MAPPOConfig):
    share_policy: bool | Literal["alike"] = with_default(MAPPOConfig, "share_policy", "alike")
    eval_episodes: int = with_default(MAPPOConfig, "eval_episodes", 40)

    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = SelfPlayConfig.presets


class _SACLeagueConfig(LeagueConfig, SACConfig):
    eval_episodes: int = with_default(SACConfig, "eval_episodes", 40)

    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        game: {"symmetric": own.get("symmetric", False)}
        for game, own in SelfPlayConfig.presets.items()
    }


_BY_LEARNER: dict[str, type[Settings]] = {
    "ppo": SelfPlayConfig,
    "mappo": _MAPPOLeagueConfig,
    "sac": _SACLeagueConfig,
}


def _can_learn(name: str) -> bool:
    kind = config_class(name) if is_known(name) else None
    return bool(kind and kind.league_play and not kind.has_members)


@cache
def _joined_to(learner: type[AlgorithmConfig]) -> type[Settings]:
    namespace = {"__module__": __name__, "presets": {}}
    return type(f"{learner.__name__}League", (LeagueConfig, learner), namespace)


def _class_for(name: str) -> type[Settings] | None:
    """The settings of a league of that learner. The built-in ones have defaults and presets."""
    return _BY_LEARNER.get(name) or (_joined_to(config_class(name)) if _can_learn(name) else None)
