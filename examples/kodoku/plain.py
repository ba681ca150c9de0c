"""One policy plays every unit of both sides."""

from battle import TRAIN_CONFIG, run, scenario

from tfddpg import KODOKUTrainer, SimpleBattlefieldEnv_Sym

run(KODOKUTrainer("models_kodoku/plain", SimpleBattlefieldEnv_Sym, TRAIN_CONFIG, scenario))
