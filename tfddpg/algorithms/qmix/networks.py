"""The agents' Q networks, and the mixer that joins their values into the team's."""

from tfddpg.agents.action_head import swap
from tfddpg.agents.team import Parts
from tfddpg.algorithms.qmix.config import QMIXConfig, VDNConfig
from tfddpg.core.config import NetworkSettings
from tfddpg.core.records import under
from tfddpg.nn.encoder import TeamEncoder
from tfddpg.nn.layers import MLP
from tfddpg.nn.team_inputs import STATE, TeamPreprocessor
from tfddpg.nn.weights import Scope
from tfddpg.parts import ALIVE, TeamNetworks, Tensors, flags, side_by_side, tf


class Mixer:
    """Figure 2 of Rashid et al. (2018): two layers whose weights a state decides."""

    def __init__(self, scope: Scope, inputs: int, agents: int, config: QMIXConfig) -> None:
        width, hidden, plain = config.mixing_dim, [config.hypernet_dim], NetworkSettings()
        self.w1 = MLP(scope / "w1", inputs, hidden, agents * width, plain)
        self.b1 = MLP(scope / "b1", inputs, [], width, plain)
        self.w2 = MLP(scope / "w2", inputs, hidden, width, plain)
        self.b2 = MLP(scope / "b2", inputs, [width], 1, plain)

    def __call__(self, q: tf.Tensor, state: tf.Tensor) -> tf.Tensor:
        """[B] from [B, agents] values. No weight is negative, so it rises with each of them."""
        w1 = tf.reshape(tf.abs(self.w1(state)), [*q.shape, -1])
        hidden = tf.nn.elu(tf.reduce_sum(q[..., None] * w1, axis=1) + self.b1(state))
        return tf.reduce_sum(hidden * tf.abs(self.w2(state)), axis=1) + self.b2(state)[:, 0]


class TeamQ:
    """Each agent's Q_i, and the team's Q_tot.

    Without a state, the mixer sees the features of everyone who is alive. It is told who that is.

    Attributes:
        actor: The agents' networks.
        blocks: All weights.
    """

    def __init__(self, actor: TeamNetworks, inputs: TeamPreprocessor, config: VDNConfig) -> None:
        self.actor, self._config, scope = actor, config, Scope(config.seed, "mixer")
        self.mixer = self._of_state = None
        if isinstance(config, QMIXConfig):
            size = agents = len(inputs.spec.players)
            if inputs.state:
                self._of_state = TeamEncoder(scope / "state", inputs.state, config, None)
                size += self._of_state.size
            elif config.central_critic:
                size += actor.encoders.features
            self.mixer = Mixer(scope, size, agents, config)
        self.blocks = actor.encoders.blocks | scope.blocks
        self.convolves = bool(self._of_state and self._of_state.convolves)

    def __call__(
        self, observation: Tensors, length: int = 1, training: bool = False
    ) -> tuple[Tensors, dict[str, Parts]]:
        """By group, the [P, B, A] values of all actions, and what the encoders saw.

        With GRUs the rows are `length` steps in turn, which go on from the first one's stored
        memory. A blank memory marks where an agent starts afresh.
        """
        seen, values = self.actor.encoders(observation, training), {}
        for name, network in self.actor.groups.items():
            state = fresh = None
            if network.state_size:
                stored = swap(observation[f"{name}/state"])
                stored = tf.reshape(stored, [stored.shape[0], length, -1, network.state_size])
                state = stored[:, 0]
                fresh = tf.reduce_all(tf.equal(stored, 0.0), axis=-1) if length > 1 else None
            values[name] = network(seen[name], state, fresh, training)["output"]
        return values, seen

    def total(self, chosen: Tensors, observation: Tensors, seen: dict[str, Parts]) -> tf.Tensor:
        """[B] Q_tot, from each group's [P, B] values of the actions that were chosen."""
        q = side_by_side({name: x[..., None] for name, x in chosen.items()})
        if self.mixer is None:
            return tf.reduce_sum(q, axis=1)
        alive = {name: flags(observation, name, ALIVE)[..., None] for name in chosen}
        state = [side_by_side(alive)]
        if self._of_state:
            state.append(self._of_state(under(STATE, observation))[0])
        elif self._config.central_critic:
            state.append(tf.stop_gradient(side_by_side({n: seen[n][0] * alive[n] for n in seen})))
        return self.mixer(q, tf.concat(state, axis=1))
