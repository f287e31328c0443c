import subprocess
import sys

from benchmarks.figures import Figure, percentile
from tests.support.server import ROOT


def test_a_figure_is_judged_against_its_own_kind_of_target():
    def result(value, **target):
        return Figure("work", "case", value, "ms", peer=("peer", 10), **target).judged()[1]

    assert [result(24, under=25), result(25, under=25)] == ["met", "**missed**"]
    assert [result(200, at_least=200), result(199, at_least=200)] == ["met", "**missed**"]
    assert [result(40, times=4), result(39, times=4)] == ["met", "**missed**"]
    assert result(1) == ""


def test_a_percentile_of_few_samples_is_their_worst():
    assert percentile([3, 9, 1], 0.95) == 9
    assert percentile(range(1, 101), 0.95) == 95


def test_a_quick_run_builds_a_data_set_and_prints_a_table():
    options = [
        "pages",
        "--quick",
        "--set",
        "usual",
        "--database",
        "sqlite",
        "--match",
        "/v1/probes",
    ]
    done = subprocess.run(
        [sys.executable, "-m", "benchmarks", *options], cwd=ROOT, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert "| Slowest page or resource, p95 | usual, SQLite; `/api/v1/probes" in done.stdout
    assert "| `/api/v1/probes/<int:pk>` |" in done.stdout
