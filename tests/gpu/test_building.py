"""What needs nvcc, but no GPU."""

import ctypes.util
import subprocess
from pathlib import Path

import pytest
from numpy.testing import assert_array_equal

import opsmith as mx
from opsmith._magic import opsmith as run_cell

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
KERNEL = "__global__ void fill(int* x) { *x = VALUE; }\n"


def test_every_cuda_source_is_among_those_built():
    sources = {
        path for folder in ("lib_custom_op", "tutorials", "docs") for path in (ROOT / folder).rglob("*.cu")
    }
    assert sources == {ROOT / "lib_custom_op/relu_lib.cu", ROOT / "tutorials/quadratic_op.cu"}


def test_the_cpu_kernels_of_a_cuda_library_run(libraries):
    assert set(libraries[0].operators) == {"cuda_relu", "cuda_state_relu", "cuda_noisy_relu"}
    x = mx.nd.array([-1, 2])
    x.attach_grad()
    with mx.autograd.record():
        y = mx.nd.contrib.quadratic(mx.nd.cuda_relu(x), a=1, c=1)
    y.backward()
    assert_array_equal(y.asnumpy(), [1, 5])
    assert_array_equal(x.grad.asnumpy(), [0, 4])
    with pytest.raises(mx.MXNetError, match="no kernel for the CPU"):
        mx.nd.cuda_state_relu(x)


def test_our_declarations_match_cudas_headers(nvcc, curand_flags, tmp_path):
    source, program = HERE / "driver_matches_cuda.cc", tmp_path / "compare"
    flags = ["-std=c++17", f"-I{ROOT / 'src/core'}", *curand_flags]
    subprocess.run(["nvcc", *flags, source, "-o", program], check=True)
    subprocess.run([program], check=True)


def test_flags_and_headers_reach_nvcc(nvcc, tmp_path):
    folder = tmp_path / "it's a folder, (really)"
    folder.mkdir()
    (folder / "kernel.cu").write_text(f'#include "value.h"\n{KERNEL}')
    (folder / "value.h").write_text("#define VALUE GIVEN\n")
    flags = ["-DGIVEN=1", "-arch", "sm_90", "-lineinfo", "-O1", "-std=c++20", "-Wall"]
    library = mx.library.build(folder / "kernel.cu", flags=flags)
    assert b"sm_90" in library.read_bytes()
    assert mx.library.build(folder / "kernel.cu", flags=flags) == library
    (folder / "value.h").write_text("#define VALUE missing\n")
    with pytest.raises(mx.MXNetError, match=r'kernel.cu\(2\): error: identifier "missing"'):
        mx.library.build(folder / "kernel.cu", flags=flags)


def test_a_name_that_a_shell_would_read_is_refused(nvcc, tmp_path):
    (tmp_path / "$HOME.cu").write_text(KERNEL)
    with pytest.raises(mx.MXNetError, match=r"would read the \$"):
        mx.library.build(tmp_path / "$HOME.cu")


def test_a_cell_counts_its_own_lines(nvcc):
    with pytest.raises(mx.MXNetError, match=r'cell.cu\(2\): error: identifier "VALUE"'):
        run_cell("--cuda", KERNEL)


def test_without_nvcc(monkeypatch):
    monkeypatch.setenv("NVCC", "no-such-nvcc")
    with pytest.raises(mx.MXNetError, match="needs CUDA's compiler, and 'no-such-nvcc' was not found"):
        mx.library.build(HERE / "probes.cu")


def test_without_a_driver():
    if ctypes.util.find_library("cuda") or mx.context.num_gpus():
        pytest.skip("there is a CUDA driver")
    mx.nd.waitall()
    with pytest.raises(mx.MXNetError, match=r"cannot use gpu\(0\): no CUDA driver was found"):
        mx.nd.ones(2).as_in_context(mx.gpu())
