"""The data sets, and tables in Markdown."""

import numpy as np

from tests.support.environment import SHARED

TABULAR = SHARED / "data" / "tabular"


def load(name):
    """Vectors and class indices."""
    cells = np.loadtxt(TABULAR / f"{name}.csv", str, delimiter=",", skiprows=1)
    column = 0 if name == "letter" else -1
    labels = np.unique(cells[:, column], return_inverse=True)[1]
    return np.delete(cells, column, axis=1).astype(float), labels


def percent(shares, digits=2):
    """The mean and standard deviation over seeds."""
    return f"{100 * np.mean(shares):.{digits}f} ± {100 * np.std(shares, ddof=1):.{digits}f}"


def print_table(title, header, rows):
    print(f"\n{title}\n")
    for row in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(map(str, row)), "|", flush=True)
