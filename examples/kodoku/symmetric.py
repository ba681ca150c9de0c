"""Three subpolicies, of which each episode draws one for each side."""

from battle import TRAIN_CONFIG, force, run, scenario

from tfddpg import KODOKUTrainer, SelfPlayManager, SimpleBattlefieldEnv_Sym

manager = SelfPlayManager(force, 3)
run(
    KODOKUTrainer(
        "models_kodoku/symmetric", SimpleBattlefieldEnv_Sym, TRAIN_CONFIG, scenario, manager
    )
)
