import io
import json
import pickle
import zipfile

import numpy as np
import pytest

import lvqsvm
from lvqsvm import InputError
from tests.core.random_models import random_model


def members_of(model, path):
    lvqsvm.save(model, path)
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def rewrite(path, members, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


def as_member(array):
    stream = io.BytesIO()
    np.lib.format.write_array(stream, array, (2, 0))
    return stream.getvalue()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.lvqsvm"


def test_equal_models_make_equal_files(rng, path):
    lvqsvm.save(random_model(rng, "calibrated-svm-rbf", 3, 3), path)
    first = path.read_bytes()
    lvqsvm.save(lvqsvm.load(path), path)
    assert path.read_bytes() == first
    assert list(path.parent.iterdir()) == [path]


def test_a_failed_save_leaves_the_old_file(rng, path, monkeypatch):
    path.write_text("old")

    def interrupt(*arguments, **named):
        raise KeyboardInterrupt

    monkeypatch.setattr(np.lib.format, "write_array", interrupt)
    with pytest.raises(KeyboardInterrupt):
        lvqsvm.save(random_model(rng, "lvq", 3, 2), path)
    assert [(file, file.read_text()) for file in path.parent.iterdir()] == [(path, "old")]


def test_only_a_fitted_model_is_saved(path):
    with pytest.raises(InputError, match="call fit"):
        lvqsvm.save(lvqsvm.LVQ(), path)


def test_files_that_are_no_model_get_one_sentence(rng, path):
    with pytest.raises(InputError, match="Cannot open"):
        lvqsvm.load(path)
    members = members_of(random_model(rng, "lvq", 3, 2), path)
    whole = path.read_bytes()
    for content in (b"", whole[:-30], whole[: len(whole) // 2], pickle.dumps([1])):
        path.write_bytes(content)
        with pytest.raises(InputError, match="damaged or is not an lvqsvm model"):
            lvqsvm.load(path)
    pickled = as_member(np.array([{}, {}], object))
    huge = members["1.npy"].replace(b"), }" + b" " * 9, b"000000000), }")
    deep = '{"format": 1, "model": ' + "[" * 99 + "]" * 99 + "}"
    for change in ({"0.npy": pickled}, {"1.npy": huge}, {"model.json": deep}):
        with pytest.raises(InputError, match="damaged"):
            lvqsvm.load(rewrite(path, members | change))
    with pytest.raises(InputError, match="compressed"):
        lvqsvm.load(rewrite(path, members, zipfile.ZIP_DEFLATED))
    with pytest.raises(InputError, match=r"format 99.*upgrade"):
        lvqsvm.load(rewrite(path, members | {"model.json": '{"format": 99}'}))


def spoil_array(rng, array):
    options = [array[:-1], array[..., :-1], array[None], array.ravel()[:1], np.repeat(array, 2, 0)]
    if array.dtype.kind in "if":
        options += [-array - 1, array * 1000, array[::-1], array.astype("f4"), array * np.nan]
    return options[rng.integers(len(options))]


def spoil_header(rng, node):
    key = list(node)[rng.integers(len(node))] if isinstance(node, dict) else rng.integers(len(node))
    if isinstance(node[key], dict | list) and node[key] and rng.random() < 0.9:
        return spoil_header(rng, node[key])
    options = [None, -1, 0, 1, 10**30, 2.5, True, "lvq", [], [[]], {"fields": {}}, {"array": 0}]
    node[key] = options[rng.integers(len(options))]


@pytest.mark.parametrize("kind", ["lvq-vote", "svm-poly", "rbf", "calibrated-mlp", "cut"])
def test_a_spoilt_file_is_refused_or_predicts(rng, kind, path):
    members, n_refused = members_of(random_model(rng, kind, 3, 3), path), 0
    for _ in range(250):
        name = list(members)[rng.integers(len(members)) * (rng.random() < 0.6)]
        if name == "model.json":
            header = json.loads(members[name])
            spoil_header(rng, header)
            content = json.dumps(header)
        else:
            content = as_member(spoil_array(rng, np.load(io.BytesIO(members[name]))))
        try:
            model = lvqsvm.load(rewrite(path, members | {name: content}))
        except InputError:
            n_refused += 1
            continue
        X = rng.normal(size=(5, model.n_features))
        index = model.predict_index(X)
        assert ((index >= -1) & (index < len(model.classes))).all()
        assert model.predict_one(X[0]) in [*model.classes.tolist(), None]
    assert 100 < n_refused < 250
