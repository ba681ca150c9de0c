"""Who plays in each episode, and how fast each subpolicy learns."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tfddpg.core.errors import InputError, brief
from tfddpg.core.seeding import generator

FORCES = "blufor", "redfor"
#: By episode, the return of each agent with the subpolicy that played it.
RewardList = Mapping[int, Mapping[tuple[Any, str], float]]


@dataclass
class Episode:
    """What a mapping is told of an episode. `seed` is the run's."""

    episode_id: int
    seed: int = 0
    user_data: dict[str, Any] = field(default_factory=dict)


class PolicyMappingManager(ABC):
    """Gives each policy id its subpolicies, and each agent one of those for an episode."""

    @abstractmethod
    def get_policy_mapping(self, agent_id: Any, policy_id: str, episode: Episode) -> str:
        """The subpolicy that plays this agent. It is asked once, as the episode begins."""

    @abstractmethod
    def get_policy_mapping_list(self, policy_id: str) -> list[str]:
        """The names of a policy's subpolicies."""

    @abstractmethod
    def update_policy_configuration(
        self, trainer: Any, result: Mapping[str, Any], reward_list: RewardList
    ) -> None:
        """Called after each epoch."""

    def get_state(self) -> Any:
        """JSON data for checkpoints, if a subclass has something to remember."""
        return None

    def set_state(self, state: Any) -> None:  # noqa: B027
        """The inverse of `get_state`."""


class FictitiousSelfPlayManager(PolicyMappingManager):
    """Each policy has `num_subpolicies` that all learn, and each episode draws one for each force.

    Args:
        agent_force_mapping_fn: From an agent's id to "blufor" or "redfor".
        subpolicy_priority_fn: From `mean_returns` to [K, K] weights of the pairs.
        wolf_fn: From a subpolicy's mean return in an epoch to a factor on its learning rate.

    Attributes:
        mean_returns: [blue's, red's, force] in the last epoch in which that pair met.
        rng: Seeded for each episode. Draw from it in `policy_selection`, and a run repeats.
    """

    def __init__(
        self,
        agent_force_mapping_fn: Callable[[Any], str],
        num_subpolicies: int,
        subpolicy_priority_fn: Callable[[np.ndarray], Any] | None = None,
        wolf_fn: Callable[[float], float] | None = None,
    ) -> None:
        count = num_subpolicies
        if isinstance(count, bool) or not isinstance(count, int | np.integer) or count < 1:
            raise InputError(f"num_subpolicies should be 1 or more, but is {brief(count)}.")
        self.agent_force_mapping_fn, self.num_subpolicies = agent_force_mapping_fn, int(count)
        self.subpolicy_priority_fn, self.wolf_fn = subpolicy_priority_fn, wolf_fn
        self.mean_returns, self.priority = np.zeros((count, count, 2)), np.ones((count, count))
        self.rng = np.random.default_rng()
        self._selected: tuple[Episode, Any] | None = None

    def force_of(self, agent_id: Any) -> str:
        """`agent_force_mapping_fn`, checked."""
        if (force := self.agent_force_mapping_fn(agent_id)) not in FORCES:
            raise InputError(
                f'agent_force_mapping_fn should give "blufor" or "redfor", but gave {brief(force)} '
                f"for {agent_id}."
            )
        return force

    def policy_selection(self) -> Mapping[str, int]:
        """The number of each force's subpolicy. Override it for other matchmaking."""
        pair = self.rng.choice(self.priority.size, p=self.priority.ravel() / self.priority.sum())
        return dict(zip(FORCES, divmod(int(pair), self.num_subpolicies), strict=True))

    def get_policy_mapping_list(self, policy_id: str) -> list[str]:
        return [f"{policy_id}_{number}" for number in range(self.num_subpolicies)]

    def get_policy_mapping(self, agent_id: Any, policy_id: str, episode: Episode) -> str:
        if self._selected is None or self._selected[0] is not episode:
            self.rng = generator(episode.seed, "selection", episode.episode_id)
            self._selected = episode, self.policy_selection()
        selection, force = self._selected[1], self.force_of(agent_id)
        number = selection.get(force) if isinstance(selection, Mapping) else None
        if not isinstance(number, int | np.integer) or not 0 <= number < self.num_subpolicies:
            raise InputError(
                'policy_selection() should give {"blufor": i, "redfor": j} with numbers below '
                f"{self.num_subpolicies}, but gave {brief(selection)}."
            )
        return self.get_policy_mapping_list(policy_id)[int(number)]

    def update_policy_configuration(
        self, trainer: Any, result: Mapping[str, Any], reward_list: RewardList
    ) -> None:
        of_pair, of_subpolicy = defaultdict(list), defaultdict(list)
        forces = defaultdict(set)
        for returns in reward_list.values():
            numbers, by_force = {}, defaultdict(list)
            for (agent, name), value in returns.items():
                force = self.force_of(agent)
                numbers[force] = trainer.get_policy(name).number
                by_force[force].append(value)
                of_subpolicy[name].append(value)
                forces[name].add(force)
            if len(numbers) == 2:
                of_pair[*map(numbers.get, FORCES)].append([np.mean(by_force[f]) for f in FORCES])
        for pair, means in of_pair.items():
            self.mean_returns[pair] = np.mean(means, axis=0)
        if self.subpolicy_priority_fn:
            self.priority = self._checked(self.subpolicy_priority_fn(self.mean_returns.copy()))
        for name, values in of_subpolicy.items():
            if self.wolf_fn and len(forces[name]) == 1:
                trainer.get_policy(name).lr_scale = self.wolf_fn(float(np.mean(values)))

    def _checked(self, given: Any) -> np.ndarray:
        weights = np.asarray(given, np.float64)
        if weights.shape != self.priority.shape or not (
            np.isfinite(weights).all() and weights.min() >= 0 and weights.any()
        ):
            raise InputError(
                f"subpolicy_priority_fn should give {self.priority.shape} finite weights of 0 or "
                f"more, not all 0, but gave {brief(given)}."
            )
        return weights

    def get_state(self) -> Any:
        return {"mean_returns": self.mean_returns.tolist(), "priority": self.priority.tolist()}

    def set_state(self, state: Any) -> None:
        self.mean_returns = np.array(state["mean_returns"])
        self.priority = np.array(state["priority"])


class SelfPlayManager(FictitiousSelfPlayManager):
    """Both of KODOKU's spellings: `(fn, 3)` has three subpolicies, and `(fn, wolf_fn)` has one.

    A single subpolicy has the name of its policy.
    """

    def __init__(
        self,
        agent_force_mapping_fn: Callable[[Any], str],
        num_subpolicies: Any = 1,
        subpolicy_priority_fn: Callable[[np.ndarray], Any] | None = None,
        wolf_fn: Callable[[float], float] | None = None,
    ) -> None:
        if wolf_fn is None and (num_subpolicies is None or callable(num_subpolicies)):
            num_subpolicies, wolf_fn = 1, num_subpolicies
        super().__init__(agent_force_mapping_fn, num_subpolicies, subpolicy_priority_fn, wolf_fn)

    def get_policy_mapping_list(self, policy_id: str) -> list[str]:
        return (
            [policy_id] if self.num_subpolicies == 1 else super().get_policy_mapping_list(policy_id)
        )
