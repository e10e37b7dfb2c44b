"""The gate and the real builder agree on what was compiled."""

PAGE = """
---
sources: [gemm_lib.cc]
---
# GEMM

```{literalinclude} gemm_lib.cc
```

```{code-cell}
import numpy as np
import opsmith as mx

mx.library.load(mx.library.build("gemm_lib.cc"))
a = np.array([[1, 2], [3, 4]], np.float32)
np.testing.assert_allclose(mx.nd.my_gemm(mx.nd.array(a), mx.nd.array(a)).asnumpy(), a @ a)
```
"""


def test_a_wrong_sign_in_the_gemm_kernel_fails_a_warm_build(new_project, repository):
    project = new_project(toy=False)
    project.write({"gemm_lib.cc": (repository / "lib_custom_op/gemm_lib.cc").read_text(), "index.md": PAGE})
    result = project.build()
    assert result.returncode == 0, result.stderr

    project.edit("gemm_lib.cc", " += ", " -= ")
    result = project.build()
    assert result.returncode == 1
    assert "index.md:9: ERROR: the cell failed: AssertionError" in result.stderr
