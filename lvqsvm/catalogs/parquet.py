"""Reading and writing Parquet. Units and masks are exchanged with astropy without importing it."""

import base64
import json
from collections.abc import Iterable, Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from lvqsvm.catalogs.arrays import from_numbers, is_text, values
from lvqsvm.catalogs.catalog import Catalog, batch_rows, described, note

_ASTROPY_HEADER = b"table_meta_yaml"
_DASK_INDEX = "__null_dask_index__"


def _with_astropy_notes(schema: pa.Schema) -> list[pa.Field]:
    """The fields, with the units and descriptions of a file that astropy wrote."""
    header = (schema.metadata or {}).get(_ASTROPY_HEADER)
    if header is None or any(note(field, "unit") for field in schema):
        return list(schema)
    import yaml  # type: ignore[import-untyped, unused-ignore]

    columns = {column["name"]: column for column in yaml.load(header, yaml.BaseLoader)["datatype"]}
    return [
        described(
            field.name,
            field.type,
            **{key: columns.get(field.name, {}).get(key) for key in ("unit", "description")},
        )
        for field in schema
    ]


def open_parquet(path: Path) -> Catalog:
    with pq.ParquetFile(path) as file:
        stored, n_rows = file.schema_arrow, file.metadata.num_rows
    location = path.absolute()  # a Dask worker has another working directory
    masks = {}  # astropy writes a column's mask as another column
    if _ASTROPY_HEADER in (stored.metadata or {}):
        masks = {name: f"{name}.mask" for name in stored.names if f"{name}.mask" in stored.names}
    hidden = {*masks.values(), _DASK_INDEX}
    fields = {f.name: f.with_nullable(True) for f in _with_astropy_notes(stored)}
    schema = pa.schema(field for name, field in fields.items() if name not in hidden)

    def column(batch: pa.RecordBatch, name: str) -> pa.Array:
        if name not in masks or batch[masks[name]].type != pa.bool_():
            return batch[name]
        from lvqsvm.catalogs.cells import only

        return only(batch[name], from_numbers(~values(batch[masks[name]])))

    def read(names: list[str]) -> Iterator[pa.RecordBatch]:
        wanted = names + [masks[name] for name in names if name in masks]
        selected = pa.schema(fields[name] for name in names)
        # Unbuffered, Arrow holds a whole row group, which may be the whole file.
        with pq.ParquetFile(location, pre_buffer=False, buffer_size=1 << 16) as file:
            for batch in file.iter_batches(batch_rows(10 * len(names)), None, wanted, False):
                yield pa.RecordBatch.from_arrays([column(batch, n) for n in names], schema=selected)

    return Catalog((path,), schema, n_rows, read)


def _footer(schema: pa.Schema) -> dict[bytes, bytes]:
    """What readers should see: text and not dictionaries, and units where astropy looks."""
    schema = pa.schema(
        field.with_type(field.type.value_type) if pa.types.is_dictionary(field.type) else field
        for field in schema
    )
    footer = {}
    if any(note(field, "unit") for field in schema):
        columns = [
            {"name": field.name}
            | {key: note(field, key) for key in ("unit", "description") if note(field, key)}
            for field in schema
        ]
        footer[_ASTROPY_HEADER] = json.dumps({"datatype": columns}).encode()  # JSON is YAML
    return footer | {b"ARROW:schema": base64.b64encode(schema.with_metadata(footer).serialize())}


def write_parquet(path: Path, schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> None:
    """Measurements seldom repeat: a dictionary of them, Arrow's default, only costs time."""
    text = [f.name for f in schema if is_text(f.type) or pa.types.is_dictionary(f.type)]
    with pq.ParquetWriter(
        path,
        schema,
        use_dictionary=text,
        write_statistics=False,
        write_batch_size=1 << 14,
        store_schema=False,
    ) as writer:
        for batch in batches:
            writer.write_batch(batch)
        writer.add_key_value_metadata(_footer(schema))
