"""The charts in the docs."""

from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import StrMethodFormatter

from benchmarks.tables import of_group, on_most_threads
from lvqsvm.study.plots import COLORS, STYLE


@rc_context(STYLE)
def ratios(records):
    """A bar for each operation and number of threads, with a mark at its target."""
    records = [record for record in of_group(records, "targets") if record["ratio"]]
    titles = list(dict.fromkeys(record["title"] for record in records))
    counts = sorted({record["threads"] for record in records}, reverse=True)
    figure = Figure((8.5, 1 + 0.34 * len(titles)))
    axes, height = figure.subplots(), 0.8 / len(counts)
    for number, threads in enumerate(counts):
        chosen = [record for record in records if record["threads"] == threads]
        places = [titles.index(r["title"]) - 0.4 + (number + 0.5) * height for r in chosen]
        lengths = [record["ratio"] - 1 for record in chosen]
        label = f"{threads} thread{'s' * (threads > 1)}"
        axes.barh(places, lengths, height, left=1, color=COLORS[number], label=label)
    targets = {record["title"]: record["target"] for record in records}
    axes.plot(list(targets.values()), range(len(titles)), "k|", markersize=16, label="target")
    axes.set(xscale="log", xlabel="times as fast as the fastest peer", ylim=(len(titles), -1))
    axes.set_yticks(range(len(titles)), titles)
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    axes.legend()
    return figure


@rc_context(STYLE)
def growth(records):
    """The SVM's fit time against the number of rows."""
    lines = {}
    for record in on_most_threads(of_group(records, "growth")):
        for entrant in ({**record, "name": "lvqsvm qp (default)"}, *record["peers"]):
            lines.setdefault(entrant["name"], []).append((record["count"], entrant["seconds"]))
    figure = Figure((6.5, 4.2))
    axes = figure.subplots()
    for name, points in lines.items():
        axes.loglog(*zip(*points, strict=True), "o-" if "lvqsvm" in name else "s--", label=name)
    axes.set(xlabel="simulated rows", ylabel="seconds to fit, RBF kernel")
    axes.legend()
    return figure
