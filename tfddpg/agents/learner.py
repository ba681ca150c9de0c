"""What an algorithm gives its agent, and the records that pass between the two."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

from tfddpg.nn.optimiser import Optimiser
from tfddpg.nn.weights import Tensors, Variables
from tfddpg.runtime.backend import tf


class Batch(NamedTuple):
    """Transitions, ready for a loss. A target is `reward + discount * value(next_observation)`.

    With `n_steps` above 1, a transition spans that many steps and `reward` is their discounted sum.
    """

    observation: Tensors  # normalised network inputs, each [B, ...]
    action: tf.Tensor  # [B, A], in [-1, 1] or one-hot; a team's side by side
    reward: tf.Tensor  # [B], or for a team [B, players]
    discount: tf.Tensor  # [B]: gamma for each step, or 0 where the task ended
    next_observation: Tensors
    weight: tf.Tensor  # [B]: 1, or 0 for padding, times any weight of prioritised replay
    extras: Tensors = {}  # noqa: RUF012 (the config's, each [B] and summed as the reward is)


class Rollout(NamedTuple):
    """`T` steps of `B` environments. Each tensor is [T, B, ...]."""

    observation: Tensors  # normalised network inputs
    record: Tensors  # what the policy recorded
    next_observation: Tensors  # where the step led, before any reset
    reward: tf.Tensor  # [T, B], or for a team [T, B, players]
    first: tf.Tensor  # an episode begins with this step
    terminated: tf.Tensor  # the task ended, and the future is worth nothing
    truncated: tf.Tensor  # time ran out
    last: tf.Tensor  # no return may be carried back from the next row
    valid: tf.Tensor  # false for padding
    extras: Tensors = {}  # noqa: RUF012 (the config's)


class Minibatch(NamedTuple):
    """`N` sequences of `L` steps from a rollout. Without a recurrent network, `L` is 1."""

    data: Any  # what `prepare` gave, with each tensor [L, N, ...]
    valid: tf.Tensor  # [L, N] bool: false for padding
    step: tf.Tensor  # the run's environment steps before this rollout, for schedules


class Update(NamedTuple):
    """What an update reports."""

    metrics: Mapping[str, tf.Tensor]  # numbers to log, by TensorBoard tag
    td_error: tf.Tensor | None = None  # [B] or [K, B], for prioritised replay
    stop: tf.Tensor | None = None  # true ends the epochs over this rollout


class Learner:
    """An algorithm's networks, and the order in which their losses are minimised.

    For an `OffPolicyAgent` it has `update(batch, count)`, where `count` is the number of earlier
    updates. For an `OnPolicyAgent` it has `prepare(rollout)`, which gives any [T, B, ...] tensors
    and a dict of metrics, and `update(minibatch)`. An update gives an `Update`. It may also have
    `values(observation)` and `q_values(observation, action)`, and off-policy `begin_round(step)`,
    which is given the run's steps before each round of updates. All of them run in the graph.

    Attributes:
        optimisers: All of them, by the name that their state is stored under.
        weights: Its networks' and their targets'. The policy stores its own.
        variables: Any other state.
        networks: What an `Auxiliary` is given.
        convolves: Whether a network that the policy lacks holds a convolution.
        has_memory: Whether `values` would depend on earlier steps.
        shuffles_whole: Whether a minibatch that is the whole rollout is shuffled too.
    """

    optimisers: Mapping[str, Optimiser]
    weights: Variables = MappingProxyType({})
    variables: Variables = MappingProxyType({})
    networks: Any = None
    convolves = has_memory = False
    shuffles_whole = True
