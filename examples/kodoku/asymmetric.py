"""Three attacking subpolicies against three defending ones."""

from battle import TRAIN_CONFIG, force, run, scenario

from tfddpg import KODOKUTrainer, SelfPlayManager, SimpleBattlefieldEnv_Asym

manager = SelfPlayManager(force, 3)
run(
    KODOKUTrainer(
        "models_kodoku/asymmetric", SimpleBattlefieldEnv_Asym, TRAIN_CONFIG, scenario, manager
    )
)
