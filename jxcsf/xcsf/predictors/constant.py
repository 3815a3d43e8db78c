"""Local models that predict one value throughout a rule."""

from dataclasses import replace
from typing import ClassVar

import jax.numpy as jnp
from jax import Array

from jxcsf.pytree import pytree
from jxcsf.xcsf.predictors.rls import RLS, RLSModel


@pytree
class ConstantModel(RLSModel):
    """One weight for each output."""

    @staticmethod
    def basis(offset: Array) -> Array:
        return jnp.ones(1, offset.dtype)


@pytree
class Constant(RLS):
    """The mean of a rule's targets, as least squares on phi = [1]."""

    form: ClassVar[type[RLSModel]] = ConstantModel

    def tilt(self, model: RLSModel, centre: Array, rise: Array, slopes: Array) -> RLSModel:
        return replace(model, weights=model.weights + rise[:, None])
