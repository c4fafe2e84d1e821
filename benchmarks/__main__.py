"""Prints every published figure: python -m benchmarks [NAME...]. It needs an idle machine."""

import subprocess
import sys

NAMES = (
    *("accuracy", "commands", "library", "big_runs", "worker"),
    *("send", "station", "sensors", "search", "knn", "combiners", "page", "papers"),
)

if unknown := set(sys.argv[1:]) - set(NAMES):
    sys.exit(f"There is no benchmark {', '.join(unknown)}; choose from {', '.join(NAMES)}")
failed = []
for name in sys.argv[1:] or NAMES:
    print(f"\n== {name}", flush=True)
    if subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=False).returncode:
        failed.append(name)
if failed:
    sys.exit(f"Failed: {', '.join(failed)}")
