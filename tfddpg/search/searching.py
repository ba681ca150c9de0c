"""A whole search, from a batch of positions to their moves."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from tfddpg.core.errors import InputError, brief
from tfddpg.core.settings import report_unused
from tfddpg.ops.keys import Key
from tfddpg.runtime.backend import tf
from tfddpg.runtime.compiled import Nested
from tfddpg.runtime.devices import named_device, on_device
from tfddpg.search.naive import action_values
from tfddpg.search.rules import NEVER, PUCT, Gumbel
from tfddpg.search.settings import SearchSettings
from tfddpg.search.tree import Grower, Growing, Leaf, Recurrent, Tree

#: From a batch of observations: the [B, ...] states, the [B, A] logits and the [B] values.
Initial = Callable[[Any], tuple[Any, tf.Tensor, tf.Tensor]]


class Result(NamedTuple):
    """What a search found."""

    action: tf.Tensor  # [B]
    policy: tf.Tensor  # [B, A] to learn from: visit shares, or Gumbel search's improved policy
    value: tf.Tensor  # [B] the mean return through the root, or Q weighted by the improved policy
    visits: tf.Tensor  # [B, A]
    q: tf.Tensor  # [B, A]; 0 where there is no visit
    tree: Tree | None = None


class Roots(NamedTuple):
    """What a search draws before it begins. Each is [B, A]."""

    logits: tf.Tensor  # `NEVER` for an illegal action
    prior: tf.Tensor
    noise: tf.Tensor

    @staticmethod
    def of(
        logits: tf.Tensor, settings: SearchSettings, key: Key | None, temperature: tf.Tensor | float
    ) -> "Roots":
        """With a `key`, they have the noise that `search_in_graph` describes."""
        logits /= settings.policy_temperature
        prior, actions = tf.nn.softmax(logits), logits.shape[1]
        noise = temperature * key.gumbel([actions]) if key else tf.zeros_like(logits)
        if key and settings.search == "puct" and settings.dirichlet_fraction:
            drawn = key.log_gamma([actions], settings.dirichlet_alpha)
            drawn = tf.nn.softmax(tf.where(logits > NEVER, drawn, NEVER))
            prior += settings.dirichlet_fraction * (drawn - prior)
        return Roots(logits, prior, noise)


class TreeSearch(Grower):
    """Gumbel search or pUCT, as the settings say."""

    def __init__(self, roots: Roots, settings: SearchSettings) -> None:
        self._noise, self._gumbel = roots.noise, None
        if settings.search == "gumbel":
            self._gumbel = Gumbel(settings, roots.logits, roots.noise)
        super().__init__(self._gumbel or PUCT(settings), roots.prior, settings)

    def result(self, tree: Growing) -> Result:
        """What the finished trees say. With seats, the value is [B, P]."""
        node = self.root(tree)
        if self._gumbel:
            scores, policy = self._gumbel.conclude(node)
            # Halving visits bad actions on purpose, so the mean over visits would be far too low.
            weight = tf.where(node.visits > 0, tf.maximum(policy, 1e-30), 0.0)
            value = tf.reduce_sum(weight * node.q, axis=1) / tf.reduce_sum(weight, axis=1)
        else:
            scores, policy = tf.math.log(node.visits) + self._noise, node.visits / self._simulations
            weight, value = node.visits, node.value[:, 0]
        if tf.is_tensor(tree.by_seat):
            share = weight / tf.reduce_sum(weight, axis=1, keepdims=True)
            value = tf.einsum("ba,bap->bp", share / tf.maximum(node.visits, 1.0), tree.by_seat)
        return Result(tf.argmax(scores, axis=1), policy, value, node.visits, node.q)


def search_in_graph(
    root: tuple[Any, tf.Tensor, tf.Tensor],
    recurrent: Recurrent,
    settings: SearchSettings,
    legal: tf.Tensor,
    key: Key | None = None,
    temperature: tf.Tensor | float = 1.0,
    width: int = 0,
) -> Result:
    """Search from what an `Initial` gave. With a `key` it explores, and else takes the best move.

    pUCT then adds noise to the root's prior, and draws by visits^(1 / temperature). Gumbel search
    multiplies its noise by the temperature. Naive search has no noise of its own. `width` is that
    of the model's widest layer, for the check that the search fits in memory.
    """
    state, logits, value = root
    actions = logits.shape[1]
    width = max(width, sum(x.shape[1:].num_elements() for x in tf.nest.flatten(state)))
    settings.require_room(logits.shape[0], actions, width)
    legal &= tf.not_equal(logits, NEVER)
    logits = tf.where(legal, logits, NEVER)
    if settings.search == "naive":
        q = action_values(recurrent, state, actions, settings.naive_depth)
        scores = tf.where(legal, q, NEVER)
        action, visits = tf.argmax(scores, axis=1), tf.cast(legal, tf.float32)
        best = tf.reduce_max(scores, axis=1)
        return Result(action, tf.one_hot(action, actions), best, visits, visits * q)
    search = TreeSearch(Roots.of(logits, settings, key, temperature), settings)
    tree = search.grow(search.plant(state, value), lambda *at: Leaf(*recurrent(*at[:2])))
    return search.result(tree)._replace(tree=search.whole(tree))


class Search:
    """A search with a model of your own, compiled by XLA once for each size of batch.

    Args:
        initial: From observations to `(state, logits, value)`. A state is tensors, nested freely.
        recurrent: From a state and [B] int32 actions to `(state, reward, discount, logits, value)`.
            The reward is the mover's, and the value that of whoever moves next. The discount is
            negative where that is the opponent, and 0 where the game has ended.
        device: Where it runs, as the setting of that name. A model's variables must be there.
        deterministic_ops: As the setting of that name.
        settings: As `SearchSettings` lists them.
    """

    def __init__(
        self,
        initial: Initial,
        recurrent: Recurrent,
        *,
        device: str = "auto",
        deterministic_ops: bool = True,
        **settings: Any,
    ) -> None:
        self._initial, self._recurrent = initial, recurrent
        self._device = named_device(device)
        self._deterministic_ops = deterministic_ops
        self.settings = SearchSettings(**settings)
        unmet = self.settings.unmet_conditions(self.settings.holds)
        report_unused({n: f"it needs {x}" for n, x in unmet.items()}, self.settings, settings)
        self._compiled: dict[tuple[bool, ...], Nested] = {}

    def _checked(self, actions: int, state: Any, action: tf.Tensor) -> Any:
        given, size = self._recurrent(state, action), action.shape[0]
        wanted = _form(state), (size,), (size,), (size, actions), (size,)
        if not isinstance(given, tuple) or _form(given) != wanted:
            raise InputError(
                "recurrent should give (state, reward, discount, logits, value) with the shapes "
                f"{wanted}, but gave {_form(given)}."
            )
        return given[0], *(tf.cast(x, tf.float32) for x in given[1:])

    def _graph(
        self, explore: bool, keep: bool, observation: Any, options: dict[str, Any]
    ) -> Result:
        root = self._initial(observation)
        shapes = _form(root)
        if (
            not isinstance(root, tuple)
            or len(root) != 3
            or len(shapes[1]) != 2
            or shapes[2] != shapes[1][:1]
        ):
            raise InputError(
                "initial should give (state, logits, value), the last two of shape [B, A] and [B], "
                f"but gave {shapes}."
            )
        (size, actions), legal = shapes[1], options.get("legal", tf.ones(shapes[1], tf.bool))
        if legal.shape != shapes[1]:
            raise InputError(
                f"legal should have the logits' shape {shapes[1]}, but has {legal.shape}."
            )
        key = Key.of(0, "search", size).fold(options["seed"]) if explore else None
        root = root[0], tf.cast(root[1], tf.float32), tf.cast(root[2], tf.float32)
        step = partial(self._checked, actions)
        result = search_in_graph(root, step, self.settings, legal, key, options["temperature"])
        return result if keep else result._replace(tree=None)

    def __call__(
        self,
        observation: Any,
        legal: Any = None,
        *,
        seed: int | None = None,
        temperature: float = 1.0,
        keep_tree: bool = False,
    ) -> Result:
        """The `Result`, as NumPy arrays.

        Args:
            observation: An array with the batch first, or a dict of them.
            legal: [B, A] which actions the roots allow.
            seed: Explore with the random numbers of this seed. None takes the best move.
            temperature: How freely it explores, given a `seed`.
            keep_tree: Give the whole tree too, if the search grows one.
        """
        if not temperature >= 0:
            raise InputError(f"temperature should be 0 or more, but is {brief(temperature)}.")
        options = {"seed": np.array(seed or 0), "temperature": np.array(temperature, np.float32)}
        if legal is not None:
            options["legal"] = np.asarray(legal, bool)
            if not options["legal"].any(axis=-1).all():
                raise InputError("legal allows no action in some position. True means legal.")
        form = seed is not None, keep_tree, legal is None
        if form not in self._compiled:
            with on_device(self._device, self._deterministic_ops):
                made = Nested(partial(self._graph, *form[:2]), "search")
            self._compiled.setdefault(form, made)  # another thread may have been quicker
        if isinstance(observation, dict):
            observation = {name: np.asarray(array) for name, array in observation.items()}
        else:
            observation = np.asarray(observation)
        result: Result = self._compiled[form](observation, options)
        if not np.isfinite(result.value + result.policy.sum(axis=1)).all():
            raise InputError(
                "The search's result is not finite. Check that the observations are, that the "
                "model gives no NaN, and that each position has a legal action."
            )
        return result


def _form(value: Any) -> Any:
    return tf.nest.map_structure(lambda x: tuple(getattr(x, "shape", ())), value)
