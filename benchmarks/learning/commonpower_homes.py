"""Two homes with batteries in CommonPower, trained through its own wrappers and config objects.

It needs `pip install commonpower`, and Ipopt on the PATH. The loads and prices are made up here.
"""

import argparse
from datetime import timedelta
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from commonpower.control.configs.algorithms import MAPPOBaseConfig, SB3PPOConfig
from commonpower.control.controllers import OptimalController, RLControllerMA, RLControllerSB3
from commonpower.control.observation_handling import ObservationHandler
from commonpower.control.safety_layer.penalties import DistanceDependingPenalty
from commonpower.control.safety_layer.safety_layers import ActionProjectionSafetyLayer
from commonpower.control.wrappers import MultiAgentWrapper, SingleAgentWrapper
from commonpower.core import System
from commonpower.data_forecasting.base import DataProvider
from commonpower.data_forecasting.data_sources import PandasDataSource
from commonpower.data_forecasting.forecasters import PerfectKnowledgeForecaster
from commonpower.modeling.param_initialization import ConstantInitializer
from commonpower.models.buses import ExternalGrid, RTPricedBusLinear
from commonpower.models.components import ESSLinear, Load
from commonpower.models.powerflow import PowerBalanceModel
from pyomo.environ import SolverFactory

import tfddpg

HORIZON, HOURS, DAYS = timedelta(hours=3), 24, 60


class Ipopt:
    """A free solver, with the two members that CommonPower expects of Gurobi's."""

    def solve(self, model, warmstart):
        return SolverFactory("ipopt").solve(model)

    def close(self):
        pass


def provider(**columns):
    index = pd.date_range("2024-01-01", periods=HOURS * DAYS, freq="h")
    source = PandasDataSource(pd.DataFrame(columns, index))
    return DataProvider(source, PerfectKnowledgeForecaster(horizon=HORIZON))


def make(homes: int):
    """A new system, in which each home has a controller of its own."""
    rng, hour = np.random.default_rng(0), np.arange(HOURS * DAYS)
    price = 0.3 + 0.15 * np.sin(2 * np.pi * (hour - 4) / 12) + rng.normal(0, 0.01, hour.size)
    system = System(PowerBalanceModel()).add_node(ExternalGrid("grid"))
    for number in range(homes):
        demand = 1 + 0.5 * np.sin(2 * np.pi * hour / HOURS) + rng.uniform(0, 0.2, hour.size)
        battery = {"p": (-1, 1), "q": (0, 0), "soc": (0, 4), "soc_init": ConstantInitializer(0.0)}
        home = RTPricedBusLinear(f"home{number}").add_data_provider(provider(psi=price))
        home.add_node(Load("load").add_data_provider(provider(p=demand, q=0 * demand)))
        system.add_node(home.add_node(ESSLinear("battery", battery)))
        safety = ActionProjectionSafetyLayer(DistanceDependingPenalty(0.01), solver=Ipopt())
        kind = RLControllerMA if homes > 1 else RLControllerSB3
        kind(f"agent{number}", ObservationHandler(num_forecasts=4), safety_layer=safety).add_entity(
            home
        )
    OptimalController("grid", solver=Ipopt()).add_system(system)
    system.initialize(timedelta(hours=HOURS + 4), HORIZON, solver=Ipopt())
    system.reset(system.date_range[0])
    return system.create_env_func(HOURS, MultiAgentWrapper if homes > 1 else SingleAgentWrapper)


def idle_cost(homes: int, days: int) -> float:
    """The mean over homes of a test day's cost, with batteries that do nothing."""
    from tfddpg.core.config import RunSettings
    from tfddpg.envs.adapters.instance import spec_of
    from tfddpg.envs.task import Task
    from tfddpg.run.evaluate.evaluator import Evaluator
    from tfddpg.run.evaluate.players import function_player

    env = Task(partial(make, homes)).make(RunSettings())
    idle = function_player(spec_of(env), lambda *_: np.zeros(1))
    return -Evaluator([env], days, 0, HOURS, "test").play(idle).mean_return


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("algorithm", choices=["mappo", "ppo"])
    parser.add_argument("--days", type=int, default=100)
    parser.add_argument("--test-days", type=int, default=10)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--dir", type=Path, default=Path("models_benchmark"))
    options = parser.parse_args()
    homes, steps = 2 if options.algorithm == "mappo" else 1, HOURS * options.days
    theirs = MAPPOBaseConfig(algorithm_name="mappo", seed=options.seed, num_env_steps=steps)
    ours = {"steps": steps, "seed": options.seed, "normalize_observations": True, "eval_every": 0}
    folder, env = (
        options.dir / f"commonpower-{options.algorithm}-seed{options.seed}",
        partial(make, homes),
    )
    config = [theirs if homes > 1 else SB3PPOConfig(), ours]
    agent = tfddpg.train(options.algorithm, env, dir=folder, config=config)
    cost = -tfddpg.evaluate(agent, env, episodes=options.test_days).mean_return
    idle = idle_cost(homes, options.test_days)
    print(f"A day costs each home {cost:.3f}, and {idle:.3f} if idle.")
