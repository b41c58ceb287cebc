"""The checks that the benchmarks rest on can fail, and a run reaches the docs."""

import numpy as np

from benchmarks.__main__ import publish
from benchmarks.race import as_accurate, close, same_labels
from benchmarks.tables import dropped_from


def _record(ratio, group="targets", **facts):
    peer = {"name": "peer", "version": "1", "counts": True, "agrees": True, "agreement": "same"}
    case = {"name": "case", "title": "A case", "target": 4, "headline": True, "most_mb": None}
    run = {"threads": 1, "count": 1000, "unit": "rows", "seconds": 1, "memory": 0, "ratio": ratio}
    return {"group": group, "peers": [{**peer, "seconds": ratio}], **case, **run, **facts}


def test_answers_that_differ_do_not_agree():
    truth = np.arange(1000) % 2
    worse = np.where(np.arange(1000) < 30, 1 - truth, truth)
    assert not same_labels(worse, truth).holds
    assert not as_accurate(worse, truth, truth).holds
    assert not close([np.nan], [0.0], 1).holds


def test_only_a_real_drop_in_the_same_case_counts():
    saved = [_record(5.0)]
    assert dropped_from(_record(3.9), saved) == 5.0
    assert dropped_from(_record(4.1), saved) is None
    assert dropped_from(_record(3.9, threads=2), saved) is None


def test_publishing_shows_losses_and_keeps_the_prose(tmp_path):
    (tmp_path / "docs").mkdir()
    readme, page = tmp_path / "README.md", tmp_path / "docs/performance.md"
    readme.write_text("Before\n<!-- headline -->old<!-- /headline -->\nAfter")
    page.write_text("".join(f"<!-- {n} -->old<!-- /{n} -->" for n in ("targets", "width", "start")))
    records = [_record(0.5), _record(0.5, "width"), _record(2.0, "growth")]
    publish(
        [{"machine": "", "records": [_record(9.0)]}, {"machine": "", "records": records}], tmp_path
    )
    assert readme.read_text().startswith("Before\n<!-- headline -->\n| operation")
    assert readme.read_text().endswith("0.500x |\n<!-- /headline -->\nAfter")
    assert "4x: **missed**" in page.read_text()
    assert "slower in 1 of 1" in page.read_text()
    assert page.read_text().count("old") == 1
    assert len(list(tmp_path.glob("docs/*.svg"))) == 2
