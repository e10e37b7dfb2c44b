"""The header compiles cleanly everywhere, and a library exports what it should."""

import re
import sys

import pytest

import opsmith as mx

from .host import Library, LibraryError
from .toolchain import EXAMPLES, HERE, INCLUDE, PREBUILT, compile_cxx, exported_symbols, run

ENTRY_POINTS = """
    initialize _opVersion _msgSize _msgGet _opRegSize _opRegGet _opCallFree _opCallParseAttrs
    _opCallInferShape _opCallInferType _opCallInferSType _opCallFCompute _opCallMutateInputs
    _opCallCreateOpState _opCallDestroyOpState _opCallFStatefulCompute _partRegSize _partRegGetCount
    _partRegGet _partCallSupportedOps _partCallCreateSelector _partCallSelect _partCallSelectInput
    _partCallSelectOutput _partCallFilter _partCallReset _partCallReviewSubgraph _passRegSize _passRegGet
    _passCallGraphPass
"""
FIRST_OPERATOR = 'REGISTER_OP(first).input("data").forward([](auto) {});'


@pytest.mark.parametrize(
    ("compiler", "standard", "source"),
    [
        ("g++", 11, "plain_ops.cc"),
        ("g++", 20, "short_ops.cc"),
        ("clang++", 11, "plain_ops.cc"),
        ("clang++", 17, "short_ops.cc"),
    ],
)
def test_compiles_without_warnings(compiler, standard, source):
    compile_cxx("-fsyntax-only", HERE / source, compiler=compiler, standard=standard)


def test_clang_builds_a_working_library(tmp_path):
    path = tmp_path / "gemm.so"
    compile_cxx("-shared", EXAMPLES / "gemm_lib.cc", "-o", path, compiler="clang++", standard=20)
    assert Library(path).ops["my_gemm"].infer_shape((2, 3), (3, 4))[-1] == (2, 4)
    with pytest.raises(LibraryError, match="1.9 or later"):
        Library(path, version=10800)


def test_the_header_is_precompiled_by_a_clang_that_always_has_linker_flags(tmp_path, monkeypatch):
    run("clang++", "--version")
    monkeypatch.setenv("CXX", "clang++ -Qunused-arguments -Wl,--as-needed")  # conda-forge's is set up so
    source = tmp_path / "first.cc"
    source.write_text(f'#include "mxnet/lib_api.h"\n{FIRST_OPERATOR}')
    assert list(Library(mx.library.build(source, flags=["-O0"])).ops) == ["first"]


def test_nvcc_builds_a_working_library(tmp_path):
    source = tmp_path / "gpu.cu"
    source.write_text("""
        #include "lib_api.h"
        __global__ void draw(float* y, mxnet::ext::mx_gpu_rand_t* states) { *y = states != nullptr; }
        REGISTER_OP(noise).input("data").forward([](auto call) {
          cudaStream_t stream = call.resource().get_cuda_stream();
          draw<<<1, 1, 0, stream>>>(call.output(0).data(), call.resource().get_gpu_rand_states());
        }, "gpu");
    """)
    flags = ["-std=c++17", "-shared", "-Xcompiler=-fPIC", "-Werror=all-warnings", f"-I{INCLUDE}/mxnet"]
    run("nvcc", *flags, source, "-o", tmp_path / "gpu.so")
    assert Library(tmp_path / "gpu.so").ops["noise"].counts() == (1, 1)


@pytest.mark.parametrize("real_first", [True, False])
def test_coexists_with_dlpack(tmp_path, real_first):
    # The parts of a current dlpack.h that matter here: its guard, its version macro and its renamed field.
    (tmp_path / "dlpack.h").write_text("""
        #ifndef DLPACK_DLPACK_H_
        #define DLPACK_DLPACK_H_
        #define DLPACK_MAJOR_VERSION 1
        #include <stdint.h>
        typedef enum { kDLCPU = 1, kDLExtDev = 12 } DLDeviceType;
        typedef enum { kDLInt, kDLUInt, kDLFloat } DLDataTypeCode;
        typedef struct { DLDeviceType device_type; int32_t device_id; } DLDevice;
        typedef struct { uint8_t code, bits; uint16_t lanes; } DLDataType;
        typedef struct {
          void* data; DLDevice device; int32_t ndim; DLDataType dtype;
          int64_t *shape, *strides; uint64_t byte_offset;
        } DLTensor;
        #endif
    """)
    includes = ['#include "dlpack.h"', '#include "mxnet/lib_api.h"']
    field = "device" if real_first else "ctx"
    use = f"int id(mxnet::ext::MXTensor& tensor) {{ return tensor.dltensor.{field}.device_id; }}"
    source = "\n".join([*(includes if real_first else reversed(includes)), use])
    mode = [] if real_first else [PREBUILT]
    compile_cxx("-fsyntax-only", *mode, f"-I{tmp_path}", "-x", "c++", "-", stdin=source)


def test_exports_every_entry_point(library):
    assert len(ENTRY_POINTS.split()) == 30
    assert {*ENTRY_POINTS.split(), "_opsmithDescribe"} <= exported_symbols(library.path).keys()
    assert library.dll._opVersion() == 11


def test_exports_no_internals(library):
    symbols = exported_symbols(library.path)
    assert [name for name, kind in symbols.items() if kind == "u"] == []  # GNU-unique
    # Functions, statics and vtables of our private namespaces, of the message queue and of the registries.
    private = re.compile(
        r"_Z[A-Z]+(7opsmith(8internal|6common)|5mxnet3ext13opsmith_abi11(11MXerrorMsgs|8Registry.*3get))"
    )
    assert [name for name in symbols if private.match(name)] == []


def test_libraries_share_nothing_even_when_loaded_globally(build_source, libraries):
    path = build_source(FIRST_OPERATOR)
    # In a process of its own, because a global load cannot be undone.
    script = """if True:
        import ctypes, sys
        first = ctypes.CDLL(sys.argv[1], ctypes.RTLD_GLOBAL)
        second = ctypes.CDLL(sys.argv[2])
        print(first.initialize(1), second.initialize(1), first._msgSize(), second._msgSize())
        print(second._opRegSize())
    """
    printed = run(sys.executable, "-c", script, libraries["prebuilt"].path, path)
    assert printed.split() == ["0", "1", "1", "0", "1"]


def test_operators_of_all_source_files_are_registered(library):
    assert {"copy", "scaled_product"} <= library.ops.keys()


def test_the_authors_initialize_decides(library):
    assert library.dll.initialize(20000) == 0
    with pytest.raises(LibraryError, match="too old"):
        library.call("initialize", 10800)


def test_a_repeated_call_allocates_nothing(tmp_path, support):
    compile_cxx(PREBUILT, HERE / "count_allocations.cc", support, "-o", tmp_path / "count")
    first, *later = map(int, run(tmp_path / "count").split())
    assert first > 0
    assert later == [0, 0]
