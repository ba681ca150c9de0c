"""Whether a run can afford an evaluation. Only counts of steps decide, so a run repeats."""

from tfddpg.core.config import RunSettings
from tfddpg.core.records import State
from tfddpg.core.run_settings import USUAL_EVAL_MAX_STEPS


class EvalBudget:
    """Keeps the steps of all evaluations, the last one included, within `eval_share` of a run's."""

    def __init__(self, config: RunSettings) -> None:
        self._config, self._spent, self._last = config, 0, 0

    def allows(self, steps: int, episode_length: float) -> bool:
        """Whether one fits after `steps`. The first is judged by training's `episode_length`."""
        config = self._config
        if config.eval_budget is None:
            return True
        most = config.eval_max_steps or USUAL_EVAL_MAX_STEPS
        cost = self._last or config.eval_episodes * min(episode_length, most)
        return (
            self._spent + cost <= config.eval_budget * steps
            and self._spent + 2 * cost <= config.eval_budget * config.last_step
        )

    def spend(self, steps: int) -> None:
        """Note an evaluation that took this many."""
        self._spent, self._last = self._spent + steps, steps

    def state(self) -> State:
        """The steps of all evaluations, and of the last."""
        return State(meta={"spent": self._spent, "last": self._last})

    def restore(self, state: State) -> None:
        """Go on from `state`."""
        self._spent, self._last = state.meta["spent"], state.meta["last"]
