"""`python -m benchmarks.papers [ahp] [bagging] [ranks]` prints the tables of docs/papers.md."""

import sys

from threadpoolctl import threadpool_limits

from benchmarks.papers import ahp, bagging, ranks
from benchmarks.papers.shared import TABULAR

EXPERIMENTS = {"ahp": ahp.main, "bagging": bagging.main, "ranks": ranks.main}


def main(names=()):
    if not TABULAR.exists():
        print(f"Skipped: the tabular data sets are not in {TABULAR}")
        return
    with threadpool_limits(1):
        for name in names or EXPERIMENTS:
            EXPERIMENTS[name]()


if __name__ == "__main__":
    main(sys.argv[1:])
