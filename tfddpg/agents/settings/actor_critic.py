"""The settings that replace a part of the actor or of the critic."""

from collections.abc import Mapping
from typing import Any, ClassVar

from tfddpg.core.config import AlgorithmConfig
from tfddpg.core.settings import setting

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

    only_with: ClassVar[Mapping[str, str]] = {
        "critic_torso=null": "critic_net_arch",
        "encoders": "share_encoder",
    }

    @property
    def shares_encoder(self) -> bool:
        """`share_encoder`, unless the actor or the critic has been given an encoder of its own."""
        apart = self.actor_encoder or self.critic_encoder
        return getattr(self, "share_encoder", False) and not apart
