"""``lvqsvm spectra``."""

import json
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from lvqsvm.cli import common
from lvqsvm.cli.common import stdout
from lvqsvm.cli.results import print_confusion, tally
from lvqsvm.errors import InputError

if TYPE_CHECKING:
    from lvqsvm.models.spectral import SpectralModel
    from lvqsvm.spectra import Spectrum
    from lvqsvm.study.spectra_evaluation import Scores

app = Typer(help="Give stellar spectra their MK types.")

Libraries = Annotated[
    list[Path],
    Argument(metavar="LIBRARY...", help="Packed libraries, or folders with a table of labels."),
]
Files = Annotated[list[Path], Argument(metavar="FILE...", help="Files or folders of spectra.")]
Plot = Annotated[
    Path | None,
    Option("--plot", metavar="IMAGE", help="Draw the spectra, filtered and beside their nearest."),
]

_MOST_LISTED = 5


@app.command()
def train(
    libraries: Libraries,
    output: common.Output,
    settings: common.SettingPairs = None,
    seed: common.Seed = 0,
    overwrite: common.Overwrite = False,
) -> None:
    """Train a model on labelled spectra, from any number of libraries."""
    from lvqsvm.models.file import save
    from lvqsvm.models.names import find_name
    from lvqsvm.pipelines.spectral import SpectralClassifier

    common.guard_output(output, _inputs(libraries), overwrite)
    classifier = SpectralClassifier(random_state=seed)
    for name, value in common.parse_settings(settings).items():
        known = find_name(name, classifier.get_params(), "parameter", "SpectralClassifier")
        classifier.set_params(**{known: value})
    model = classifier.fit(_read_libraries(libraries)).model_
    save(model, output)
    stdout.print(
        f"Trained on {model.n_trained:,} spectra of classes {''.join(model.classes)}, "
        f"from {model.grid.low:.0f} to {model.grid.high:.0f} Angstrom. Wrote {output}."
    )
    _print_skipped(classifier.skipped_)
    if suspects := classifier.suspects_:
        worst = ", ".join(f"{name} ({label})" for name, label, _ in suspects[:_MOST_LISTED])
        common.note(
            f"Labels more than a class from those of like spectra count for little. "
            f"There are {len(suspects):,}, led by {worst}."
        )


@app.command()
def classify(
    model_file: common.ModelFile,
    files: Files,
    output: common.Output,
    plot: Plot = None,
    overwrite: common.Overwrite = False,
) -> None:
    """Write a row for each spectrum: its class, type, luminosity class and any doubt."""
    from astropy.table import Table

    from lvqsvm.catalogs import check_output, write_catalog

    inputs = [model_file, *_inputs(files)]
    check_output(output)
    common.guard_output(output, inputs, overwrite)
    _guard_plot(plot, inputs, overwrite)
    model, spectra = _load(model_file), _read(files)
    result = model.classify(spectra)
    write_catalog(Table(result, copy=False), output)
    counts = Counter(str(letter) or "no type" for letter in result["predicted_class"])
    stdout.print(f"Wrote {len(result):,} spectra to {output}: {tally(counts)}.")
    flags = Counter(flag.partition(":")[0] for flag in result["flag"].tolist() if flag)
    if flags:
        stdout.print(f"Flagged {flags.total():,}: {tally(flags)}.")
    _plot(model, spectra, plot)


@app.command()
def evaluate(
    model_file: common.ModelFile, libraries: Libraries, as_json: common.AsJson = False
) -> None:
    """Compare a model's types with the known ones: confusion matrix and error in subtypes."""
    from lvqsvm.study.spectra_evaluation import evaluate_spectra

    model, spectra = _load(model_file), _read_libraries(libraries)
    scores = evaluate_spectra(model, spectra)
    trained = set(zip(model.references.names, model.references.types, strict=True))
    if shared := sum((one.name, one.sptype) in trained for one in spectra):
        common.warn(
            f"{shared:,} of these spectra have the name and type of a training spectrum, "
            "so the results may flatter the model."
        )
    if as_json:
        print(json.dumps(scores.as_dict()))
    else:
        _print_scores(scores)


@app.command()
def demo(plot: Plot = None, seed: common.Seed = 0, overwrite: common.Overwrite = False) -> None:
    """Train and test on simulated spectra. It needs no files."""
    from lvqsvm.pipelines.spectral import SpectralClassifier
    from lvqsvm.study.spectra_evaluation import evaluate_spectra
    from lvqsvm.study.spectra_simulate import simulate_spectra

    _guard_plot(plot, [], overwrite)
    model = SpectralClassifier().fit(simulate_spectra(600, snr=100, seed=seed)).model_
    unseen = simulate_spectra(300, snr=10, seed=seed + 1)
    stdout.print(
        f"Trained on {model.n_trained} simulated spectra, and tested on {len(unseen)} others "
        "with a signal-to-noise of 10.\nSimulated spectra are easier to type than real ones.\n"
    )
    _print_scores(evaluate_spectra(model, unseen))
    _plot(model, unseen[:4], plot)


def _load(path: Path) -> "SpectralModel":
    from lvqsvm.models.file import load
    from lvqsvm.models.spectral import SpectralModel

    model = load(path)
    if not isinstance(model, SpectralModel):
        raise InputError(f"{path} is not a model of spectra: make one with lvqsvm spectra train.")
    return model


def _inputs(paths: list[Path]) -> list[Path]:
    """Every file that will be read, those in folders and in tables of labels included."""
    from lvqsvm.spectra.read import gather

    files, _, tables = gather(paths)
    return files + tables


def _read(paths: list[Path]) -> "list[Spectrum]":
    from lvqsvm.spectra import read_spectra

    with common.progress_bar("Reading") as update:
        spectra = read_spectra(*paths, progress=update)
    for one in [one for one in spectra if one.problem][:_MOST_LISTED]:
        common.warn(f"Cannot read {one.name}: {one.problem}.")
    return spectra


def _read_libraries(paths: list[Path]) -> "list[Spectrum]":
    """A mistyped library would change every result, so it is an error and not a flag."""
    for path in paths:
        if not path.exists():
            raise InputError(f"The library {path} does not exist: check its name.")
    return _read(paths)


def _guard_plot(path: Path | None, inputs: list[Path], overwrite: bool) -> None:
    if path is not None:
        from lvqsvm.study.spectra_plot import check_plot_name

        check_plot_name(path)
        common.guard_output(path, inputs, overwrite)


def _plot(model: "SpectralModel", spectra: "list[Spectrum]", path: Path | None) -> None:
    if path is not None:
        from lvqsvm.study.spectra_plot import MOST_PANELS, plot_spectra

        plot_spectra(model, spectra, path)
        stdout.print(f"Drew {min(len(spectra), MOST_PANELS)} of {len(spectra):,} in {path}.")


def _print_skipped(skipped: Counter[str]) -> None:
    if skipped:
        stdout.print(f"Skipped {skipped.total():,} spectra: {tally(skipped)}.")


def _print_scores(scores: "Scores") -> None:
    print_confusion(scores.confusion)
    if scores.rms is not None:
        stdout.print(f"RMS error {scores.rms:.2f} subtypes.")
    if scores.luminosity_accuracy is not None:
        stdout.print(f"Luminosity class right for {scores.luminosity_accuracy:.2%}.")
    if scores.n_flagged:
        stdout.print(f"Flagged {scores.n_flagged:,}, of which {scores.n_untyped:,} got no type.")
    _print_skipped(scores.skipped)
