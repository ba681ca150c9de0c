"""A league: an agent made of agents."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tfddpg.agents.agent import RateControl
from tfddpg.algorithms import registry
from tfddpg.core.errors import require_members
from tfddpg.core.interfaces import Stateful, StateGroup
from tfddpg.core.records import Chunks, State, Trajectory, prefixed, under
from tfddpg.core.spec import EnvSpec
from tfddpg.league.config import LeagueConfig
from tfddpg.league.estimates import LeagueEstimates
from tfddpg.league.experience import PlayerExperience, SideExperience
from tfddpg.league.heat_map import heat_map
from tfddpg.league.lineup import Role
from tfddpg.league.matches import Matches, MatchTracker
from tfddpg.league.matchmaking import among_learners, training_odds
from tfddpg.league.policy import SEAT, LeaguePolicy
from tfddpg.league.pool import MIXTURE


@dataclass
class Learner:
    """One agent of a league.

    Attributes:
        scale: On its learning rate. It replaces the one before, and so never compounds.
    """

    role: Role
    slot: int
    agent: Any
    rate_control: RateControl
    scale: float = 1.0
    trains: bool = True

    @property
    def name(self) -> str:
        """What logs call it."""
        return f"{self.role.name}_{self.slot}"

    @property
    def key(self) -> str:
        """What its tensors are stored under."""
        return f"{self.role.key}/learner-{self.slot}"


def _learner(role: Role, slot: int, config: LeagueConfig) -> Learner:
    agent: Any = registry.make_agent(config.learner, role.spec, config.of_learner(role, slot))
    require_members(agent, ["rate_control"], "The agent")
    return Learner(role, slot, agent, agent.rate_control())


class LeagueAgent:
    """A rollout may be compiled with its environment. It is then dealt out on the host, and each
    learner learns in a call of its own.

    Attributes:
        finished: The games that ended in the last rollout.
    """

    def __init__(self, policy: LeaguePolicy, config: LeagueConfig) -> None:
        self.policy, self._config, self._pool = policy, config, policy.pool
        spec, self._roles = policy.spec, policy.lineup.roles
        self.learners = [
            _learner(r, k, config) for r in self._roles for k in range(config.subpolicies)
        ]
        self.rollout_length: int = self.learners[0].agent.rollout_length
        self.runs_in_graph = all(learner.agent.runs_in_graph for learner in self.learners)
        gamma: float = config.gamma  # type: ignore[attr-defined]
        self._experience: dict[str, SideExperience | PlayerExperience] = {
            role.key: SideExperience(role)
            if role.spec.team
            else PlayerExperience(role, config.num_envs, spec.turns, gamma)
            for role in self._roles
        }
        self._tracker = MatchTracker(config.num_envs, len(spec.players))
        self._rollouts = self._snapshots = self._shown = 0
        self.finished: Matches | None = None
        firsts = self.learners[:: config.subpolicies]
        self.estimates = LeagueEstimates(spec, [(x.role, x.agent.estimates) for x in firsts])
        for learner in self.learners:
            self.publish(learner)

    def publish(self, learner: Learner, slot: int | None = None) -> None:
        """Have a learner's present weights play, in its own slot or as a snapshot."""
        place = learner.slot if slot is None else slot
        self.policy.stacks[learner.role.key].store(place, learner.agent.policy)

    def learn_in_graph(self, trajectory: Trajectory) -> Trajectory:
        """Hand the rollout to the host."""
        return trajectory

    def read_report(self, report: Any) -> None:
        """Learn from it there."""
        self.learn(report)

    def learn(self, trajectory: Trajectory) -> None:
        """Enter the results, take any snapshot that is due, and let each learner learn."""
        config, spec = self._config, self.policy.spec
        reward = np.concatenate([trajectory.reward[group.name] for group in spec.groups], axis=-1)
        if not self._rollouts:
            self._pool.clear()  # of what came with `init_from`
        self.finished = self._tracker.watch(
            trajectory, reward, self._rollouts * self.rollout_length
        )
        if len(self.policy.lineup.sides.names) == 2:
            self._enter(self.finished)
        going = ~(trajectory.terminated | trajectory.truncated)[-1]
        self._take_snapshot(np.unique(trajectory.record[SEAT][-1, going]).tolist())
        shares = {
            k: e.split(trajectory, reward, config.subpolicies) for k, e in self._experience.items()
        }
        for learner in self.learners:
            own = shares[learner.role.key][learner.slot]
            if learner.trains and own.valid.any():
                learner.rate_control.factor.assign(learner.scale)
                learner.rate_control.rollouts.assign(self._rollouts)
                learner.agent.learn(own)
                self.publish(learner)
        self._rollouts += 1
        self.make_matches()

    def _enter(self, games: Matches) -> None:
        config, sides = self._config, self.policy.lineup.sides
        lead = sides.lead(games.returns, games.outcomes)
        size = self.rollout_length * config.num_envs
        self._pool.payoffs.fade(config.subpolicies, 0.5 ** (size / config.snapshot_every))
        rows, columns = (games.seats[:, np.argmax(sides.of == side)] for side in range(2))
        self._pool.payoffs.record(rows, columns, lead)
        if config.wolf is not None:
            for learner in self.learners:
                players = learner.role.players.ravel()
                own = games.seats[:, players] == learner.slot
                sign = 1 - 2 * sides.of[players]
                own &= ~(own[:, sign > 0].any(1) & own[:, sign < 0].any(1))[:, None]  # not itself
                if own.any():
                    leads = own * lead[:, None] * sign
                    learner.scale = config.wolf if leads.sum() > 0 else 1.0

    def _take_snapshot(self, playing: Sequence[int]) -> None:
        config, pool = self._config, self._pool
        step, every = self._rollouts * self.rollout_length * config.num_envs, config.snapshot_every
        if config.pool_size and step // every > max(pool.taken.values(), default=-1) // every:
            source = self._snapshots % config.subpolicies
            if (slot := pool.add(step, source, playing)) is not None:
                self._snapshots += 1
                for learner in self.learners[source :: config.subpolicies]:
                    self.publish(learner, slot)

    def make_matches(self) -> None:
        """Set the odds of the next games."""
        odds = training_odds(self._pool, self._config, self.policy.lineup.symmetric)
        self.policy.train_by(odds if self._rollouts else among_learners(self._pool))

    def metrics(self) -> dict[str, float]:
        """Each learner's own, and how it stands against the pool."""
        found: dict[str, float] = {}
        pool, lineup = self._pool, self.policy.lineup
        for learner in self.learners:
            found |= {f"{tag}/{learner.name}": x for tag, x in learner.agent.metrics().items()}
            found[f"league/rate_scale/{learner.name}"] = learner.scale
        if snapshots := list(pool.taken):
            ratings = pool.payoffs.ratings(list(pool.members.values()))[:, len(snapshots) :]
            rates = pool.payoffs.win_rate, 1 - pool.payoffs.win_rate.T
            nash = pool.weights(MIXTURE)[:, snapshots] if self._shown < self._snapshots else None
            found["league/snapshots"] = len(snapshots)
            for side, name in enumerate(["both"] if lineup.symmetric else lineup.sides.names):
                if nash is not None:  # it takes too long to work out at every point
                    found[f"league/mixture_step/{name}"] = nash[side] @ list(pool.taken.values())
                for slot in range(pool.learners):
                    found[f"league/rating/{name}_{slot}"] = ratings[side, slot]
                    found[f"league/win_rate/{name}_{slot}"] = rates[side][slot, snapshots].mean()
        return found

    def summaries(self) -> dict[str, Any]:
        """The heat map and the standings, if there has been a snapshot since the last call."""
        if self._shown == self._snapshots:
            return {}
        self._shown = self._snapshots
        return {"league/payoffs": heat_map(self._pool), "league/standings": self._pool.standings()}

    def parts(self) -> dict[str, Stateful]:
        """Those of the learners, each under its key, and the league's own."""
        each = {learner.key: learner.agent.parts() for learner in self.learners}
        names = each[self.learners[0].key]
        parts: dict[str, Stateful] = {
            n: StateGroup({k: own[n] for k, own in each.items()}) for n in names
        }
        progress = {"referee": self._tracker, **self._experience, "counts": self}
        return parts | {"policy": _Members(self), "league": StateGroup(progress)}

    def state(self) -> State:
        """The counters and the learning-rate scales."""
        counts = np.array([self._rollouts, self._snapshots])
        return State({"done": counts, "scales": np.array([each.scale for each in self.learners])})

    def restore(self, state: State) -> None:
        """Go on from `state`. The policy comes first."""
        self._rollouts, self._snapshots = state.arrays["done"].tolist()
        self._shown = self._snapshots
        for learner, scale in zip(self.learners, state.arrays["scales"].tolist(), strict=True):
            learner.scale = scale
        self.make_matches()

    def chunks(self) -> Chunks:
        """The finished chunks of the learners' replays."""
        chunks: Chunks = {}
        for learner in self.learners:
            chunks |= prefixed(f"replay/{learner.key}", under("replay", learner.agent.chunks()))
        return chunks

    def graph(self) -> Any:
        """One update of a learner."""
        return self.learners[0].agent.graph()


class _Members:
    """The league's policy, whose state also holds those of the learners' own policies."""

    def __init__(self, league: LeagueAgent) -> None:
        self._league = league

    def state(self) -> State:
        return self._league.policy.state()

    def restore(self, state: State) -> None:
        self._league.policy.restore(state)
        for learner in self._league.learners:
            learner.agent.policy.restore(State(under(learner.key, state.arrays)))
        self._league.make_matches()  # a new run does not play the pool that `init_from` brings


def make_policy(spec: EnvSpec, config: LeagueConfig) -> LeaguePolicy:
    """The members' actors alone."""
    return LeaguePolicy(spec, config)


def make_agent(spec: EnvSpec, config: LeagueConfig) -> LeagueAgent:
    """The whole league."""
    return LeagueAgent(LeaguePolicy(spec, config), config)
