"""A stand-in for nvcc, with which the real .cu files run on the stand-in driver.

It preprocesses the source, rewrites each launch as a function call, and compiles the result for the CPU.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

INCLUDE_DIR = Path(__file__).parent / "include"
LAUNCH = re.compile(r"([\w:]+(?:<[^<>]*>)?)\s*<<<(.*?)>>>\s*\(", re.DOTALL)


def main(words):
    if "--help" in words:
        return
    if "--dryrun" in words:
        print(f'#$ INCLUDES="-I{INCLUDE_DIR}"', file=sys.stderr)
        print(f'#$ LIBRARIES= "-L{os.environ["STAND_IN_FOLDER"]}" -l:libcuda.so.1', file=sys.stderr)
        return
    _, compiler, *flags, _, source, _, target = words  # -ccbin c++ ... -c source -o target
    flags = [re.sub(r'^-Xcompiler=|\\"|\\', "", flag) for flag in flags]
    cuda = [
        "-D__NVCC__",
        "-D__CUDACC__",
        "-I",
        INCLUDE_DIR,
        "-include",
        "cuda_runtime.h",
    ]
    text = subprocess.check_output([compiler, *flags, *cuda, "-E", "-x", "c++", source], text=True)
    text = LAUNCH.sub(r"launch_on_stand_in(\2, [](auto... given) { \1(given...); }, ", text)
    command = [compiler, "-std=c++17", "-fPIC", "-c", "-x", "c++-cpp-output", "-", "-o", target]
    subprocess.run(command, input=text, text=True, check=True)


if __name__ == "__main__":
    main(sys.argv[1:])
