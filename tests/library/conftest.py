import ctypes

import pytest

from opsmith.library import _support, build


class Project:
    """The current folder, with a cache of its own. Its source has one function, and so builds at once."""

    def __init__(self, folder):
        self.folder, self.cache = folder / "project", folder / "cache"
        self.folder.mkdir()

    def write(self, name, text):
        file = self.folder / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text + "\n")
        return file

    def source(self, head, value="K", name="source.cc"):
        return self.write(name, f'{head}\nextern "C" int value() {{ return {value}; }}')

    def script(self, name, text):
        file = self.write(name, f"#!/bin/sh\n{text}")
        file.chmod(0o755)
        return file

    def value(self, *flags):
        return ctypes.CDLL(build("source.cc", flags=flags)).value()


@pytest.fixture
def project(tmp_path, monkeypatch):
    project = Project(tmp_path)
    monkeypatch.chdir(project.folder)
    monkeypatch.setenv("OPSMITH_CACHE_DIR", str(project.cache))
    return project


@pytest.fixture
def small_header(project, monkeypatch):
    """Puts a header in place of ours that is quick to precompile, and shows how it was compiled."""
    header = """#pragma once
        #include <stddef.h>
        #ifndef TUNING
        #define TUNING 0
        #endif
        #ifndef FROM_STDDEF
        #define FROM_STDDEF 0
        #endif
        struct Pair { char first; int second; };
        inline int in_header() { return TUNING + FROM_STDDEF; }
        int in_support();
        #ifndef OPSMITH_PREBUILT_SUPPORT
        #include "lib_api/support.cc"
        #endif"""
    support = '#include "../lib_api.h"\nint in_support() { return sizeof(Pair) + FROM_STDDEF; }'
    folder = project.write("ours/mxnet/lib_api.h", header).parents[1]
    project.write("ours/mxnet/lib_api/support.cc", support)
    monkeypatch.setattr(_support, "INCLUDE_DIR", folder)
    monkeypatch.setattr(_support, "INCLUDE_FOLDERS", (str(folder),))
    monkeypatch.setattr(_support, "INCLUDE_FLAGS", (f"-I{folder}",))
    return '#include "mxnet/lib_api.h"'


@pytest.fixture
def write_operator(tmp_path):
    """Writes a library whose operators fill their output with a C++ expression, and returns its source."""

    def write(value, *names, file="fill.cc", prelude=""):
        lines = ['#include "mxnet/lib_api.h"', prelude]
        for name in names:
            kernel = f"[](auto call) {{ for (auto& y : call.output(0)) y = {value}; }}"
            lines.append(f'REGISTER_OP({name}).input("data").forward({kernel});')
        source = tmp_path / file
        source.parent.mkdir(parents=True, exist_ok=True)
        source.write_text("\n".join(lines))
        return source

    return write
