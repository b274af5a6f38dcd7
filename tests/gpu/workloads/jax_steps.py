import jax
import jax.numpy as jnp
from meter import step

values = jnp.ones((2048, 2048)).block_until_ready()
step("array")
jax.jit(lambda x: jnp.tanh(x @ x).sum())(values).block_until_ready()
step("jit")
