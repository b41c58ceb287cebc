"""LVQ_PAK's data and codebook files."""

import numpy as np
import pytest
from astropy.table import Table

import lvqsvm
from lvqsvm import InputError
from lvqsvm.catalogs import read_catalog, read_codebook, write_catalog, write_codebook
from lvqsvm.catalogs.lvq_pak import read_vectors
from tests.catalogs.test_read import cells

SAMPLE = "# made by hand\n3 lvq\n1 -2.5 3e2 # B\n\n# a comment\nx 0\t.5 weight=2 A \r\n4 5 6\n"


def nearest(vectors, labels, X):
    return np.array(labels)[((X[:, None] - vectors) ** 2).sum(-1).argmin(1)]


def test_a_dat_is_a_catalogue(tmp_path):
    (tmp_path / "a.dat").write_text(SAMPLE)
    table = read_catalog(tmp_path / "a.dat")
    assert cells(table) == {
        "x1": [1, None, 4],
        "x2": [-2.5, 0, 5],
        "x3": [300, 0.5, 6],
        "class": ["#", "A", None],
    }
    write_catalog(table, tmp_path / "b.dat.gz")
    assert cells(read_catalog(tmp_path / "b.dat.gz")) == cells(table)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("2\n1 2 A\n1\n", "line 3 has 1 values"),
        ("2\n1 nan A\n", "line 2: 'nan' is not a number"),
        ("2\n1 1e999 A\n", "not a number"),
        ("2\n1 2 A\n3 4\n", "Vector 2 .* has no label"),
        ("2\n1 2 A\n", "fewer than two classes"),
        ("99999999999\n", "must give the dimension"),
        ("", "must give the dimension"),
    ],
)
def test_refusals(tmp_path, text, message):
    (tmp_path / "a.cod").write_text(text)
    with pytest.raises(InputError, match=message):
        read_codebook(tmp_path / "a.cod")


def test_a_label_with_a_space_is_refused(tmp_path):
    with pytest.raises(InputError, match="'M dwarf'; make it one word"):
        write_catalog(Table({"x": [1.0], "class": ["M dwarf"]}), tmp_path / "a.dat")


def test_random_tables_survive_exactly(tmp_path, rng):
    for _ in range(20):
        shape = rng.integers(1, 9, 2)
        X = rng.normal(size=shape) * 10.0 ** rng.integers(-300, 300, shape)
        X[rng.random(shape) < 0.2] = np.nan
        labels = rng.choice(["#", "x", "1", "\\", "é", "[&"], len(X)).tolist()
        write_catalog(Table([*X.T, labels]), tmp_path / "a.dat")
        found = read_vectors(tmp_path / "a.dat")
        np.testing.assert_array_equal(found[0], X)
        assert found[1] == labels


@pytest.mark.filterwarnings("ignore:.*do not have the header's")
@pytest.mark.parametrize("read", [read_catalog, read_codebook])
def test_damaged_files_are_read_or_refused_in_a_sentence(tmp_path, rng, read):
    pieces = [
        b"",
        b" ",
        b"\n",
        b"\r",
        b"#",
        b"x",
        b"-",
        b"e",
        b"9",
        b"0",
        b"\0",
        b"\xff",
        b"9" * 400,
    ]
    n_read = 0
    for _ in range(300):
        content = bytearray(SAMPLE.replace("4 5 6", "4 5 6 A").encode())
        for place in rng.integers(len(content), size=rng.integers(1, 5)):
            content[place : place + rng.integers(3)] = pieces[rng.integers(len(pieces))]
        (tmp_path / "a.dat").write_bytes(content)
        try:
            read(tmp_path / "a.dat")
            n_read += 1
        except InputError as error:
            assert "a.dat" in str(error) and "\n" not in str(error)
    assert 30 < n_read < 270


def test_an_imported_codebook_gives_lvq_paks_labels(run_cli, data, tmp_path):
    golden, model = data / "lvq_pak", tmp_path / "m.lvqsvm"
    run_cli("codebook", "import", golden / "olvq1.cod", "-o", model)
    run_cli("classify", model, golden / "ex2.dat", "-o", tmp_path / "out.csv")
    labels = read_catalog(tmp_path / "out.csv")["predicted_class"].tolist()
    assert labels == (golden / "olvq1_ex2.labels").read_text().split()
    run_cli("codebook", "export", model, "-o", tmp_path / "back.cod")
    assert cells(read_catalog(tmp_path / "back.cod")) == cells(read_catalog(golden / "olvq1.cod"))


def test_a_pipelines_codebook_in_either_units(tmp_path, rng):
    y = rng.choice(["a", "b"], 200)
    X = (rng.normal(size=(200, 2)) + 3 * (y == "a")[:, None]) * [1, 1000] + [50, 0]
    table = Table([*X.T, y], names=["p", "q", "class"])
    pipeline = lvqsvm.SourceClassifier(["p", "q"], lvqsvm.LVQ(8)).fit(table, label="class")
    model = lvqsvm.freeze(pipeline).classifier
    scaled = (X - model.offset) / model.scale
    write_codebook(pipeline, tmp_path / "scaled.cod", scaled=True)
    vectors, labels = read_vectors(tmp_path / "scaled.cod")
    expected = model.classes[model.classifier.predict_index(scaled)]
    np.testing.assert_array_equal(nearest(vectors, labels, scaled), expected)
    write_codebook(pipeline, tmp_path / "own.cod")
    own, _ = read_vectors(tmp_path / "own.cod")
    np.testing.assert_allclose((own - model.offset) / model.scale, vectors, atol=1e-12)
    assert abs(own[:, 0] - 50).max() < 10


def test_other_methods_have_no_codebook(tmp_path):
    with pytest.raises(InputError, match="Only an LVQ model"):
        write_codebook(lvqsvm.Cut().fit([[0], [1]], [0, 1]), tmp_path / "a.cod")
