"""Run every benchmark in turn, each in a process of its own.

python -m benchmarks --data FOLDER [--mlserver PATH]
"""

import argparse
import os
import platform
import subprocess
import sys
from pathlib import Path

import psutil
from llvmlite.binding import get_host_cpu_name

UNTIMED = ("meters", "rivers", "sweeps", "small_tables", "refinement", "robustness", "logs")
MODULES = (*UNTIMED, "speed", "accuracy", "scale", "serving", "interfaces", "svr", "reading")


def hardware() -> str:
    return (
        f"{psutil.cpu_count()} cores ({platform.machine()}, {get_host_cpu_name()}), "
        f"{psutil.virtual_memory().total / 2**30:.0f} GiB, {platform.system()}, "
        f"Python {platform.python_version()}; the load at the start is {os.getloadavg()[0]:.1f}."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, required=True, help="the folder of tabular/, natural/ and logs/")
    parser.add_argument("--mlserver", type=Path, help="MLServer's executable; left out, it is not measured")
    options = parser.parse_args()
    if not (options.data / "tabular").is_dir():
        parser.error(f"{options.data} holds no folder tabular/")
    print(f"# Benchmarks\n\n{hardware()}")
    failed = []
    for name in MODULES:
        print(f"\n## {name}", flush=True)
        if subprocess.run([sys.executable, "-m", f"benchmarks.{name}", *sys.argv[1:]]).returncode:
            failed.append(name)
    if failed:
        sys.exit(f"These benchmarks failed: {', '.join(failed)}.")


if __name__ == "__main__":
    main()
