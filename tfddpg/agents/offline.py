"""The agent around a learner that learns from a log alone."""

from tfddpg.agents.learner import Learner
from tfddpg.agents.off_policy import OffPolicyAgent
from tfddpg.agents.policy import BasePolicy
from tfddpg.agents.settings.offline import OfflineConfig
from tfddpg.core.interfaces import Stateful
from tfddpg.runtime.backend import tf
from tfddpg.runtime.compiled import Compiled


class OfflineAgent(OffPolicyAgent):
    """An iteration is `train_freq` updates, each on a batch from the log."""

    def __init__(self, config: OfflineConfig, policy: BasePolicy, learner: Learner) -> None:
        super().__init__(config, policy, learner)
        self._iteration = Compiled(self._with_weights(self._iteration_graph), "learn")

    def _iteration_graph(self) -> tf.Tensor:
        self._begin_round(self._updates + self.config.round_size)
        return self._updates_graph(self.config.updates_per_round)

    def learn_from_dataset(self) -> None:
        """Do one iteration's learning."""
        if self.replay.in_graph:
            self._read(self._iteration())
        else:
            self._round_on_host(int(self._updates.numpy()) + self.config.round_size)

    def parts(self) -> dict[str, Stateful]:
        """Those of an off-policy agent, but for the replay, which stays empty."""
        return {name: part for name, part in super().parts().items() if name != "replay"}
