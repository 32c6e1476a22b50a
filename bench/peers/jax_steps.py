"""The dense workloads of torch_steps.py in JAX, with the whole step compiled.

usage: jax_steps.py pinn_residual|small_mlp
"""

import sys
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from timing import report

Layers = list[tuple[Array, Array]]
Workload = tuple[Any, Any, Callable[[Any, Any], Array]]
rng = np.random.default_rng(0)


def uniform(*shape: int) -> Array:
    return jnp.array(rng.uniform(size=shape), jnp.float32)


def layers(*widths: int) -> Layers:
    return [((2 * uniform(a, b) - 1) / a**0.5, jnp.zeros(b)) for a, b in pairwise(widths)]


def mlp(net: Layers, x: Array, activation: Callable[[Array], Array] = jax.nn.silu) -> Array:
    for weight, bias in net[:-1]:
        x = activation(x @ weight + bias)
    return x @ net[-1][0] + net[-1][1]


def pinn_residual() -> Workload:
    frequency, phase = 10 * uniform(2, 30), 6.283 * uniform(30)

    def loss(nets: list[Layers], batch: tuple[Array, Array]) -> Array:
        points, features = batch

        def temperature(x: Array) -> Array:
            query = mlp(nets[0], jnp.concatenate([jnp.cos(x[:, :2] @ frequency + phase), x[:, 2:]], 1))
            return sum(mlp(head, jnp.concatenate([query, features], 1)) for head in nets[1:])

        def along(f: Callable[[Array], Array], axis: int) -> Callable[[Array], Array]:
            return lambda x: jax.jvp(f, (x,), (jnp.zeros_like(x).at[:, axis].set(1),))[1]

        curvature = [along(along(temperature, i), i)(points) for i in range(3)]
        return jnp.abs(along(temperature, 3)(points) - 1e-4 * (curvature[0] + curvature[1]) - 0.5 * curvature[2]).mean()

    heads = [layers(86, 100, 100, 100, 100, 100, 1) for _ in range(2)]
    return [layers(32, 100, 100, 32), *heads], (uniform(8192, 4), uniform(8192, 54)), loss


def small_mlp() -> Workload:
    batch = uniform(256, 2), uniform(256, 1)
    return layers(2, 30, 30, 30, 1), batch, lambda net, xy: ((mlp(net, xy[0], jnp.tanh) - xy[1]) ** 2).mean()


def main(name: str) -> None:
    weights, batch, loss = {"pinn_residual": pinn_residual, "small_mlp": small_mlp}[name]()

    @jax.jit
    def adam(state: Any, batch: Any) -> Any:
        weights, mean, square, count = state
        gradient = jax.grad(loss)(weights, batch)
        mean = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, mean, gradient)
        square = jax.tree.map(lambda s, g: 0.999 * s + 0.001 * g * g, square, gradient)
        rate = 1e-4 * jnp.sqrt(1 - 0.999**count) / (1 - 0.9**count)
        return (
            jax.tree.map(lambda w, m, s: w - rate * m / (jnp.sqrt(s) + 1e-8), weights, mean, square),
            mean,
            square,
            count + 1,
        )

    zeros = jax.tree.map(jnp.zeros_like, weights)
    state = [(weights, zeros, zeros, jnp.float32(1))]

    def step() -> None:
        state[0] = jax.block_until_ready(adam(state[0], batch))

    report(name, f"jax {jax.__version__} jit f32", step, parameters=sum(w.size for w in jax.tree.leaves(weights)))


if __name__ == "__main__":
    main(sys.argv[1])
