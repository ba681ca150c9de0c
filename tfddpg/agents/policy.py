"""What all policies share, for a single agent or a team: inputs, normalisers, weights, export."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tfddpg.agents.action_head import ActionHead
from tfddpg.core.errors import require_members
from tfddpg.core.records import Observations, PolicyOutput, State, prefixed
from tfddpg.core.seeding import share
from tfddpg.core.spaces import Arrays
from tfddpg.core.spec import EnvSpec, Group
from tfddpg.nn.inputs import VECTOR, Preprocessor
from tfddpg.nn.team_inputs import ACTING, STATE, TeamPreprocessor
from tfddpg.nn.weights import Tensors, Variables, VariableState
from tfddpg.ops.arrays import Array
from tfddpg.ops.normalisers import ImageNormaliser, PixelNormaliser, RobustMeanStd, RunningMeanStd
from tfddpg.runtime.backend import tf
from tfddpg.runtime.compiled import Nested, by_mode


class ExportPart(NamedTuple):
    """One exported file.

    Attributes:
        agents: Those that it acts for. Empty for a single agent.
        policy: One with a single group, whose player at `place` it is.
    """

    name: str
    agents: list[str]
    policy: "BasePolicy"
    place: int = 0

    @property
    def group(self) -> Group:
        """The spaces, as its player has them."""
        return self.policy.spec.solo.as_seen_by(self.place)


class BasePolicy:
    """A subclass writes `decide(inputs, memory, tick, mode)`, which `act` compiles.

    It is given inputs that are not yet normalised, and returns a `PolicyOutput`. The players of a
    group have one observation normaliser between them, unless they are padded.

    Args:
        weights: Those of its networks.
        convolves: Whether one of them holds a convolution.
        scaled: As for `ActionHead`.

    Attributes:
        heads: The `ActionHead` of each group.
        tracked: The inputs that `track` reads.
        variables: The weights and the normalisers, which are its state.
    """

    #: Whether acting runs a search, which only some formats can export.
    searches = False
    mixes = False

    def __init__(
        self,
        spec: EnvSpec,
        config: Any,
        preprocessor: Preprocessor | TeamPreprocessor,
        weights: Variables,
        *,
        convolves: bool = False,
        scaled: bool = True,
    ) -> None:
        require_members(self, ["decide"], "The policy")
        self.spec, self.config, self.preprocessor = spec, config, preprocessor
        self.convolves, self.has_memory = convolves, config.frame_stack > 1
        self.masked = False if preprocessor.options else None
        self._is_team = team = isinstance(preprocessor, TeamPreprocessor)
        self.heads = {
            group.name: ActionHead(group, config.seed, team=team, scaled=scaled)
            for group in spec.groups
        }
        self.action_size = sum(head.players * head.size for head in self.heads.values())
        sizes = preprocessor.vectors if config.normalize_observations else {}
        self._real_options = {group.name: group.real_options for group in spec.groups}
        unlike = {f"{g.name}/{VECTOR}": len(g.unpadded) for g in spec.groups if len(g.unpadded) > 1}
        kind: Callable[..., RunningMeanStd] = RunningMeanStd
        if config.robust_normalizers:
            kind = partial(RobustMeanStd, span=config.sensor_span)
        self._moments = {name: kind(size, members=unlike.get(name)) for name, size in sizes.items()}
        self.variables, self.tracked = dict(weights), list(self._moments)
        for name, moments in self._moments.items():
            owner = name.removesuffix(VECTOR)
            self.variables |= prefixed(f"{owner}observation_moments", moments.variables)
            if owner + ACTING in preprocessor.columns:
                self.tracked.append(owner + ACTING)
        self._image_normalisers = {
            name: PixelNormaliser(math.prod(preprocessor.columns[name].shape[-3:]))
            if config.normalize_pixels
            else ImageNormaliser(scale_free=config.robust_normalizers)
            for name in preprocessor.normalised_images
        }
        for name, normaliser in self._image_normalisers.items():
            self.variables |= prefixed(f"{name}_moments", normaliser.moments.variables)
            self.tracked.append(name)
        self.saved = VariableState(self.variables)
        self._for_critics = {name for name in preprocessor.columns if name.startswith(f"{STATE}/")}
        self.extras = config.learnt_extras(spec)
        self._compiled = by_mode(self.decide, "policy")
        self._probabilities = Nested(self.probabilities_in_graph, "probabilities")

    if TYPE_CHECKING:

        def decide(
            self, inputs: Arrays, memory: Arrays, tick: Array, mode: str
        ) -> PolicyOutput: ...

    # Acting

    def observe(self, observations: Observations, previous: Arrays | None) -> Arrays:
        """Network inputs."""
        if self.masked is False:
            for name, view in observations.views.items():
                if (mask := view.legal) is not None:  # a team always has masks, so they must forbid
                    plain = self._is_team and isinstance(mask, np.ndarray)
                    self.masked |= not (plain and (mask == self._real_options[name]).all())
        return self.preprocessor.observe(observations, previous)

    def initial_memory(self, size: int) -> Arrays:
        """None, unless a subclass has some."""
        return {}

    def act(self, inputs: Arrays, memory: Arrays, tick: Array, mode: str) -> PolicyOutput:
        """Choose actions: in one compiled call, or for a tensor `tick` in the caller's graph."""
        seen = self._for_actors(inputs)
        if not isinstance(tick, int):
            return self.decide(seen, memory, tick, mode)
        output: PolicyOutput = self._compiled[mode](seen, memory, np.array(tick, np.int64))
        return output

    def _for_actors(self, inputs: Arrays) -> Arrays:
        return {name: x for name, x in inputs.items() if name not in self._for_critics}

    @staticmethod
    def steps(tick: Array, envs: int) -> Array:
        """The run's environment steps at a `tick`, for schedules."""
        return share.steps(tick, envs)

    def distribution(self, inputs: Tensors, memory: Tensors) -> Tensors:
        """What it draws actions from, as `ActionHead.describe` gives it. Empty if it has none."""
        return {}

    def probabilities_in_graph(self, inputs: Tensors, memory: Tensors) -> Tensors:
        """`probabilities`, under each group's prefix as in `distribution`."""
        return self.distribution(inputs, memory)

    def probabilities(self, inputs: Arrays, memory: Arrays) -> Arrays:
        """By group, the [B, P, options] chances of its choices. Groups without are left out."""
        found, by_group = self._probabilities(self._for_actors(inputs), memory), {}
        for group in self.spec.groups:
            if (own := found.get(self.heads[group.name].prefix + "probabilities")) is not None:
                by_group[group.name] = (
                    own if self._is_team else own[:, None].repeat(len(group.players), axis=1)
                )
        return by_group

    # Learning

    def normalise(self, inputs: Tensors) -> Tensors:
        """Inputs as the networks take them, in the graph."""
        known = {name: x.standardise for name, x in self._moments.items()} | self._image_normalisers
        return {name: known[name](x) if name in known else x for name, x in inputs.items()}

    def track(self, inputs: Tensors, valid: tf.Tensor) -> None:
        """Let the normalisers see the [N, ...] rows of the `tracked` inputs."""
        for name, moments in self._moments.items():
            rows, acting = inputs[name], inputs.get(name.removesuffix(VECTOR) + ACTING)
            real = valid if acting is None else valid[:, None] & acting
            rows = tf.reshape(rows, [-1, *moments.mean.shape])
            moments.update(rows, tf.reshape(real, [-1, *moments.count.shape]))
        for name, normaliser in self._image_normalisers.items():
            normaliser.update(inputs[name], valid)

    def action_vector(self, record: Tensors) -> tf.Tensor:
        """The [N, action_size] actions of all players, from [N, ...] rows of what it recorded."""
        if "action" in record:
            return record["action"]
        vectors = [
            head.to_vector({n.removeprefix(head.prefix): x for n, x in record.items()})
            for head in self.heads.values()
        ]
        return tf.concat([tf.reshape(x, [x.shape[0], -1]) for x in vectors], axis=1)

    def report(self, numbers: tf.Tensor) -> list[tf.Tensor]:
        """What a learning call returns to the host: these `numbers`, and whatever acting needs."""
        return [numbers]

    def read_report(self, report: Sequence[np.ndarray]) -> list[float]:
        """Take in a `report`, and give its numbers."""
        return list(report[0].tolist())

    def outdate(self) -> None:
        """Note that the weights have changed, and no `report` has come."""

    def state(self) -> State:
        """The weights and the observation normalisers."""
        return State(self.saved.state().arrays, {"masked": self.masked})

    def restore(self, state: State) -> None:
        """Take them from `state`."""
        self.saved.restore(state)
        self.masked = state.meta.get("masked", self.masked)

    # Export

    def moments_of(self, group: str) -> RunningMeanStd | None:
        """A group's observation normaliser, if it has one."""
        return self._moments.get(self.heads[group].prefix + VECTOR)

    def seen_in_training(self, group: Group, place: int) -> dict[str, Arrays]:
        """By Box of a player's observation, the `statistics` of its normaliser, if it has one."""
        moments, preprocessor = self.moments_of(group.name), self.preprocessor.of_group(group.name)
        found: dict[str, Arrays] = {}
        for name, whole in moments.statistics().items() if moments else ():
            own = whole[place] if whole.ndim > 1 else whole
            for key in preprocessor.flat_shapes:
                if group.observation.leaves[key].kind == "Box":
                    unpadded = group.as_seen_by(place).observation.leaves[key]
                    values = own[preprocessor.places(key)[-1]][: unpadded.size]
                    found.setdefault(key, {})[name] = values.reshape(unpadded.shape)
        return found

    def exported(
        self, inputs: Tensors, memory: Tensors, search: bool
    ) -> tuple[PolicyOutput, Tensors]:
        """The greedy decision of an export, and its further outputs by name. In the graph."""
        output = self.act(inputs, memory, tf.constant(0, tf.int64), "greedy")
        return output, self.distribution(inputs, memory)

    def export_parts(self, make: Callable[[EnvSpec], "BasePolicy"]) -> list[ExportPart]:
        """Itself, or each player as a team of its own, unless its actor is told which one it is.

        Args:
            make: Gives an untrained policy of this kind for other players.
        """
        if not self._is_team:
            return [ExportPart("policy", self.spec.players if self.spec.team else [], self)]
        parts, whole = [], self.saved.named
        for group in self.spec.groups:
            told = self.config.identify_agents and self.config.is_shared(group)
            for place, player in enumerate(group.players):
                spaces = {name: x for name, x in group.unpadded.items() if name == player}
                own = group if told else replace(group, players=(player,), unpadded=spaces)
                alone = make(EnvSpec((own,), team=True))
                for name, variable in alone.saved.named.items():
                    if whole[name].shape == variable.shape:
                        variable.assign(whole[name])
                    else:  # a normaliser's extremes have two axes before that of the players
                        variable.assign(
                            tf.gather(whole[name], place, axis=2 * name.endswith("ends"))
                        )
                alone.masked = self.masked if alone.masked is not None else None
                parts.append(ExportPart(player, [player], alone, place if told else 0))
        return parts
