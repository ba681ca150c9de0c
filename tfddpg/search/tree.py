"""Growing a batch of trees in preallocated arrays. Simulation `s` writes node `s + 1`.

While a tree grows, node `n` of position `b` is row `n * B + b` of each array, so that a
simulation's new nodes are one block. Visits and returns are kept by edge, and no random number
is drawn.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

from tfddpg.runtime.backend import tf
from tfddpg.runtime.loops import write_rows
from tfddpg.search.settings import SearchSettings

#: From [B, ...] states and [B] int32 actions: the next states, the [B] reward and discount,
#: the [B, A] logits and the [B] value. A discount below 0 hands the move to the opponent.
Recurrent = Callable[[Any, tf.Tensor], tuple[Any, tf.Tensor, tf.Tensor, tf.Tensor, tf.Tensor]]


class Leaf(NamedTuple):
    """Where [B] actions lead. Its first five fields are what a `Recurrent` gives.

    With `seats`, rewards and values are [B, P], by seat, and the discount is never negative. Each
    player then chooses by its own returns, so a game may have any order of turns and any rewards.
    """

    state: Any
    reward: tf.Tensor
    discount: tf.Tensor
    logits: tf.Tensor
    value: tf.Tensor
    #: [B, P] one-hots of the player who has moved, and of the one who moves next.
    seats: tuple[tf.Tensor, tf.Tensor] | None = None
    #: [B] whether the tree stops here, so that the next visit takes the action again. After a throw
    #: of dice, the action's Q is then a mean over throws.
    open: tf.Tensor | None = None


#: From states, actions and the number of the simulation.
Expand = Callable[[Any, tf.Tensor, tf.Tensor], Leaf]


class Node(NamedTuple):
    """One node of each tree."""

    prior: tf.Tensor  # [B, A]; 0 for an illegal action
    predicted: tf.Tensor  # [B, 1] the model's value
    visits: tf.Tensor  # [B, A]
    returns: tf.Tensor  # [B, A] summed over the visits, the edge's own reward included

    @property
    def q(self) -> tf.Tensor:
        """[B, A] mean returns; 0 where there is no visit."""
        return self.returns / tf.maximum(self.visits, 1.0)

    @property
    def count(self) -> tf.Tensor:
        """[B, 1] the node's visits, its first included."""
        return 1 + tf.reduce_sum(self.visits, axis=-1, keepdims=True)

    @property
    def value(self) -> tf.Tensor:
        """[B, 1] the mean of the predicted value and of all returns through the node."""
        return (self.predicted + tf.reduce_sum(self.returns, axis=-1, keepdims=True)) / self.count


class Rule(Protocol):
    """Which child to visit. `extent` is [B, 2]: the least and the greatest Q in each tree."""

    needs_extent: bool

    def at_root(self, node: Node, extent: tf.Tensor, simulation: tf.Tensor) -> tf.Tensor:
        """[B, A] scores."""

    def below(self, node: Node, extent: tf.Tensor) -> tf.Tensor:
        """[B, A] scores."""


class Tree(NamedTuple):
    """`B` finished trees of `N` nodes, of which 0 is the root."""

    children: tf.Tensor  # [B, N, A] numbers of nodes; 0 where there is none
    visits: tf.Tensor  # [B, N, A]
    q: tf.Tensor  # [B, N, A]
    value: tf.Tensor  # [B, N]
    states: Any  # [B, N, ...]


class Growing(NamedTuple):
    """A batch of unfinished trees."""

    predictions: tf.Tensor  # [N * B, A + 1]: the prior and the value
    edges: tf.Tensor  # [N * B, 3 * A]: visits, returns and the children's numbers
    parents: tf.Tensor  # [N * B, 4]: the parent's number, the action, its reward and discount
    states: Any
    extent: tf.Tensor
    #: With seats, the [B, A, P] returns of each root action for every player. `parents` then has
    #: two more [P] blocks: the rewards, and the seat that acted.
    by_seat: Any = ()


