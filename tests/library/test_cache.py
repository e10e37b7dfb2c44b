"""The cache keeps to its limit, and is safe among processes, threads and forks."""

import os
import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import opsmith as mx
from opsmith.library import build

# Builds the sources that it is given, and prints each library's path and value. Then it waits for its input.
BUILDER = """
import ctypes, sys, opsmith as mx
for source in sys.argv[1:]:
    library = mx.library.build(source)
    print(library, ctypes.CDLL(library).value(), flush=True)
sys.stdin.read()
"""


def python(program, *arguments):
    command = [sys.executable, "-c", program, *map(str, arguments)]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def build_elsewhere(*sources):
    builder = python(BUILDER, *sources)
    lines = builder.communicate()[0].splitlines()
    assert builder.returncode == 0
    return [Path(line.split()[0]) for line in lines]


@pytest.fixture
def heavy(project):
    """Writes a source whose library takes a megabyte."""
    return lambda number: project.source(f"char ballast[1000000] = {{{number}, 1}};", number, f"s{number}.cc")


def test_what_was_used_longest_ago_goes_first(project, heavy, monkeypatch):
    monkeypatch.setenv("OPSMITH_CACHE_LIMIT_MB", "4")
    first, second, third, _ = build_elsewhere(heavy(1), heavy(2), heavy(3), heavy(1))
    (fourth,) = build_elsewhere(heavy(4))
    assert [path.exists() for path in (first, second, third, fourth)] == [True, False, True, True]
    assert sum(file.stat().st_size for file in project.cache.rglob("*")) <= 4_000_000
    assert build_elsewhere(heavy(2)) == [second]
    assert second.exists()


def test_nothing_in_use_goes_and_everything_else_does(project, heavy, write_operator, monkeypatch):
    monkeypatch.delenv("OPSMITH_CACHE_DIR")
    library = shutil.copy(build(write_operator(6, "held")), project.folder)
    monkeypatch.setenv("OPSMITH_CACHE_DIR", str(project.cache))
    monkeypatch.setenv("OPSMITH_CACHE_LIMIT_MB", "0")
    project.write("../cache/libraries/mine/notes.txt", "not Opsmith's")
    # It forks and leaves its child, which has all that it had.
    program = """if True:
        import os, pickle, sys, opsmith as mx
        from opsmith import _magic
        from opsmith.library import _pickling
        built = mx.library.build(sys.argv[1])
        _magic._save("int cell;", "cell.cc")
        mx.library.load(sys.argv[2], verbose=False)
        received = _pickling._receive_library("other.so", "elsewhere", open(sys.argv[2], "rb").read() + b" ")
        if os.fork():
            os._exit(0)
        print("ready", flush=True)
        sys.stdin.read()
        print(built.exists(), len(pickle.dumps([mx.nd.held, received])) > 0, flush=True)
    """

    def entries():
        kinds = ("libraries", "cells", "loaded", "received")
        return [len(list(project.cache.glob(f"{kind}/*"))) for kind in kinds]

    user = python(program, heavy(1), library)
    assert user.stdout.readline() == "ready\n"
    user.wait()
    build_elsewhere(heavy(2))
    assert entries() == [3, 1, 2, 1]
    assert user.communicate()[0] == "True True\n"
    build_elsewhere(heavy(3))
    assert entries() == [2, 0, 0, 0]
    assert (project.cache / "libraries/mine/notes.txt").exists()
    assert Path(library).exists()


def test_a_precompiled_header_goes_and_comes_back(project, small_header, monkeypatch):
    monkeypatch.setenv("OPSMITH_CACHE_LIMIT_MB", "0")
    for number, flag in enumerate(["-O1", "-O1"]):
        project.source(small_header, f"in_support() + {number}")
        assert project.value(flag) == 8 + number
        assert not list(project.cache.glob("support/*"))


def test_many_processes_in_a_cache_that_is_too_small(project, heavy, monkeypatch):
    monkeypatch.setenv("OPSMITH_CACHE_LIMIT_MB", "1")
    sources = [heavy(number) for number in range(6)]
    orders = [[(start + step) % 6 for step in range(6)] for start in (0, 0, 3)]
    builders = [python(BUILDER, *(sources[number] for number in order)) for order in orders]
    for builder, order in zip(builders, orders, strict=True):
        assert [int(line.split()[1]) for line in builder.communicate()[0].splitlines()] == order


def test_threads_compile_a_source_once(project, compilers_run):
    project.source("", "5")
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda _: project.value(), range(4))) == [5] * 4
    assert sum("-c" in words for words in compilers_run) == 1


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_fork_during_another_threads_build(project, monkeypatch):
    """The child builds the same source, and lives on while the parent builds it again."""
    project.source('#include "k.h"')
    project.write("k.h", "#define K 1")
    os.mkfifo("gate")
    waiting = 'case "$*" in *" -c "*) if test -p gate; then cat gate; rm gate; fi;; esac'
    monkeypatch.setenv("CXX", str(project.script("cc", f'{waiting}\nexec c++ "$@"')))
    thread = threading.Thread(target=project.value)
    thread.start()
    reading, writing = os.pipe()
    with Path("gate").open("w") as gate:  # opens when the thread is compiling
        child = os.fork()
        if child == 0:
            try:
                signal.signal(signal.SIGALRM, signal.SIG_DFL)
                signal.alarm(120)
                gate.close()
                os.write(writing, bytes([project.value()]))
                signal.pause()
            finally:
                os._exit(0)
    os.close(writing)
    try:
        thread.join()
        assert os.read(reading, 1) == bytes([1])
        project.write("k.h", "#define K 2")
        assert project.value() == 2
        assert os.waitpid(child, os.WNOHANG) == (0, 0)
    finally:
        os.kill(child, signal.SIGKILL)
        os.close(reading)
    os.waitpid(child, 0)


def test_a_deleted_cache_is_made_again(project):
    project.source("", "5")
    assert project.value() == 5
    shutil.rmtree(project.cache)
    assert build("source.cc").exists()


def test_a_limit_that_is_no_number(project, monkeypatch):
    monkeypatch.setenv("OPSMITH_CACHE_LIMIT_MB", "2G")
    with pytest.raises(mx.MXNetError, match="OPSMITH_CACHE_LIMIT_MB must be a whole number of megabytes"):
        build(project.source("", "5"))
