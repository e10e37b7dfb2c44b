"""A page runs again when its text, its sources or the runtime change, and otherwise not."""

import re
import threading
import time
from types import SimpleNamespace

from guide import schedule
from guide.execution import Run
from guide.pages import Cell, Page

COMPILES = """
---
sources: [lib/answer.cc]
---
# Compiles

```{literalinclude} /lib/answer.cc
```

```{code-cell}
import toy
answer = toy.build("answer.cc")
print(f"got{answer}")
assert answer < 50
```
"""
ADDS = "# Adds\n\nSee [](compiles.md).\n\n```{code-cell}\nprint(f'sum{1 + 1}')\n```\n"


def executed(result, status=0):
    assert result.returncode == status, result.stderr
    return sorted(re.findall(r"\] (?:executed|FAILED) docs/(\w+)", result.stdout))


def test_only_stale_pages_run_and_old_output_is_never_shown(new_project):
    project = new_project()
    project.write(
        {"docs/compiles.md": COMPILES, "docs/adds.md": ADDS, "lib/answer.cc": "int main() { return 7; }"}
    )

    project.write({"docs/unfinished.md": "# Unfinished\n\n```cpp\nint x;\n```\n"})
    assert executed(project.build("-Dguide_only=docs/adds.md")) == ["adds"]
    assert "left out" in project.page("docs/compiles")

    assert executed(project.build(), status=1) == ["compiles"]
    assert executed(project.build(), status=1) == []  # a warm build repeats the complaint
    assert "got7" in project.page("docs/compiles")
    (project.root / "docs/unfinished.md").unlink()

    project.edit("lib/answer.cc", "7", "77")
    assert executed(project.build(), status=1) == ["compiles"]
    assert "got77" in project.page("docs/compiles")
    assert not (project.html / "docs/unfinished.html").exists()

    project.edit("docs/adds.md", "1 + 1", "1 + 2")
    assert executed(project.build(), status=1) == ["adds", "compiles"]  # a failure is never remembered
    assert "sum3" in project.page("docs/adds")

    project.edit("lib/answer.cc", "77", "8")
    project.edit("src/toy/__init__.py", "def build", "# changed\ndef build")
    assert executed(project.build()) == ["adds", "compiles"]
    assert re.findall(r"got\d+", project.page("docs/compiles")) == ["got8"]


def test_pages_run_side_by_side_unless_they_take_timings(monkeypatch, tmp_path):
    meeting = threading.Barrier(2, timeout=30)
    running, company = set(), {}

    def execute(page, runtime):
        running.add(page.path)
        time.sleep(0.1) if page.timings else meeting.wait()
        company[page.path] = set(running)
        running.remove(page.path)
        return Run([[]])

    monkeypatch.setattr(schedule, "execute", execute)
    monkeypatch.setattr(schedule.os, "sched_getaffinity", lambda _: range(4))
    runtime = SimpleNamespace(digest="", versions=lambda page: [], check_imports=lambda page: None)
    pages = {name: Page(name, [Cell("python", "1", 1)], timings=name in "ac") for name in "abcd"}
    schedule.run_pages(pages, runtime, tmp_path)
    assert (company["a"], company["c"]) == ({"a"}, {"c"})
    assert company["b"] | company["d"] == {"b", "d"}