def _best(scores: tf.Tensor) -> tf.Tensor:
    return tf.argmax(scores, axis=-1, output_type=tf.int32)


class Grower:
    """Grows trees from roots with this [B, A] prior.

    `grow` does it all in the graph. A caller whose rules are in Python takes the steps itself:
    `plant`, and then `descend` and `attach` for each simulation.
    """

    def __init__(self, rule: Rule, prior: tf.Tensor, settings: SearchSettings) -> None:
        self._rule, self._prior, self._temperature = rule, prior, settings.policy_temperature
        self._simulations = settings.num_simulations
        self._size, self._actions = prior.shape
        self._places = tf.range(self._size)

    def _split(self, predictions: tf.Tensor, edges: tf.Tensor) -> tuple[Node, tf.Tensor]:
        visits, returns, children = tf.split(edges, 3, axis=-1)
        return Node(predictions[..., :-1], predictions[..., -1:], visits, returns), children

    def _child(self, children: tf.Tensor, action: tf.Tensor) -> tf.Tensor:
        return tf.cast(tf.gather(children, action, batch_dims=1), tf.int32)

    def _by_level(self, goes_on: Callable[..., tf.Tensor], step: Any, start: Any) -> Any:
        """Step while any search `goes_on`. The others idle."""
        return tf.while_loop(lambda *at: tf.reduce_any(goes_on(*at)), step, start)

    def descend(self, tree: Growing, simulation: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The [B] nodes and actions at which each search leaves its tree."""
        root, children = self._split(tree.predictions[: self._size], tree.edges[: self._size])
        action = _best(self._rule.at_root(root, tree.extent, simulation))

        def step(number: tf.Tensor, last: tf.Tensor, child: tf.Tensor) -> tuple[tf.Tensor, ...]:
            number = tf.where(child > 0, child, number)
            rows = number * self._size + self._places
            node, children = self._split(*(tf.gather(x, rows) for x in tree[:2]))
            chosen = tf.where(child > 0, _best(self._rule.below(node, tree.extent)), last)
            return number, chosen, self._child(children, chosen)

        start = tf.zeros_like(action), action, self._child(children, action)
        number, action, _ = self._by_level(lambda *at: at[2] > 0, step, start)
        return number, action

    def _back_up(self, tree: Growing, leaf: tf.Tensor, new: Leaf) -> Growing:
        kept = leaf if new.open is None else tf.where(new.open, 0, leaf)

        def step(number: tf.Tensor, later: tf.Tensor, edges: tf.Tensor, *more: Any) -> Any:
            extent, by_seat = more
            link = tf.gather(tree.parents, number * self._size + self._places)
            parent, action = tf.cast(link[:, 0], tf.int32), tf.cast(link[:, 1], tf.int32)
            rows = parent * self._size + self._places
            edge = tf.one_hot(tf.where(number > 0, action, -1), self._actions)
            if new.seats:
                reward, seat = tf.split(link[:, 4:], 2, axis=1)
                later = reward + link[:, 3:4] * later
                total = tf.reduce_sum(seat * later, axis=1)
                by_seat += tf.where(parent[:, None] > 0, 0.0, edge)[..., None] * later[:, None]
            else:
                later = total = link[:, 2] + link[:, 3] * later
            new_child = tf.cast(tf.where(number == leaf, kept, 0), tf.float32)
            change = tf.concat([edge, edge * total[:, None], edge * new_child[:, None]], axis=1)
            edges = tf.tensor_scatter_nd_add(edges, rows[:, None], change)
            if self._rule.needs_extent:
                visits, returns, _ = tf.split(tf.gather(edges, rows), 3, axis=1)
                q = tf.gather(returns / tf.maximum(visits, 1.0), action, batch_dims=1)
                wider = [tf.minimum(extent[:, 0], q), tf.maximum(extent[:, 1], q)]
                extent = tf.where(number[:, None] > 0, tf.stack(wider, axis=1), extent)
            return parent, later, edges, extent, by_seat

        start = tf.fill([self._size], leaf), new.value, tree.edges, tree.extent, tree.by_seat
        *_, edges, extent, by_seat = self._by_level(lambda number, *_: number > 0, step, start)
        return tree._replace(edges=edges, extent=extent, by_seat=by_seat)

    def states_at(self, tree: Growing, number: tf.Tensor) -> Any:
        """Those of one node in each tree."""
        rows = number * self._size + self._places
        return tf.nest.map_structure(lambda x: tf.gather(x, rows), tree.states)

    def attach(
        self, tree: Growing, simulation: tf.Tensor, at: tuple[tf.Tensor, tf.Tensor], new: Leaf
    ) -> Growing:
        """Add a simulation's node where `descend` left the tree, and back its value up."""
        leaf, value = simulation + 1, new.value
        place = [tf.cast(x, tf.float32) for x in at]
        if new.seats:
            value = tf.reduce_sum(new.seats[1] * value, axis=1)
            link = tf.stack([*place, tf.zeros_like(value), new.discount], axis=1)
            link = tf.concat([link, new.reward, new.seats[0]], axis=1)
        else:
            link = tf.stack([*place, new.reward, new.discount], axis=1)
        prior = tf.nn.softmax(new.logits / self._temperature)
        predictions, parents, states = tf.nest.map_structure(
            lambda whole, block: write_rows(whole, block, leaf * self._size),
            (tree.predictions, tree.parents, tree.states),
            (tf.concat([prior, value[:, None]], 1), link, new.state),
        )
        tree = tree._replace(predictions=predictions, parents=parents, states=states)
        return self._back_up(tree, leaf, new)

    def plant(self, state: Any, value: tf.Tensor, seats: int = 0) -> Growing:
        """Trees that have only their roots. The [B] value is that of the player to move."""
        size, rows = self._size, (self._simulations + 1) * self._size

        def with_room(root: tf.Tensor) -> tf.Tensor:
            return tf.concat([root, tf.zeros([rows - size, *root.shape[1:]], root.dtype)], axis=0)

        return Growing(
            with_room(tf.concat([self._prior, value[:, None]], axis=1)),
            tf.zeros([rows, 3 * self._actions]),
            tf.zeros([rows, 4 + 2 * seats]),
            tf.nest.map_structure(with_room, state),
            tf.tile([[float("inf"), -float("inf")]], [size, 1]),
            tf.zeros([size, self._actions, seats]) if seats else (),
        )

    def grow(self, tree: Growing, expand: Expand) -> Growing:
        """Make all the simulations."""

        def simulate(simulation: tf.Tensor, tree: Growing) -> tuple[tf.Tensor, Growing]:
            number, action = self.descend(tree, simulation)
            new = expand(self.states_at(tree, number), action, simulation)
            return simulation + 1, self.attach(tree, simulation, (number, action), new)

        grown: Growing
        _, grown = tf.while_loop(lambda done, _: done < self._simulations, simulate, (0, tree))
        return grown

    def root(self, tree: Growing) -> Node:
        """The root of each."""
        return self._split(tree.predictions[: self._size], tree.edges[: self._size])[0]

    def whole(self, tree: Growing) -> Tree:
        """Every node, by position."""

        def by_position(x: tf.Tensor) -> tf.Tensor:
            x = tf.reshape(x, [self._simulations + 1, self._size, *x.shape[1:]])
            return tf.transpose(x, [1, 0, *range(2, x.shape.rank)])

        nodes, children = self._split(by_position(tree.predictions), by_position(tree.edges))
        states = tf.nest.map_structure(by_position, tree.states)
        return Tree(tf.cast(children, tf.int32), nodes.visits, nodes.q, nodes.value[..., 0], states)
