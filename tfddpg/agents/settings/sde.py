"""The settings of generalised state-dependent exploration."""

from tfddpg.core.errors import InputError
from tfddpg.core.settings import Settings, setting
from tfddpg.core.spaces import Space


class SDESettings(Settings):
    """gSDE (Raffin et al. 2021), for PPO and SAC."""

    use_sde: bool = setting(
        False,
        "Explore with noise that is a function of the state (gSDE), and so is smooth over time.",
        fixed=True,
    )
    sde_sample_freq: int = setting(
        -1,
        "Steps after which gSDE draws a new noise matrix. With -1 it draws one for each rollout.",
        ge=-1,
    )
    log_std_init: float = setting(
        0.0, "The first log standard deviation of the noise on actions.", ge=-20, le=20, fixed=True
    )

    def check_sde(self, space: Space, env_name: str) -> None:
        """Refuse gSDE where there is nothing for it to act on."""
        if self.use_sde and all(leaf.kind != "Box" for leaf in space.leaves.values()):
            raise InputError(
                f"use_sde adds noise to continuous actions (a Box), but {env_name} has {space}. "
                "Leave use_sde off: discrete actions explore by sampling."
            )

    def unused_sde_settings(self, rollout_name: str, rollout_length: int) -> dict[str, str]:
        """The settings here that have no effect, each with the reason."""
        if not self.use_sde:
            return {"sde_sample_freq": "use_sde is false"}
        if self.sde_sample_freq > rollout_length:
            return {"sde_sample_freq": f"noise is drawn anew every {rollout_name}={rollout_length}"}
        return {}
