"""Cells that need CUDA are run where they can be, and the page says which were not."""

import re

import pytest

from guide import devices

PAGE = """
---
sources: [kernel.cu]
---

# Kernels

```{literalinclude} /kernel.cu
```

```{code-cell}
print("plain" + " output")
```

```{code-cell}
:tags: [needs-nvcc]
print("compiled" + " output", open("kernel.cu").name)
```

```{code-cell}
:tags: [needs-gpu]
print("device" + " output")
```
"""


def test_a_build_without_nvcc_says_so(new_project, monkeypatch):
    monkeypatch.setenv("NVCC", "no-such-nvcc")
    project = new_project()
    project.write({"tutorials/page.md": PAGE, "kernel.cu": "__global__ void nothing() {}\n"})
    result = project.build()
    assert result.returncode == 0, result.stderr
    html = project.page("tutorials/page")
    assert re.findall(r"(plain|compiled|device) output", html) == ["plain"]
    assert html.count("Not run: this build had no nvcc.") == 2
    assert "was neither compiled nor run" in html
    assert "Snippets tested on this page: 1 of 4" in html


@pytest.mark.parametrize(
    ("has_gpu", "lacking", "words"), [(False, "GPU", "no GPU to run it on"), (True, None, "it ran on a GPU")]
)
def test_the_report_follows_the_machine(monkeypatch, has_gpu, lacking, words):
    monkeypatch.setattr(devices, "nvcc_version", lambda: "13.0")
    monkeypatch.setattr(devices, "has_gpu", lambda: has_gpu)
    assert devices.lacking(["needs-nvcc"]) is None
    assert devices.lacking(["needs-gpu"]) == lacking
    assert words in devices.report(devices.TAGS)
    assert devices.report(["solution"]) is None
