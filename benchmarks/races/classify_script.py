"""What ``lvqsvm classify`` does, as a script on pyarrow and intelex: MODEL INPUT OUTPUT."""

import pickle
import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq


def main(model_path, input_path, output_path):
    with open(model_path, "rb") as file:
        names, scaler, svc, calibration = pickle.load(file)
    classes, flags = pa.array(svc.classes_), pa.array(["missing value"])
    writer = None
    for batch in pq.ParquetFile(input_path).iter_batches(1 << 17):
        X = (np.column_stack([batch[name] for name in names]) - scaler.mean_) / scaler.scale_
        bad = ~np.isfinite(X).all(axis=1)
        X[bad] = 0
        odds = np.exp(svc.decision_function(X) * calibration.coef_[0] + calibration.intercept_)
        index = pa.array((odds > 1).astype(np.int8), mask=bad)
        new = {
            "predicted_class": pa.DictionaryArray.from_arrays(index, classes),
            f"p_{classes[0]}": pa.array(1 / (1 + odds), mask=bad),
            f"p_{classes[1]}": pa.array(odds / (1 + odds), mask=bad),
            "flag": pa.DictionaryArray.from_arrays(np.zeros(len(X), np.int8), flags, mask=~bad),
        }
        for name, column in new.items():
            batch = batch.append_column(name, column)
        writer = writer or pq.ParquetWriter(
            output_path,
            batch.schema,
            use_dictionary=["predicted_class", "flag"],
            write_statistics=False,
            write_batch_size=1 << 14,
        )
        writer.write_batch(batch)
    writer.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
