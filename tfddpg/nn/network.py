"""A network is an encoder, a torso and a head. A user may replace each with a Keras layer."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from tfddpg.core.config import NetworkSettings
from tfddpg.nn.encoder import Encoder, RecurrentEncoder
from tfddpg.nn.gru import GRU
from tfddpg.nn.inputs import Preprocessor
from tfddpg.nn.keras_parts import KerasLayer
from tfddpg.nn.layers import MLP, joined
from tfddpg.nn.weights import Param, Scope, Tensors
from tfddpg.runtime.backend import tf

#: From the length of the torso's output to further weights, such as a log standard deviation.
Extra = Callable[[int], Mapping[str, Param]]


class TorsoAndHead:
    """From features to outputs. The built-in torso is dense layers, and the head a linear one.

    Args:
        role: "actor" or "critic", for the settings that name the user's own parts.
        widths: Those of the built-in torso. None leaves the torso out.
        outputs: 0 leaves the head out.
        options: As for `MLP`.

    Attributes:
        mlp: Whatever is built in. Both parts are in one `MLP`, so that they share a variable.
        built_in: Whether that is everything.
        latent_size: The length of the torso's output.
    """

    def __init__(
        self,
        scope: Scope,
        role: str,
        inputs: int,
        widths: Sequence[int] | None,
        outputs: int,
        settings: NetworkSettings,
        *,
        members: int | None = None,
        extra: Extra | None = None,
        **options: Any,
    ) -> None:
        torso, head, stacked = f"{role}_torso", f"{role}_head", members or scope.members
        self._torso = self._head = None
        if widths is not None and settings.names_model(torso):
            self._torso = KerasLayer(scope / "torso", inputs, settings, torso, stacked)
            inputs, widths = self._torso.size, None
        self.latent_size: int = widths[-1] if widths else inputs
        if outputs and settings.names_model(head):
            shape = self.latent_size, settings, head, stacked, outputs
            self._head, outputs = KerasLayer(scope / "keras_head", *shape), 0
        options |= {"members": members, "extra": extra and extra(self.latent_size)}
        self.mlp = MLP(scope, inputs, widths or [], outputs, settings, **options)
        self.built_in = not self._torso and not self._head

    def __call__(
        self, x: tf.Tensor | list[tf.Tensor], training: bool = False, first_only: bool = False
    ) -> Tensors:
        """The head's `output`, the torso's as `latent`, and the extra weights."""
        if self._torso:
            x = self._torso(x, training, first_only)
        results = self.mlp.forward(x, first_only)
        if self._head:
            results["output"] = self._head(joined(results["latent"]), training, first_only)
        return results

    def rescale(self, factor: tf.Tensor, offset: tf.Tensor) -> None:
        """Change the last layer so that each member's one output becomes `factor * it + offset`."""
        weights = self.mlp.read
        kernel, bias = (weights()[name] for name in ("output/kernel", "output/bias"))
        factor, offset = tf.reshape(factor, bias.shape), tf.reshape(offset, bias.shape)
        weights.write(
            {"output/kernel": kernel * factor[..., None], "output/bias": bias * factor + offset}
        )


class Stack:
    """What follows an encoder, for one agent or a group: `TorsoAndHead`s and GRUs in turn.

    Attributes:
        state_size: The length of its memory, which is the GRUs' states side by side.
    """

    def __init__(self, *stages: TorsoAndHead | GRU) -> None:
        self.stages = stages
        self._sizes = [stage.size for stage in stages if isinstance(stage, GRU)]
        self.state_size = sum(self._sizes)

    def __call__(
        self,
        x: tf.Tensor | list[tf.Tensor],
        state: tf.Tensor | None = None,
        first: tf.Tensor | None = None,
        training: bool = False,
    ) -> Tensors:
        """What the last stage gives, and any `state` after each row. Players may be a first axis.

        Args:
            state: [B, state_size] before the first row.
            first: [T, B] bool, if the rows are T steps in turn. It clears the state before a step.
        """
        before = iter(tf.split(state, self._sizes, axis=-1) if self._sizes else ())
        results: Tensors = {}
        after = []
        for stage in self.stages:
            if isinstance(stage, TorsoAndHead):
                results = stage(x, training)
                x = results["output"]
            else:
                own = next(before)
                x = stage.step(x, own) if first is None else stage.unroll(x, own, first)
                after.append(x)
        return results | ({"state": tf.concat(after, axis=-1)} if after else {})


class Network:
    """From a single agent's observations to `outputs` numbers.

    `training=True` turns on dropout and the updates of batch normalisation in the user's parts.

    Args:
        role: "actor", "critic" or another name. It names the weights and decides their first
            values, so a second network of the same role starts as an equal copy, as a target must.
        encoder: Another network's, which then trains it.
        shares_encoder: Whether another network will use this one's.
        widths: Those of the torso. By default, the role's in the settings.
        joined_inputs: How many numbers the caller adds to the features, such as an action's.
        memory: The width of a GRU before the torso.
        options: As for `TorsoAndHead`.

    Attributes:
        weights: What its own loss trains.
        variables: The same with a borrowed encoder's.
        state_size: That of its GRU, or of its encoder's.
    """

    def __init__(
        self,
        role: str,
        preprocessor: Preprocessor,
        config: Any,
        outputs: int,
        *,
        encoder: Encoder | None = None,
        shares_encoder: bool = False,
        widths: Sequence[int] | None = None,
        joined_inputs: int = 0,
        memory: int = 0,
        **options: Any,
    ) -> None:
        scope, self.role, self.preprocessor = Scope(config.seed, role), role, preprocessor
        home = Scope(config.seed, "encoder") if shares_encoder else scope / "encoder"
        recalled = config.encoder_memory if role in ("actor", "critic") else 0
        kind = RecurrentEncoder if recalled else Encoder
        self.encoder = encoder or kind(home, preprocessor, config, config.encoder_role(role))
        self.state_size: int = memory or recalled
        size = self.encoder.size + joined_inputs
        self.gru = GRU(scope / "gru", size, [memory], memory, config) if memory else None
        if widths is None:
            widths = config.critic_widths if role == "critic" else config.net_arch
        self.layers = TorsoAndHead(scope, role, memory or size, widths, outputs, config, **options)
        self._stack = Stack(self.gru, self.layers) if self.gru else Stack(self.layers)
        self.variables = self.encoder.blocks | scope.blocks
        self.weights = scope.blocks if encoder else self.variables

    def forward(
        self,
        features: tf.Tensor,
        training: bool = False,
        state: tf.Tensor | None = None,
        first: tf.Tensor | None = None,
    ) -> Tensors:
        """What its `Stack` gives for the encoder's features."""
        with tf.name_scope(self.role):
            return self._stack(features, state, first, training)

    def __call__(self, observation: Tensors, training: bool = False) -> tf.Tensor:
        """[B, outputs]."""
        return self.forward(self.encoder(observation, training), training)["output"]
