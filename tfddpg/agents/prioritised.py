"""Prioritised replay as the settings ask for it, in the graph."""

from tfddpg.agents.settings.replay import ReplayConfig
from tfddpg.data.priorities import Priorities
from tfddpg.ops.schedules import factor_at
from tfddpg.runtime.backend import tf

_LEAST_ERROR = 1e-6


class ErrorPriorities(Priorities):
    """Priorities that follow each row's last error."""

    def __init__(self, capacity: int, config: ReplayConfig) -> None:
        super().__init__(capacity)
        self._config = config

    def draw(self, key: tf.Tensor, count: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The numbers and weights of a batch, once `count` rows have been added."""
        config = self._config
        left = factor_at("linear", count, config.steps or config.buffer_size)
        beta = 1 - left * (1 - config.priority_beta)
        return self.sample(config.batch_size, key, count, beta)

    def note_errors(self, numbers: tf.Tensor, error: tf.Tensor) -> None:
        """Take the [B] errors of these rows."""
        self.update(numbers, (tf.abs(error) + _LEAST_ERROR) ** self._config.priority_alpha)
