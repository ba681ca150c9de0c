"""The settings that replace a part of the actor or of the critic."""

from typing import Any

from tfddpg.core.config import NETWORK_ROLES, AlgorithmConfig
from tfddpg.core.settings import setting
from tfddpg.core.spec import EnvSpec

NETWORKS = "actor", "critic"


def _own(place: str) -> Any:
    return setting(None, f"Your own Keras layer as {place}, as file.py:function.", fixed=True)


class ActorCriticConfig(AlgorithmConfig):
    """An algorithm whose networks are each an encoder, a torso and a head."""

    actor_encoder: str | None = _own("the actor's encoder, from observations to features")
    actor_torso: str | None = _own("the actor's torso, in place of its hidden layers")
    actor_head: str | None = _own("the actor's head, in place of its output layer")
    critic_encoder: str | None = _own("the critic's encoder, from observations to features")
    critic_torso: str | None = _own("the critic's torso, in place of its hidden layers")
    critic_head: str | None = _own("the critic's head, in place of its output layer")

    @property
    def shares_encoder(self) -> bool:
        """`share_encoder`, unless the actor or the critic has been given an encoder of its own."""
        apart = self.actor_encoder or self.critic_encoder
        return getattr(self, "share_encoder", False) and not apart

    @classmethod
    def weight_settings(cls) -> set[str]:
        return super().weight_settings() | set(NETWORK_ROLES)

    def unused_settings(self, spec: EnvSpec, has_images: bool, has_vector: bool) -> dict[str, str]:
        unused = super().unused_settings(spec, has_images, has_vector)
        if self.actor_encoder or self.critic_encoder:
            unused["share_encoder"] = "the actor or the critic has an encoder of its own"
        elif not has_images and not self.encoder:
            unused["share_encoder"] = unused["crop"]
        if self.critic_torso:
            unused["critic_net_arch"] = "the critic's torso is your own"
        if self.actor_torso and (self.critic_torso or self.critic_net_arch is not None):
            unused["net_arch"] = "the actor's torso is your own"
        if self.actor_torso and self.critic_torso and not getattr(self, "recurrent", False):
            names = ["activation"] if has_images else ["activation", "layer_norm"]
            unused |= dict.fromkeys(names, "both torsos are your own")
        return unused
