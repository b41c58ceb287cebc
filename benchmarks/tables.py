"""The records of a run as Markdown tables, for the terminal and the docs alike."""

import os
import platform
from importlib import metadata

from lvqsvm.kernels.simd import register_width

GROUPS = ("targets", "latency", "start", "width", "growth", "hardware")
_ALLOWED_DROP = 0.2  # room for the drift between two runs on one machine


def machine():
    import cpuinfo  # comes with pytest-benchmark

    versions = ", ".join(
        f"{name} {metadata.version(name)}" for name in ("numpy", "numba", "cvxopt")
    )
    processor = cpuinfo.get_cpu_info().get("brand_raw", platform.machine())
    processor += " with AVX-512" if register_width("f4") == 16 else " without AVX-512"
    return f"{processor}, {os.cpu_count()} cores; Python {platform.python_version()}, {versions}"


def dropped_from(record, saved):
    """The saved ratio of this case, if today's is well below it."""
    for old in saved:
        same = all(old.get(key) == record[key] for key in ("group", "name", "threads", "count"))
        if same and old["ratio"] and record["ratio"]:
            return old["ratio"] if record["ratio"] < (1 - _ALLOWED_DROP) * old["ratio"] else None
    return None


def of_group(records, group):
    return [record for record in records if record["group"] == group]


def on_most_threads(records):
    most = max((record["threads"] for record in records), default=0)
    return [record for record in records if record["threads"] == most]


def all_tables(records):
    makers = {"targets": _targets, "width": _width, "growth": _growth}
    makers |= {"latency": _latency, "start": _start, "hardware": _hardware}
    groups = {group: of_group(records, group) for group in makers}
    return {group: makers[group](found) for group, found in groups.items() if found}


def headline(records):
    chosen = [r for r in on_most_threads(of_group(records, "targets")) if r["headline"]]
    rows = [(r["title"], _rate(r, r["seconds"]), _peer(r), _ratio(r)) for r in chosen]
    return markdown(["operation", "lvqsvm", "fastest peer", "ratio"], rows)


def is_met(record):
    fits = record["most_mb"] is None or record["memory"] <= record["most_mb"] * 1e6
    return record["ratio"] >= record["target"] and fits


def _targets(records):
    header = ["operation", "threads", "lvqsvm", "fastest peer", "ratio", "target", "answers"]
    rows = [
        (
            *(r["title"], r["threads"], _rate(r, r["seconds"]), _peer(r), _ratio(r), _verdict(r)),
            *(_answers(r), f"{r['memory'] / 1e6:,.1f} MB", _others(r)),
        )
        for r in records
    ]
    return markdown([*header, "peak memory", "other peers"], rows)


def _width(records):
    rows = [
        (r["name"], r["threads"], _duration(r["seconds"]), _peer(r), _ratio(r), _answers(r))
        for r in sorted(records, key=lambda record: record["ratio"] or float("inf"))
    ]
    header = ["case, worst first", "threads", "one call", "fastest peer", "ratio", "answers"]
    return markdown(header, rows)


def _growth(records):
    names = list(dict.fromkeys(peer["name"] for record in records for peer in record["peers"]))
    rows = []
    for r in records:
        times = {peer["name"]: _duration(peer["seconds"]) for peer in r["peers"]}
        cells = [times.get(name, "") for name in names]
        rows.append((f"{r['count']:,}", r["threads"], _duration(r["seconds"]), *cells))
    return markdown(["rows", "threads", "lvqsvm qp", *names], rows)


def _latency(records):
    rows = [(r["method"], r["entry"], _duration(r["median"]), _duration(r["p99"])) for r in records]
    return markdown(["method", "entry point", "median", "99th percentile"], rows)


def _start(records):
    rows = [(r["name"], _duration(r["seconds"])) for r in records]
    return markdown(["whole process", "time"], rows)


def _hardware(records):
    rows = [
        (
            r["name"],
            r["unit"],
            *(f"{r[key] / 1e9:.1f}" for key in ("reached", "limit")),
            f"{100 * r['reached'] / r['limit']:.0f} %",
        )
        for r in records
    ]
    return markdown(["kernel", "counted in", "G a second", "limit", "share"], rows)


def _fastest(record):
    rivals = [peer for peer in record["peers"] if peer["counts"]]
    return min(rivals, key=lambda peer: peer["seconds"], default=None)


def _peer(record):
    peer = _fastest(record)
    if peer is None:
        return "none installed"
    return f"{peer['name']} {peer['version']}: {_rate(record, peer['seconds'])}"


def _others(record):
    others = [peer for peer in record["peers"] if peer is not _fastest(record)]
    return "; ".join(f"{peer['name']} {_rate(record, peer['seconds'])}" for peer in others)


def _answers(record):
    wrong = [peer for peer in record["peers"] if peer["counts"] and not peer["agrees"]]
    if wrong:
        return f"**{wrong[0]['name']} differs**: {wrong[0]['agreement']}"
    return _fastest(record)["agreement"] if record["ratio"] else ""


def _ratio(record):
    return f"{_three_digits(record['ratio'])}x" if record["ratio"] else ""


def _verdict(record):
    target = f"{record['target']:g}x" + (f", {record['most_mb']} MB" if record["most_mb"] else "")
    if not record["ratio"]:
        return target
    return f"{target}: {'met' if is_met(record) else '**missed**'}"


def _rate(record, seconds):
    rate = record["count"] / seconds
    scales = [(1e9, "G "), (1e6, "M "), (1e3, "k ")]
    scale, prefix = next((pair for pair in scales if rate >= pair[0]), (1, ""))
    return f"{_three_digits(rate / scale)} {prefix}{record['unit']}/s"


def _duration(seconds):
    scales = [(1, "s"), (1e-3, "ms"), (1e-6, "µs")]
    scale, unit = next((pair for pair in scales if seconds >= pair[0]), (1e-9, "ns"))
    return f"{_three_digits(seconds / scale)} {unit}"


def _three_digits(number):
    return f"{number:,.0f}" if number >= 100 else f"{number:#.3g}".rstrip(".")


def markdown(header, rows):
    lines = [header, *([str(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join("| " + " | ".join(map(str.ljust, line, widths)) + " |" for line in lines)
