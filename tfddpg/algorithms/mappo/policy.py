"""MAPPO's policy: for each agent, a Gaussian over its Boxes and a softmax for each choice."""

import numpy as np

from tfddpg.algorithms.mappo.config import MAPPOConfig
from tfddpg.algorithms.mappo.networks import Tower
from tfddpg.algorithms.team.networks import Senses, flags, swap
from tfddpg.algorithms.team.policy import GroupActions, TeamPolicy
from tfddpg.core.records import Decision, prefixed
from tfddpg.core.spaces import Arrays
from tfddpg.core.spec import EnvSpec
from tfddpg.data.rollout import as_rows
from tfddpg.nn.inputs import LEGAL
from tfddpg.nn.team_inputs import ACTING
from tfddpg.nn.weights import Param, Tensors, constant
from tfddpg.ops import distributions
from tfddpg.ops.backend import tf


class MAPPOPolicy(TeamPolicy):
    """A decision records, under each group's name, the Gaussian's `values` before clipping, the
    `picks` of the choices, their `log_p`, and the GRUs' `state` from before the step.

    The memory of an agent that is not acting is cleared, so one that joins starts afresh.
    """

    def __init__(self, spec: EnvSpec, config: MAPPOConfig) -> None:
        layout = config.layout(spec)
        super().__init__(layout, config, Senses("actor", layout, config))
        self.remembers |= config.recurrent
        self.actions = {
            g.name: GroupActions(g, config.seed, scaled=config.scale_actions) for g in spec.groups
        }
        self.towers = {}
        for name, own in self.actions.items():
            log_std = Param((1, own.boxes.size), constant(config.log_std_init))
            shape = self.senses.sizes[name], config.net_arch, own.size
            extra = {"log_std": log_std} if own.boxes.size else {}
            scope = self.senses.scopes[name]
            self.towers[name] = Tower(scope, *shape, config.actor_gain, config, extra)

    def initial_memory(self, size: int) -> Arrays:
        return {
            f"{name}/state": np.zeros(
                (size, self.actions[name].players, tower.state_size), "float32"
            )
            for name, tower in self.towers.items()
            if tower.state_size
        }

    def decide(self, inputs: Tensors, memory: Tensors, tick: tf.Tensor, mode: str) -> Decision:
        actions, record, after = {}, dict(memory), {}
        for name, parts in self.senses(inputs).items():
            own, state = self.actions[name], memory.get(f"{name}/state")
            results = self.towers[name](parts, None if state is None else swap(state))
            values, logits = tf.split(
                results["output"], [own.boxes.size, own.choices.size], axis=-1
            )
            envs, drawn = values.shape[1], {}
            if own.boxes.size:
                if mode != "greedy":
                    normal = own.noise("normal", own.boxes.size, tick, envs, "explore")
                    values += tf.exp(results["log_std"]) * normal
                drawn["values"] = values
            if own.choices.size:
                if mode != "greedy":
                    logits += own.noise("gumbel", own.choices.size, tick, envs, "explore")
                drawn["picks"] = tf.argmax(own.table(logits, inputs), axis=-1)
            actions[name] = own.to_env(drawn.get("values"), drawn.get("picks"))
            drawn["log_p"], _ = self.judge(name, results, inputs, drawn)
            record |= prefixed(name, {key: swap(x) for key, x in drawn.items()})
            if state is not None:
                after[f"{name}/state"] = swap(
                    results["state"] * flags(inputs, name, ACTING)[..., None]
                )
        return Decision(actions, record, after)

    def distribution(self, inputs: Tensors, memory: Tensors) -> Tensors:
        """What `act` draws from, as [B, P, ...] under each group: see `distributions.described`."""
        found: Tensors = {}
        for name, parts in self.senses(self.normalise(inputs)).items():
            own, state = self.actions[name], memory.get(f"{name}/state")
            results = self.towers[name](parts, None if state is None else swap(state))
            output, size = as_rows(swap(results["output"])), own.boxes.size
            log_std = legal = None
            if size:
                log_std = as_rows(swap(results["log_std"] + 0 * results["output"][..., :size]))
            if own.choices.size:
                legal = as_rows(inputs[f"{name}/{LEGAL}"])
            rows = distributions.described(
                output[:, :size], log_std, output[:, size:], legal, own.choices
            )
            found |= {
                f"{name}/{n}": tf.reshape(x, [-1, own.players, x.shape[1]]) for n, x in rows.items()
            }
        return found

    def judge(
        self, group: str, results: Tensors, inputs: Tensors, drawn: Tensors
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """The [P, B] log-probability of what was `drawn`, and the [P, B] entropy."""
        own = self.actions[group]
        means, logits = tf.split(results["output"], [own.boxes.size, own.choices.size], axis=-1)
        log_p = entropy = tf.zeros(means.shape[:2])
        if own.boxes.size:
            log_std = results["log_std"]
            log_p += distributions.normal_log_density(
                (drawn["values"] - means) * tf.exp(-log_std), log_std
            )
            entropy += distributions.normal_entropy(log_std)
        if own.choices.size:
            of_picks, of_table = distributions.categorical(
                own.table(logits, inputs), drawn["picks"]
            )
            log_p, entropy = log_p + of_picks, entropy + of_table
        return log_p, entropy
