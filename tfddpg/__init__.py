"""Reinforcement learning on TensorFlow. Names load on first use, so importing this is instant."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tfddpg.algorithms.ddpg.config import DDPGConfig
    from tfddpg.algorithms.maddpg.config import MADDPGConfig
    from tfddpg.algorithms.mappo.config import MAPPOConfig
    from tfddpg.algorithms.mappo.ported import MAPPOBaseConfig
    from tfddpg.algorithms.muzero.config import MuZeroConfig
    from tfddpg.algorithms.ppo.config import PPOConfig
    from tfddpg.algorithms.sac.config import SACConfig
    from tfddpg.algorithms.sb3_configs import SB3AlgorithmBaseConfig, SB3PPOConfig, SB3SACConfig
    from tfddpg.algorithms.td3.config import TD3Config
    from tfddpg.classic.ddpg import DDPG
    from tfddpg.classic.history import Env_Wrapper
    from tfddpg.classic.kodoku.battlefield import (
        SimpleBattlefieldEnv_Asym,
        SimpleBattlefieldEnv_Sym,
    )
    from tfddpg.classic.kodoku.env import EnvWrapper, GymEnv, MultiEnvWrapper
    from tfddpg.classic.kodoku.managers import (
        FictitiousSelfPlayManager,
        PolicyMappingManager,
        SelfPlayManager,
    )
    from tfddpg.classic.kodoku.subpolicy import ScheduleScaler
    from tfddpg.classic.kodoku.trainer import KODOKUTrainer, SingleAgentTrainer
    from tfddpg.classic.maddpg import MADDPG
    from tfddpg.classic.muzero import MuZero_Agent
    from tfddpg.classic.muzero_models import Dynamics_Model, Prediction_Model, Representation_Model
    from tfddpg.classic.networks import ActorNetwork, CriticNetwork
    from tfddpg.classic.noise import OUNoise
    from tfddpg.classic.replay_buffer import ReplayBuffer
    from tfddpg.classic.searches import MCTS, naive_search
    from tfddpg.core.errors import InputError, RunError
    from tfddpg.envs.tensor_env import TensorFlowEnv
    from tfddpg.envs.tensor_game import TensorFlowGame
    from tfddpg.envs.tensor_team import TensorFlowTeam
    from tfddpg.league.config import SelfPlayConfig
    from tfddpg.run.export.exporting import export
    from tfddpg.run.trained import load
    from tfddpg.run.training import train

__version__ = "0.1.0"

__all__ = [
    "DDPG",
    "MADDPG",
    "MCTS",
    "ActorNetwork",
    "CriticNetwork",
    "DDPGConfig",
    "Dynamics_Model",
    "EnvWrapper",
    "Env_Wrapper",
    "FictitiousSelfPlayManager",
    "GymEnv",
    "InputError",
    "KODOKUTrainer",
    "MADDPGConfig",
    "MAPPOBaseConfig",
    "MAPPOConfig",
    "MuZeroConfig",
    "MuZero_Agent",
    "MultiEnvWrapper",
    "OUNoise",
    "PPOConfig",
    "PolicyMappingManager",
    "Prediction_Model",
    "ReplayBuffer",
    "Representation_Model",
    "RunError",
    "SACConfig",
    "SB3AlgorithmBaseConfig",
    "SB3PPOConfig",
    "SB3SACConfig",
    "ScheduleScaler",
    "SelfPlayConfig",
    "SelfPlayManager",
    "SimpleBattlefieldEnv_Asym",
    "SimpleBattlefieldEnv_Sym",
    "SingleAgentTrainer",
    "TD3Config",
    "TensorFlowEnv",
    "TensorFlowGame",
    "TensorFlowTeam",
    "export",
    "load",
    "naive_search",
    "train",
]

_HOMES = {
    "DDPG": "classic.ddpg",
    "ActorNetwork": "classic.networks",
    "CriticNetwork": "classic.networks",
    "DDPGConfig": "algorithms.ddpg.config",
    "InputError": "core.errors",
    "OUNoise": "classic.noise",
    "ReplayBuffer": "classic.replay_buffer",
    "RunError": "core.errors",
    "SACConfig": "algorithms.sac.config",
    "TD3Config": "algorithms.td3.config",
    "PPOConfig": "algorithms.ppo.config",
    "SB3AlgorithmBaseConfig": "algorithms.sb3_configs",
    "SB3PPOConfig": "algorithms.sb3_configs",
    "SB3SACConfig": "algorithms.sb3_configs",
    "TensorFlowEnv": "envs.tensor_env",
    "MADDPG": "classic.maddpg",
    "MADDPGConfig": "algorithms.maddpg.config",
    "MAPPOConfig": "algorithms.mappo.config",
    "MAPPOBaseConfig": "algorithms.mappo.ported",
    "TensorFlowTeam": "envs.tensor_team",
    "MuZeroConfig": "algorithms.muzero.config",
    "TensorFlowGame": "envs.tensor_game",
    "MuZero_Agent": "classic.muzero",
    "MCTS": "classic.searches",
    "naive_search": "classic.searches",
    "Env_Wrapper": "classic.history",
    "Representation_Model": "classic.muzero_models",
    "Dynamics_Model": "classic.muzero_models",
    "Prediction_Model": "classic.muzero_models",
    "KODOKUTrainer": "classic.kodoku.trainer",
    "SingleAgentTrainer": "classic.kodoku.trainer",
    "EnvWrapper": "classic.kodoku.env",
    "MultiEnvWrapper": "classic.kodoku.env",
    "GymEnv": "classic.kodoku.env",
    "PolicyMappingManager": "classic.kodoku.managers",
    "SelfPlayManager": "classic.kodoku.managers",
    "FictitiousSelfPlayManager": "classic.kodoku.managers",
    "ScheduleScaler": "classic.kodoku.subpolicy",
    "SimpleBattlefieldEnv_Sym": "classic.kodoku.battlefield",
    "SimpleBattlefieldEnv_Asym": "classic.kodoku.battlefield",
    "SelfPlayConfig": "league.config",
    "export": "run.export.exporting",
    "load": "run.trained",
    "train": "run.training",
}


def __getattr__(name: str) -> Any:
    if name == "search":
        return import_module("tfddpg.search")
    if name not in _HOMES:
        raise AttributeError(f"module 'tfddpg' has no attribute {name!r}")
    return getattr(import_module(f"tfddpg.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted([*__all__, "__version__"])
