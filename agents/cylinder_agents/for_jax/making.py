"""The public function, which can be imported where JAX is not installed."""

from typing import TYPE_CHECKING, Any

from cylinder_agents.for_jax.tabulating import tabulate
from cylinder_agents.support.extras import require_extra
from cylinder_agents.tables.envs import EnvLike

if TYPE_CHECKING:
    from cylinder_agents.for_jax.env import EnvParams, TableEnv


def make_gymnax(env: EnvLike, **options: Any) -> "tuple[TableEnv, EnvParams]":
    """A gymnax env and its parameters, as `gymnax.make` gives them.

    It takes the envs and options that `evaluate` takes, as far as they fit a table.
    """
    require_extra("jax", "make_gymnax")
    tables = tabulate(env, options)
    from cylinder_agents.for_jax.env import TableEnv  # only now, so that a refusal is quick

    made = TableEnv(*tables)
    return made, made.default_params
