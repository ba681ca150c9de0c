"""Win or learn fast: a side that is winning learns at a quarter of the rate."""

from battle import TRAIN_CONFIG, force, run, scenario

from tfddpg import KODOKUTrainer, SelfPlayManager, SimpleBattlefieldEnv_Asym

manager = SelfPlayManager(force, wolf_fn=lambda mean_return: 0.25 if mean_return > 0 else 1.0)
run(KODOKUTrainer("models_kodoku/wolf", SimpleBattlefieldEnv_Asym, TRAIN_CONFIG, scenario, manager))
