"""The process in which one contender lives. It answers each line of input with one measurement."""

import importlib
import json
import os
import sys
import timeit
from pathlib import Path


def peak_bytes() -> int:
    line = next(
        line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith("VmHWM")
    )
    return int(line.split()[1]) * 1024


def main() -> None:
    name, arguments, calls = json.loads(sys.argv[1])
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # whatever a peer prints must not be taken for an answer
    module, function = name.split(".")
    work = getattr(importlib.import_module(f"benchmarks.work.{module}"), function)(*arguments)
    for _ in sys.stdin:
        print(json.dumps([timeit.timeit(work, number=calls) / calls, peak_bytes()]), file=answers)


if __name__ == "__main__":
    main()
