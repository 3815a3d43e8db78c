"""Parts from outside the package. Each uses an operation that the fused CPU loop cannot hold."""

import jax
import jax.numpy as jnp

from jxcsf.pytree import pytree


@pytree
class Cube:
    """A centre and one radius."""

    radius: float = 0.3

    def check(self, n_inputs):
        pass

    def cover(self, key, x):
        return {"centre": x, "radius": self.radius * jax.random.uniform(key, (), x.dtype, 0.5)}

    def distance(self, region, x):
        return jnp.maximum(jnp.sort(jnp.abs(x - region["centre"]))[-1] - region["radius"], 0)

    def matches(self, region, x):
        return self.distance(region, x) == 0

    def margins(self, region, x):
        return 1 - jnp.square((x - region["centre"]) / region["radius"])

    def contains(self, region, other):
        return (
            jnp.abs(other["centre"] - region["centre"]).max() + other["radius"] <= region["radius"]
        )

    def log_volume(self, region):
        return len(region["centre"]) * jnp.log(2 * region["radius"])

    def cross(self, key, region, other):
        return {"centre": region["centre"], "radius": other["radius"]}

    def mutate(self, key, region):
        centre, radius = region["centre"], region["radius"]
        noise = jax.random.uniform(key, (len(centre) + 1,), centre.dtype, -0.4, 0.4)
        return {"centre": centre + radius * noise[1:], "radius": radius * jnp.exp(noise[0])}


@pytree
class Ridge:
    """Linear models solved from the normal equations."""

    penalty: float = 1e-3

    def check(self):
        pass

    def init(self, key, x, n_outputs):
        return self.inherit((None, None, jnp.zeros((len(x) + 1, n_outputs), x.dtype)), x, 0)

    def inherit(self, parent, x, evidence):
        weights = parent[2]
        return self.penalty * jnp.eye(len(weights), dtype=x.dtype), self.penalty * weights, weights

    def predict(self, model, x):
        return jnp.append(x, 1) @ model[2]

    def update(self, model, sample, evidence):
        phi = jnp.append(sample.x, 1)
        gram = model[0] + sample.weight * jnp.outer(phi, phi)
        cross = model[1] + sample.weight * jnp.outer(phi, sample.y)
        return gram, cross, jnp.linalg.solve(gram, cross)


@pytree
class RecentMedian:
    """The median of the last five absolute residuals."""

    def check(self, predictor):
        pass

    def init(self, dtype):
        return jnp.ones(5, dtype)

    def update(self, estimate, outcome):
        return jnp.append(estimate[1:], jnp.abs(outcome.residual_before).mean())

    def value(self, estimate):
        return jnp.median(estimate)
