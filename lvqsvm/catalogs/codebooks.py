"""LVQ models to and from LVQ_PAK's codebook files (.cod)."""

import logging
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from lvqsvm.atomic import replacing
from lvqsvm.catalogs.lvq_pak import read_vectors, write_vectors
from lvqsvm.catalogs.reading import plain_errors
from lvqsvm.errors import InputError
from lvqsvm.models.base import freeze
from lvqsvm.models.calibrated import CalibratedModel
from lvqsvm.models.lvq import LVQModel
from lvqsvm.models.source import SourceModel

log = logging.getLogger(__name__)


def read_codebook(
    path: str | os.PathLike[str], feature_names: Sequence[str] = (), vote: int = 1
) -> LVQModel:
    """A codebook as a model, in the file's order and with ``x`` read as 0, as LVQ_PAK does."""
    with plain_errors(Path(path)):
        vectors, labels = read_vectors(Path(path))
    if None in labels:
        raise InputError(f"Vector {labels.index(None) + 1} of {path} has no label; add one.")
    classes, indices = np.unique(np.array(labels, str), return_inverse=True)
    try:
        return LVQModel(
            classes=classes,
            feature_names=tuple(feature_names),
            prototypes=np.nan_to_num(vectors),
            prototype_classes=indices,
            vote=vote,
        )
    except InputError as fault:
        raise InputError(
            f"{path}, with {len(vectors)} vector(s) of {vectors.shape[1]} values, "
            f"makes no model: {fault}."
        ) from None


def write_codebook(fitted: Any, path: str | os.PathLike[str], scaled: bool = False) -> None:
    """Write the codebook of a fitted `LVQ`, of a pipeline that has one, or of their model.

    A pipeline measures distances between scaled features. Its vectors are written in the features'
    own units, or if `scaled` as the pipeline holds them. Comments in the file give the scaling.
    """
    model = freeze(fitted)
    outer = model.classifier if isinstance(model, SourceModel) else model
    inner = outer.classifier if isinstance(outer, CalibratedModel) else outer
    if not isinstance(inner, LVQModel):
        raise InputError("Only an LVQ model has a codebook; train one with --method lvq.")
    vectors = inner.prototypes
    comments = [f"features: {list(model.feature_names)}"] if model.feature_names else []
    if isinstance(outer, CalibratedModel):
        units = "(feature - offset) / scale" if scaled else "the features' own units"
        comments += [
            f"vectors are in {units}",
            f"offset: {outer.offset.tolist()}",
            f"scale: {outer.scale.tolist()}",
        ]
        if not scaled:
            vectors = vectors * outer.scale + outer.offset
            if np.ptp(outer.scale) > 0:
                log.warning(
                    "The model scales each feature before it measures distances, and LVQ_PAK does "
                    "not: for the same nearest vectors, export with --scaled and scale the data."
                )
    labels = outer.classes.astype(str)[inner.prototype_classes].tolist()
    with replacing(path) as temporary:
        write_vectors(temporary, vectors, labels, "lvq", comments)
