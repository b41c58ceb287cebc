"""Writing CSV and TSV."""

from collections.abc import Iterable
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from lvqsvm.catalogs.arrays import is_number, text_bytes
from lvqsvm.catalogs.catalog import batch_rows, extension, open_file
from lvqsvm.catalogs.cells import FORMULA, as_text, map_columns


def _written(column: pa.Array, separator: str) -> pa.Array:
    text = as_text(column)
    if is_number(column.type):
        return text
    data = text_bytes(text)[0].tobytes()
    if any(sign in data for sign in b"=@(|!"):
        text = pc.replace_substring_regex(text, f"^{FORMULA}", r"'\1")
    special = f'{separator}"\n\r#'
    if any(sign in data for sign in special.encode()):
        quoted = pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', "")
        text = pc.if_else(pc.match_substring_regex(text, f"[{special}]"), quoted, text)
    return text


def write_delimited(path: Path, schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> None:
    """CSV or TSV. Arrow's writer is not used, since it quotes all text, passed-on numbers too."""
    separator = "\t" if extension(path) == ".tsv" else ","
    header = _written(pa.array(schema.names, pa.string()), separator).to_pylist()
    step = batch_rows(100 * len(schema))  # text takes several times the room of numbers
    parts = (batch.slice(n, step) for batch in batches for n in range(0, len(batch), step))
    with open_file(path, "wb") as file:
        file.write(f"{separator.join(header)}\n".encode())
        for part in parts:
            cells = map_columns(lambda column: _written(column, separator), part.columns, len(part))
            lines = pc.binary_join_element_wise(*cells, separator, null_handling="replace")
            if all(cell.null_count for cell in cells):  # a row of nothing would be skipped
                lines = pc.replace_substring_regex(lines, f"^({separator}*)$", r"nan\1")
            file.write(text_bytes(pc.binary_join_element_wise(lines, "\n", ""))[0])
