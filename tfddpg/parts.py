"""The parts that the built-in algorithms are made of, for one of your own.

docs/adding-an-algorithm.md describes each. Importing this loads TensorFlow.
"""

from tfddpg.agents.action_head import ActionHead
from tfddpg.agents.actor_policy import ActorPolicy
from tfddpg.agents.learner import Batch, Learner, Minibatch, Rollout, Update
from tfddpg.agents.off_policy import OffPolicyAgent
from tfddpg.agents.offline import OfflineAgent
from tfddpg.agents.on_policy import OnPolicyAgent
from tfddpg.agents.policy import BasePolicy
from tfddpg.agents.q_function import WithTarget, make_critic
from tfddpg.agents.settings.off_policy import OffPolicyConfig
from tfddpg.agents.settings.offline import OfflineConfig
from tfddpg.agents.settings.on_policy import OnPolicyConfig
from tfddpg.agents.warm_up import WarmUpPolicy
from tfddpg.core.config import AlgorithmConfig
from tfddpg.core.records import PolicyOutput
from tfddpg.core.settings import Schedule, setting, with_default
from tfddpg.data.rollout import as_rows
from tfddpg.nn.inputs import Preprocessor
from tfddpg.nn.network import Network
from tfddpg.nn.optimiser import Adam, Loss
from tfddpg.nn.rmsprop import RMSprop
from tfddpg.ops.actions import action_size
from tfddpg.ops.arrays import ops_for
from tfddpg.ops.keys import key
from tfddpg.ops.returns import advantages
from tfddpg.ops.schedules import factor_at
from tfddpg.runtime.backend import tf

__all__ = [
    "ActionHead",
    "ActorPolicy",
    "Adam",
    "AlgorithmConfig",
    "BasePolicy",
    "Batch",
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
    "RMSprop",
    "Rollout",
    "Schedule",
    "Update",
    "WarmUpPolicy",
    "WithTarget",
    "action_size",
    "advantages",
    "as_rows",
    "factor_at",
    "key",
    "make_critic",
    "ops_for",
    "setting",
    "tf",
    "with_default",
]
