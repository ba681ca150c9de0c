"""What the four examples beside this file share. Each takes the number of epochs as an argument."""

import json
import sys
from pathlib import Path

from tfddpg import KODOKUTrainer

TRAIN_CONFIG = json.loads(Path(__file__).with_name("train_config.json").read_text())


def scenario() -> tuple[str, dict]:
    """Called at each reset, so it could make the battle harder as training goes on."""
    return "default", {"atk_num": 3, "def_num": 3, "unit_hp": 1.0, "timelimit": 500}


def force(agent: str) -> str:
    """The side of an agent."""
    return "blufor" if agent.startswith("atk") else "redfor"


def run(trainer: KODOKUTrainer) -> None:
    """Train with a checkpoint after each epoch, from the last one if there is one."""
    checkpoints = trainer.log_dir / "checkpoints"
    if checkpoints.exists():
        trainer.load_checkpoint(checkpoints)

    def after_epoch(trainer: KODOKUTrainer, epoch: int, result: dict) -> None:
        trainer.save_checkpoint(checkpoints)
        print(f"epoch {epoch}: {result['policy_reward_mean']}")

    trainer.train(int(sys.argv[1]) if sys.argv[1:] else 10, trainer.epoch, after_epoch)
    print("evaluation:", trainer.evaluate()["evaluation"]["policy_reward_mean"])
