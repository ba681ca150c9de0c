"""The parts that the built-in algorithms are made of, for one of your own.

docs/adding-an-algorithm.md describes each. Importing this loads TensorFlow.
"""

from tfddpg.agents.action_head import ActionHead
from tfddpg.agents.actor_policy import ActorPolicy, WarmUpPolicy
from tfddpg.agents.learner import Batch, Learner, Minibatch, Rollout, Update
from tfddpg.agents.off_policy import OffPolicyAgent
from tfddpg.agents.offline import OfflineAgent
from tfddpg.agents.on_policy import OnPolicyAgent
from tfddpg.agents.policy import BasePolicy
from tfddpg.agents.q_function import QFunction, WithTarget, make_critic
from tfddpg.agents.q_learner import QLearner
from tfddpg.agents.recurrent_replay import replay_agent
from tfddpg.agents.settings.off_policy import OffPolicyConfig
from tfddpg.agents.settings.offline import OfflineConfig
from tfddpg.agents.settings.on_policy import OnPolicyConfig
from tfddpg.agents.settings.q_learning import QLearningConfig
from tfddpg.agents.settings.team import TeamConfig
from tfddpg.agents.team import by_group, flags, side_by_side
from tfddpg.agents.team_networks import TeamNetworks, TeamPolicy
from tfddpg.core.config import AlgorithmConfig
from tfddpg.core.records import PolicyOutput
from tfddpg.core.settings import Schedule, setting, with_default
from tfddpg.core.spec import EnvSpec
from tfddpg.data.rollout import as_rows
from tfddpg.nn.inputs import Preprocessor
from tfddpg.nn.network import Network
from tfddpg.nn.optimiser import Adam, Loss
from tfddpg.nn.rmsprop import RMSprop
from tfddpg.nn.team_inputs import ACTING, ALIVE
from tfddpg.nn.weights import Tensors, soft_update, trainable
from tfddpg.ops.actions import action_size
from tfddpg.ops.arrays import ops_for
from tfddpg.ops.distributions import LOG_STD_RANGE, squashed_normal
from tfddpg.ops.keys import key, normal
from tfddpg.ops.losses import (
    clipped_surrogate,
    half_sum_of_squares,
    huber,
    quantile_huber,
    standardised,
    td_error,
    weighted_mean,
)
from tfddpg.ops.returns import advantages
from tfddpg.ops.schedules import factor_at
from tfddpg.runtime.backend import tf
from tfddpg.runtime.loops import every

__all__ = [
    "ACTING",
    "ALIVE",
    "LOG_STD_RANGE",
    "ActionHead",
    "ActorPolicy",
    "Adam",
    "AlgorithmConfig",
    "BasePolicy",
    "Batch",
    "EnvSpec",
    "Learner",
    "Loss",
    "Minibatch",
    "Network",
    "OffPolicyAgent",
    "OffPolicyConfig",
    "OfflineAgent",
    "OfflineConfig",
    "OnPolicyAgent",
    "OnPolicyConfig",
    "PolicyOutput",
    "Preprocessor",
    "QFunction",
    "QLearner",
    "QLearningConfig",
    "RMSprop",
    "Rollout",
    "Schedule",
    "TeamConfig",
    "TeamNetworks",
    "TeamPolicy",
    "Tensors",
    "Update",
    "WarmUpPolicy",
    "WithTarget",
    "action_size",
    "advantages",
    "as_rows",
    "by_group",
    "clipped_surrogate",
    "every",
    "factor_at",
    "flags",
    "half_sum_of_squares",
    "huber",
    "key",
    "make_critic",
    "normal",
    "ops_for",
    "quantile_huber",
    "replay_agent",
    "setting",
    "side_by_side",
    "soft_update",
    "squashed_normal",
    "standardised",
    "td_error",
    "tf",
    "trainable",
    "weighted_mean",
    "with_default",
]
