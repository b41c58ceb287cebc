"""What all frozen models share."""

import dataclasses
from typing import Any, ClassVar

import numpy as np

from lvqsvm.errors import InputError


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class Model:
    """A fitted model or step, as a frozen dataclass whose fields are all that its file holds.

    A field is an array, a number, a string, None, another model, or a tuple or string-keyed dict
    of these. Whatever can be derived from them is a ``functools.cached_property``. A subclass
    names its `kind` in the file, and checks its fields in `check`: kernels check no bounds.
    """

    kind: ClassVar[str]
    kinds: ClassVar[dict[str, type["Model"]]] = {}

    def __init_subclass__(cls) -> None:
        if "kind" in vars(cls):
            Model.kinds[cls.kind] = cls

    def __post_init__(self) -> None:
        self.check()

    def check(self) -> None:
        """Raise `InputError` unless the fields agree with each other."""

    def __getstate__(self) -> dict[str, Any]:
        """The fields alone: what is derived from them holds addresses of this process."""
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}


def require(condition: Any, fault: str) -> None:
    """For `Model.check`: refuse the model unless `condition` holds."""
    if not condition:
        raise InputError(fault)


def require_array(name: str, array: Any, shape: tuple[int | None, ...], dtype: Any = float) -> None:
    """For `Model.check`: a finite array of this type and shape, where None is any length."""
    require(
        isinstance(array, np.ndarray)
        and array.dtype == dtype
        and array.ndim == len(shape)
        and all(wanted in (None, found) for wanted, found in zip(shape, array.shape, strict=True)),
        f"{name} has the wrong type or shape",
    )
    require(np.isfinite(array).all(), f"{name} is not finite")


def freeze(fitted: Any) -> Any:
    """The frozen model of a fitted estimator or pipeline. Fitting again does not change it."""
    model = fitted if isinstance(fitted, Model) else getattr(fitted, "model_", None)
    if not isinstance(model, Model):
        raise InputError(
            f"This {type(fitted).__name__} is not a fitted lvqsvm estimator or pipeline: "
            "call fit on one first."
        )
    return model
