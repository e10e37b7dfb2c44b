"""Each vector width of the tuned GEMM, of which a machine would otherwise run only one."""

import re
from pathlib import Path

import numpy as np
import pytest

import opsmith as mx

SOURCE = (Path(__file__).parents[2] / "lib_custom_op/fast_gemm_lib.cc").read_text()


@pytest.mark.parametrize(
    "hidden", [(), ("avx512f",), ("avx512f", "avx2")], ids=["widest", "avx2", "baseline"]
)
def test_awkward_sizes_with_each_kernel_and_several_threads(tmp_path, monkeypatch, hidden):
    prefix = f"narrowed{len(hidden)}_"
    text = re.sub(r"(?m)^REGISTER_STEP\(", f"REGISTER_STEP({prefix}", SOURCE)
    for feature in hidden:
        text, count = re.subn(rf'__builtin_cpu_supports\("{feature}"\)', "false", text)
        assert count == 1
    (tmp_path / "gemm.cc").write_text(text)
    mx.library.load(mx.library.build(tmp_path / "gemm.cc"), verbose=False)

    monkeypatch.setenv("OPSMITH_NUM_THREADS", "3")
    rng = np.random.default_rng(0)
    for m, k, n in [(1, 1, 1), (0, 3, 2), (4, 0, 5), (13, 257, 33), (301, 519, 267), (2, 3000, 3000)]:
        a, b = rng.normal(size=(m, k)), rng.normal(size=(k, n))
        result = getattr(mx.nd, f"{prefix}fast_gemm")(mx.nd.array(a), mx.nd.array(b))
        np.testing.assert_allclose(result.asnumpy(), a @ b, atol=1e-3)
