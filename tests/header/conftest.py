import pytest

from .host import Library
from .toolchain import HERE, INCLUDE, PREBUILT, compile_cxx


@pytest.fixture(scope="session")
def build_folder(tmp_path_factory):
    return tmp_path_factory.mktemp("header")


@pytest.fixture(scope="session")
def support(build_folder):
    path = build_folder / "support.o"
    compile_cxx(PREBUILT, "-c", INCLUDE / "mxnet/lib_api/support.cc", "-o", path)
    return path


@pytest.fixture(scope="session")
def libraries(build_folder, support):
    """The same two source files, built in each of the two ways."""
    sources = [HERE / "plain_ops.cc", HERE / "short_ops.cc"]
    ways = {"header-only": [], "prebuilt": [PREBUILT, support]}
    for way, arguments in ways.items():
        compile_cxx("-shared", "-Wl,-z,defs", *sources, *arguments, "-o", build_folder / f"{way}.so")
    return {way: Library(build_folder / f"{way}.so") for way in ways}


@pytest.fixture(params=["header-only", "prebuilt"])
def library(request, libraries):
    return libraries[request.param]


@pytest.fixture
def build_source(tmp_path, support):
    def build(source):
        path = tmp_path / "library.so"
        text = f'#include "mxnet/lib_api.h"\n{source}'
        compile_cxx(PREBUILT, "-shared", support, "-x", "c++", "-", "-o", path, stdin=text)
        return path

    return build
