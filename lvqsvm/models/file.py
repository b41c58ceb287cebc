"""The model file: an uncompressed ZIP of ``model.json`` and NumPy arrays, with no pickle."""

import io
import json
import math
import os
import pkgutil
import zipfile
from importlib import import_module
from typing import Any

import numpy as np

from lvqsvm import models
from lvqsvm.atomic import replacing
from lvqsvm.errors import InputError
from lvqsvm.kernels.arrays import Array
from lvqsvm.models.base import Model, freeze, require

FORMAT_VERSION = 1
MAX_HEADER_BYTES = 64 * 2**20
MAX_DEPTH = 32
_HEADER = "model.json"


class _NewerFormatError(InputError):
    """Not damage, so it keeps its own message."""


def save(fitted: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted estimator, a pipeline or a frozen model to `path`."""
    arrays: list[Array] = []
    header = {"format": FORMAT_VERSION, "model": _encode(freeze(fitted), arrays)}
    with replacing(path) as temporary, zipfile.ZipFile(temporary, "w") as archive:
        # A bare ZipInfo carries no time, so equal models make equal files.
        archive.writestr(zipfile.ZipInfo(_HEADER), json.dumps(header, indent=1))
        for number, array in enumerate(arrays):
            with archive.open(zipfile.ZipInfo(f"{number}.npy"), "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, (2, 0), allow_pickle=False)


def load(path: str | os.PathLike[str]) -> Any:
    """The frozen model in a file that `save` wrote. Nothing in the file is run."""
    try:
        stream = open(path, "rb")  # noqa: SIM115
    except OSError as error:
        raise InputError(f"Cannot open the model {path}: {error.strerror}.") from None
    try:
        with stream, zipfile.ZipFile(stream) as archive:
            return _read(archive, path)
    except _NewerFormatError:
        raise
    except Exception as error:  # a damaged file can fail in zipfile, json, NumPy or a check
        cause = f" ({error})" if isinstance(error, InputError) else ""
        raise InputError(
            f"{path} is damaged or is not an lvqsvm model{cause}: copy or train it again."
        ) from error


def _read(archive: zipfile.ZipFile, path: object) -> Model:
    members = {member.filename: member for member in archive.infolist()}
    stored = all(member.compress_type == zipfile.ZIP_STORED for member in members.values())
    require(stored, "it is compressed")  # so no member takes more memory than the file's size
    require(members[_HEADER].file_size <= MAX_HEADER_BYTES, "its header is too large")
    header = json.loads(archive.read(_HEADER))
    if header["format"] > FORMAT_VERSION:
        raise _NewerFormatError(
            f"{path} has model format {header['format']}, and this lvqsvm reads up to "
            f"{FORMAT_VERSION}: upgrade lvqsvm."
        )

    def decode(node: Any, depth: int) -> Any:
        require(depth <= MAX_DEPTH, "it is nested too deeply")
        if isinstance(node, list):
            return tuple(decode(item, depth + 1) for item in node)
        if not isinstance(node, dict):
            return node
        if "array" in node:
            return _parse_array(archive.read(members.pop(f"{node['array']}.npy")))
        fields = {name: decode(item, depth + 1) for name, item in node["fields"].items()}
        return _model_class(node["kind"])(**fields) if "kind" in node else fields

    return freeze(decode(header["model"], 0))


def _parse_array(member: bytes) -> Array:
    """Unlike ``np.load``, this allocates what the member holds and not what it claims to."""
    stream = io.BytesIO(member)
    np.lib.format.read_magic(stream)
    shape, fortran_order, dtype = np.lib.format.read_array_header_2_0(stream)
    values = np.frombuffer(member, dtype, math.prod(shape), stream.tell())
    shaped = values.reshape(shape, order="F" if fortran_order else "C")
    return shaped.astype(dtype.newbyteorder("="), order="C")


def _model_class(kind: str) -> type[Model]:
    # A kind is known once its module is imported. Try the likeliest first, to start quickly.
    names = [module.name for module in pkgutil.iter_modules(models.__path__)]
    for name in sorted(names, key=lambda name: not kind.startswith(name)):
        if kind in Model.kinds:
            break
        import_module(f"{models.__name__}.{name}")
    require(kind in Model.kinds, f"this lvqsvm knows no model of kind {kind!r}")
    return Model.kinds[kind]


def _encode(value: Any, arrays: list[Array]) -> Any:
    if isinstance(value, Model):
        return {"kind": value.kind, **_encode(value.__getstate__(), arrays)}
    if isinstance(value, dict):
        return {"fields": {name: _encode(item, arrays) for name, item in value.items()}}
    if isinstance(value, tuple | list):
        return [_encode(item, arrays) for item in value]
    if isinstance(value, np.ndarray):
        arrays.append(np.array(value.tolist()) if value.dtype.kind in "OT" else value)
        return {"array": len(arrays) - 1}
    return value.item() if isinstance(value, np.generic) else value
