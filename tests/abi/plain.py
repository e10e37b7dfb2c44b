"""Builds plain.c."""

import subprocess
from pathlib import Path

ACCOUNTS = ("host version", "blocks held", "registrations read", "messages read", "lowest rank")


def build_plain(folder, *flags):
    library = folder / "libplain.so"
    source = Path(__file__).with_name("plain.c")
    subprocess.run(["cc", "-shared", "-fPIC", *flags, source, "-o", library], check=True)
    return library
