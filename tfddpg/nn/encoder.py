"""From network inputs to one feature vector."""

import math

from tfddpg.core.config import NetworkSettings
from tfddpg.nn.conv import Conv
from tfddpg.nn.gru import GRU
from tfddpg.nn.inputs import LEGAL, VECTOR, Column, Preprocessor
from tfddpg.nn.keras_parts import KerasEncoder
from tfddpg.nn.layers import MLP
from tfddpg.nn.sizes import sizes
from tfddpg.nn.weights import MemberScope, Scope, Tensors
from tfddpg.runtime.backend import tf
from tfddpg.runtime.fusion import fused

DQN_LAYERS = ((32, 8, 4), (64, 4, 2), (64, 3, 1))  # Mnih et al. 2015
SMALL_LAYERS = ((32, 4, 2), (64, 3, 1))
HALVING_LAYER = (64, 3, 2)
SMALLEST_DQN_SIDE = 36
MOST_POSITIONS = 256
MEMORY, FOLLOWS = "state", "follows"


class ImageEncoder:
    """Convolutions with ReLU and a dense layer, over one image.

    Unless `conv_layers` is set, it uses DQN's layers (two smaller ones below 36 pixels a side),
    then halves large images until at most 256 positions are left.
    """

    def __init__(
        self,
        scope: Scope,
        column: Column,
        bounds: tuple[float, float],
        settings: NetworkSettings,
    ) -> None:
        # The ported classes learn an image's dtype only when they are given one.
        self._bounds = {"uint8": (0.0, 255.0), "float32": (0.0, 1.0), column.dtype: bounds}
        self._centred = settings.center_images
        channels, height, width = column.shape
        automatic = DQN_LAYERS if min(height, width) >= SMALLEST_DQN_SIDE else SMALL_LAYERS
        plan = list(automatic if settings.conv_layers is None else settings.conv_layers)
        features_dim = settings.features_dim
        if settings.policy == "MlpPolicy":
            plan, features_dim = [], 0
        self.convs: list[Conv] = []
        while plan:
            filters, kernel, stride = layer = plan.pop(0)
            padding = settings.conv_padding if kernel <= min(height, width) else "same"
            name = f"conv{len(self.convs)}"
            self.convs.append(
                Conv(scope / name, channels, layer, padding, settings.mixed_precision)
            )
            reach = kernel if padding == "valid" else 1
            height, width = (height - reach) // stride + 1, (width - reach) // stride + 1
            channels = filters
            sizes().set_activations((scope / name).name, height * width * filters)
            if not plan and settings.conv_layers is None and height * width > MOST_POSITIONS:
                plan.append(HALVING_LAYER)
        self._flat = channels * height * width
        self.size = features_dim or self._flat
        self.dense = None
        if features_dim:
            own = settings.model_copy(update={"activation": settings.features_activation})
            self.dense = MLP(scope / "dense", self._flat, [self.size], 0, own)

    def __call__(self, planes: tf.Tensor) -> tf.Tensor:
        low, high = self._bounds[planes.dtype.name]
        zero, scale = (low + high) / 2 if self._centred else low, 1 / (high - low)
        x = fused(lambda: (tf.cast(tf.transpose(planes, [0, 2, 3, 1]), tf.float32) - zero) * scale)
        for conv in self.convs:
            x = conv(x)
        x = tf.reshape(x, [-1, self._flat])
        return self.dense(x) if self.dense else x


class Encoder:
    """The vector input beside the features of each image, or else the user's own model.

    Args:
        role: The setting that names the user's model. None makes the built-in encoder.

    Attributes:
        plain: Whether the features are just the vector input.
        convolves: Whether it holds a convolution, whose gradient must stay outside XLA loops.
    """

    def __init__(
        self, scope: Scope, preprocessor: Preprocessor, settings: NetworkSettings, role: str | None
    ) -> None:
        self.blocks = scope.blocks
        self.plain = not role and not preprocessor.images
        self.images: dict[str, ImageEncoder] = {}
        self._own = None
        if role:
            self._own = KerasEncoder(scope / "keras", preprocessor, settings, role)
            self.size, self.convolves = self._own.size, self._own.convolves
            return
        for key, image in preprocessor.images.items():
            bounds = image.low, image.high
            self.images[key] = ImageEncoder(
                scope / key, preprocessor.columns[key], bounds, settings
            )
        self.size = preprocessor.vector_size + sum(image.size for image in self.images.values())
        self.convolves = any(image.convs for image in self.images.values())

    def __call__(self, inputs: Tensors, training: bool = False) -> tf.Tensor:
        """[B, size] features."""
        with tf.name_scope("encoder"):
            if self._own:
                return self._own(inputs, training)
            parts = [inputs[VECTOR]] if VECTOR in inputs else []
            parts += [image(inputs[key]) for key, image in self.images.items()]
            return parts[0] if len(parts) == 1 else tf.concat(parts, axis=-1)


class RecurrentEncoder(Encoder):
    """A GRU runs over the features, and its new state is appended to them.

    Inputs also hold the `MEMORY` from before each row. If they have `FOLLOWS` too, their rows are
    sequences, through which the state is carried.
    """

    def __init__(
        self, scope: Scope, preprocessor: Preprocessor, settings: NetworkSettings, role: str | None
    ) -> None:
        super().__init__(scope, preprocessor, settings, role)
        width = settings.encoder_memory
        self.gru = GRU(scope / "gru", self.size, [width], width, settings)
        self.size, self.plain = self.size + width, False

    def __call__(self, inputs: Tensors, training: bool = False) -> tf.Tensor:
        features = super().__call__(inputs, training)
        if FOLLOWS in inputs:
            state = self.gru.resume(features, inputs[MEMORY], inputs[FOLLOWS])
        else:
            state = self.gru.step(features, inputs[MEMORY])
        return tf.concat([features, state], axis=-1)


class TeamEncoder:
    """Convolutions and Keras models cannot be batched over weights, so members run one by one."""

    def __init__(
        self, scope: Scope, preprocessor: Preprocessor, settings: NetworkSettings, role: str | None
    ) -> None:
        self._members = MemberScope(scope, scope.members) if scope.members else None
        self._encoder = Encoder(self._members or scope, preprocessor, settings, role)
        self._shapes = {name: c.shape for name, c in preprocessor.columns.items() if name != LEGAL}
        self.size, self.plain = self._encoder.size, self._encoder.plain
        self.convolves = self._encoder.convolves

    def __call__(self, inputs: Tensors, training: bool = False) -> tf.Tensor:
        """[P, B, size] features from a group's inputs, or from a state's, for which P is 1.

        Members that each have an encoder all encode the one state.
        """
        name, shape = next(iter(self._shapes.items()))
        players = math.prod(inputs[name].shape[1:]) // math.prod(shape)
        own = {n: tf.reshape(inputs[n], [-1, players, *shape]) for n, shape in self._shapes.items()}
        if self.plain or not self._members:
            rows = {n: tf.reshape(x, [-1, *self._shapes[n]]) for n, x in own.items()}
            features = tf.reshape(self._encoder(rows, training), [-1, players, self.size])
            return tf.transpose(features, [1, 0, 2])
        return tf.stack(
            [
                self._encoder({n: x[:, member % x.shape[1]] for n, x in own.items()}, training)
                for member in self._members.in_turn()
            ]
        )
