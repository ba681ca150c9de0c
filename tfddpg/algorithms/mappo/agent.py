"""How MAPPO's agent is put together."""

from collections.abc import Sequence

import numpy as np

from tfddpg.algorithms.mappo.config import MAPPOConfig
from tfddpg.algorithms.mappo.learner import CORRECTED, MAPPOLearner
from tfddpg.algorithms.mappo.policy import MAPPOPolicy
from tfddpg.core.errors import notice
from tfddpg.envs.adapters.corrections import CORRECTED_KEY
from tfddpg.parts import EnvSpec, OnPolicyAgent

make_policy = MAPPOPolicy


class MAPPOAgent(OnPolicyAgent):
    """Tells the user if the first rollout gave `penalty_factor` nothing to act on."""

    _checked = False

    def read_report(self, report: Sequence[np.ndarray]) -> None:
        super().read_report(report)
        tags = self._metrics.tags
        if not self._checked and CORRECTED in tags and not report[0][tags.index(CORRECTED)]:
            notice(
                f"penalty_factor has had no effect so far: no agent's info held {CORRECTED_KEY}."
            )
        self._checked = True


def make_agent(
    spec: EnvSpec, config: MAPPOConfig, learner: type[MAPPOLearner] = MAPPOLearner
) -> MAPPOAgent:
    """The actors and the critics."""
    policy = MAPPOPolicy(spec, config)
    return MAPPOAgent(config, policy, learner(config, policy))
