"""Tells the user, once, that `preset=fast` would be quicker. Nothing else depends on its timing."""

from tfddpg.core.errors import InputError, notice
from tfddpg.run.plan import Plan
from tfddpg.run.settings import fast_preset

#: A step is cheap if acting and the environment take less than this, which is about one update.
CHEAP_SECONDS = 1e-3
#: The step at which it is said, and the shortest run for which starting again would pay.
SAID_AT, SHORTEST = 5_000, 50_000


def suggest_fast(plan: Plan, before: int, now: int, collecting: float) -> None:
    """Call it after each iteration, with the seconds that collecting has taken in all."""
    config, task = plan.config, plan.identity.env
    if plan.resume or not before < SAID_AT <= now:
        return
    untuned = config.preset == "auto" and config.num_envs == 1 and not config.task_preset(task)
    if not untuned or config.last_step < SHORTEST or collecting > now * CHEAP_SECONDS:
        return
    try:
        envs = fast_preset(config, task, plan.spec, None)["num_envs"]
    except InputError:
        return
    notice(
        f"a step takes only {1e3 * collecting / now:.2g} ms here, so a new run with --set "
        f"preset=fast would probably reach a good return sooner. It makes {envs} copies of the "
        "environment, and takes more steps."
    )
