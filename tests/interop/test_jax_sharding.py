"""JAX fixes its number of devices when it starts, so the checks in sharded.py need a process of their own."""

import os
import subprocess
import sys
from pathlib import Path


def test_on_four_devices():
    command = [sys.executable, "-m", "pytest", "-q", Path(__file__).with_name("sharded.py")]
    environment = {**os.environ, "JAX_NUM_CPU_DEVICES": "4"}
    result = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=600)
    assert result.returncode == 0, result.stdout + result.stderr
