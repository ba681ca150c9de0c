"""The settings of every algorithm for several agents."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, ValidatorFunctionWrapHandler, field_validator, model_validator

from tfddpg.agents.settings.actor_critic import ActorCriticConfig
from tfddpg.core.errors import InputError, brief, listed, suggestion
from tfddpg.core.padding import padded
from tfddpg.core.records import Requirements
from tfddpg.core.settings import setting, with_default
from tfddpg.core.spec import EnvSpec, Group
from tfddpg.nn.team_inputs import TeamPreprocessor

#: A state with more values than this is most likely the whole screen, and is used only on request.
LARGEST_USUAL_STATE = 2**16


def usual_teams(spec: EnvSpec) -> dict[str, str]:
    """Each agent's name without the number at its end."""
    return {name: re.sub(r"[\W_]*\d+$", "", name) or "all" for name in spec.players}


def require_known_agents(
    what: str, by_agent: Mapping[str, str], spec: EnvSpec, env_name: str
) -> None:
    """Refuse a setting that names an agent that the environment does not have."""
    for name in by_agent.keys() - spec.players:
        raise InputError(
            f"{what} names {brief(name)}, but the agents of {env_name} are "
            f"{listed(spec.players)}.{suggestion(name, spec.players)}"
        )


class TeamConfig(ActorCriticConfig):
    """Who shares networks, and what critics see."""

    tuple_agents: bool = with_default(ActorCriticConfig, "tuple_agents", True)
    team_reward: Literal["own", "sum", "shared"] = setting(
        "own",
        "What each agent learns from: its own reward, or the sum over all agents. shared is own, "
        "but while all who act have always been paid alike, absent agents get that reward too.",
        fixed=True,
    )
    standardize_rewards: bool = setting(
        False,
        "Subtract the running mean from each reward, and divide by the running standard deviation, "
        "as EPyMARL does.",
        fixed=True,
    )
    share_policy: bool | Literal["alike"] = setting(
        False,
        "true: all agents use one actor and one critic. alike: those with equal spaces do. false: "
        "each has its own.",
        fixed=True,
    )
    identify_agents: bool = setting(
        False, "Tell a shared actor which agent it acts for, so that roles can differ.", fixed=True
    )
    central_critic: bool = setting(
        True, "Critics see the whole team. If false, each sees only its own agent.", fixed=True
    )
    use_state: bool | None = setting(
        None,
        "Central critics see the environment's state(), in place of all observations. By default, "
        f"wherever it exists and holds at most {LARGEST_USUAL_STATE:,} values.",
        fixed=True,
    )
    feature_norm: bool = setting(
        False,
        "Normalise each observation's features to a mean of 0 and a variance of 1, as layer "
        "normalisation does.",
        fixed=True,
    )
    teams: dict[str, Annotated[str, Field(min_length=1)]] = setting(
        {},
        "The team of each agent, for the logs, set as teams.AGENT=TEAM. By default, its name "
        "without the number at the end.",
    )

    default_env: ClassVar[str] = "TFSpread-v0"
    multi_agent: ClassVar[bool] = True
    #: Whether its agents may act one at a time.
    takes_turns: ClassVar[bool] = False
    #: What a user with one agent is pointed to.
    solo_algorithms: ClassVar[str] = "an algorithm for one agent"
    only_with: ClassVar[Mapping[str, str]] = {
        "share_policy!=false": "identify_agents",
        "alike_agents": "share_policy",
        "central_critic=true": "use_state",
    }

    @field_validator("share_policy", mode="wrap")
    @classmethod
    def _one_message(cls, value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
        try:
            return validate(value)
        except ValueError:
            raise ValueError("input should be true, false or alike") from None

    @model_validator(mode="after")
    def _one_scale_of_rewards(self) -> Self:
        if self.standardize_rewards and getattr(self, "normalize_rewards", False):
            raise ValueError("standardize_rewards and normalize_rewards are both on. Turn one off.")
        return self

    def members(self, group: Group) -> int | None:
        """How many networks of each kind a group has, stacked. None if it has just one."""
        return None if self.is_shared(group) or len(group.players) == 1 else len(group.players)

    def is_shared(self, group: Group) -> bool:
        """Whether one network serves several agents of the group."""
        alike = self.share_policy == "alike" and not group.unpadded
        return (self.share_policy is True or alike) and len(group.players) > 1

    def needs(self, spec: EnvSpec) -> Requirements:
        size = sum(leaf.size for leaf in spec.state.leaves.values()) if spec.state else 0
        wanted = size <= LARGEST_USUAL_STATE if self.use_state is None else self.use_state
        return super().needs(spec)._replace(state=bool(size) and wanted and self.central_critic)

    def preprocessor(self, spec: EnvSpec) -> TeamPreprocessor:
        """The team's network inputs."""
        return TeamPreprocessor(spec, self, self.needs(spec))

    def team_of(self, spec: EnvSpec) -> dict[str, str]:
        return usual_teams(spec) | self.teams

    def check_players(self, spec: EnvSpec, env_name: str) -> None:
        if spec.turns and not self.takes_turns:
            raise InputError(
                f"{self.title} needs all agents to act at once, but {env_name} is turn-based (an "
                "AEC environment). Use its parallel_env if it has one, or else muzero or selfplay, "
                "or mappo if its players are all paid alike."
            )
        if not spec.team:
            boxes = all(leaf.kind == "Box" for leaf in spec.solo.action.leaves.values())
            raise InputError(
                f"{self.title} trains the agents of a PettingZoo parallel environment, or of one "
                f"with a tuple entry for each, but {env_name} is a single-agent one. Use "
                f"{self.solo_algorithms if boxes else 'ppo'}."
            )

    def check(self, spec: EnvSpec, env_name: str) -> None:
        self.check_players(spec, env_name)
        super().check(spec, env_name)
        if self.share_policy is True and len(spec.groups) > 1:
            way = "Only vectors with Discrete or equal actions can be padded to one size."
            if len(padded(spec).groups) == 1:
                way = "pad_spaces=true would make them all equal."
            raise InputError(
                f"share_policy=true needs agents with equal spaces, but {env_name} has "
                f"{EnvSpec(spec.groups, team=True)}. Use share_policy=alike to share among those "
                f"that are equal, or share_policy=false. {way}"
            )
        if self.use_state and spec.state is None:
            raise InputError(
                f"use_state=true needs a state() and a state_space, but {env_name} has none. Leave "
                "it out, and critics see all observations."
            )
        require_known_agents("teams", self.teams, spec, env_name)
