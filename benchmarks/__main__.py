"""``python -m benchmarks``: run the suite, then rewrite the tables and charts in the docs."""

import argparse
import json
import re
import sys
from pathlib import Path

import pytest

from benchmarks import charts, tables
from lvqsvm.atomic import replacing

_ROOT = Path(__file__).parent.parent
_WIDTH_ROWS = 25


def rewrite(page, sections):
    """Put each section between its ``<!-- name -->`` and ``<!-- /name -->``, if `page` has them."""
    text = page.read_text("utf-8")
    for name, body in sections.items():
        opening, closing = f"<!-- {name} -->", f"<!-- /{name} -->"
        block = f"{opening}\n{body}\n{closing}"
        text = re.sub(f"{opening}.*?{closing}", lambda _, block=block: block, text, flags=re.DOTALL)
    with replacing(page) as temporary:
        temporary.write_text(text, "utf-8")


def publish(runs, root=_ROOT):
    """Write what `runs` measured and leave the rest. A later run's case replaces an earlier's."""
    identity = ("group", "name", "threads")
    merged = {tuple(r.get(key) for key in identity): r for run in runs for r in run["records"]}
    records = list(merged.values())
    sections = tables.all_tables(records) | {"machine": runs[-1]["machine"]}
    if "targets" in sections:
        sections["headline"] = tables.headline(records)
        charts.ratios(records).savefig(root / "docs/performance.svg", metadata={"Date": None})
    if "growth" in sections:
        charts.growth(records).savefig(root / "docs/svm-fit-time.svg", metadata={"Date": None})
    if "width" in sections:
        ratios = [
            record["ratio"] for record in tables.of_group(records, "width") if record["ratio"]
        ]
        worst = "\n".join(sections["width"].splitlines()[: 2 + _WIDTH_ROWS])
        losses = sum(ratio < 1 for ratio in ratios)
        sections["width"] = f"lvqsvm is slower in {losses} of {len(ratios)} cases.\n\n{worst}"
    for page in (root / "README.md", root / "docs/performance.md"):
        rewrite(page, sections)


def main():
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options go to pytest.")
    parser.add_argument("--load", nargs="+", type=Path, help="publish saved runs; time nothing")
    arguments, for_pytest = parser.parse_known_args()
    paths, status = arguments.load, 0
    if not paths:
        paths = [_ROOT / ".benchmarks/latest.json"]
        paths[0].parent.mkdir(exist_ok=True)
        everything = ["--threads=1,all", "--groups=" + ",".join(tables.GROUPS)]
        status = pytest.main(
            [str(_ROOT / "benchmarks"), *everything, *for_pytest, f"--save={paths[0]}"]
        )
        if status not in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED):
            sys.exit(status)
    runs = [json.loads(path.read_text()) for path in paths]
    if any(run["quick"] for run in runs):
        sys.exit("A quick run says nothing about speed, so the docs are left as they are.")
    publish(runs)
    sys.exit(status)


if __name__ == "__main__":
    main()
