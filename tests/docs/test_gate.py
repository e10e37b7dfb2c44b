"""Each way of breaking the rules fails the build, at its own file and line."""

import re
from dataclasses import dataclass

import pytest


@dataclass
class Fault:
    text: str
    complaint: str
    front: str = "orphan: true"
    line: int = 7  # where `text` starts


def cell(code, *options, language=""):
    return "\n".join([f"```{{code-cell}} {language}", *options, code, "```"])


def include(name, *options):
    return "\n".join([f"```{{literalinclude}} {name}", *options, "```"])


RAISES = ":tags: [raises-exception]"
UNTESTED = "untested code block"
DECLARED = "sources: [lib/seven.cc]"
DRAWING = "from IPython.display import SVG\nSVG('<svg xmlns=\"http://www.w3.org/2000/svg\"/>')"

FAULTS = {
    "fence": Fault("```python\nprint(1)\n```", UNTESTED),
    "bare_fence": Fault("```\n42\n```", UNTESTED),
    "indented": Fault("    print(1)", UNTESTED),
    "directive": Fault("```{code-block} cpp\nint x;\n```", UNTESTED),
    "nested": Fault(":::{note}\n```cpp\nint x;\n```\n:::", UNTESTED, line=8),
    "raw_pre": Fault("<PRE>int x;</PRE>", UNTESTED),
    "literal_include": Fault("```{include} /lib/seven.cc\n:literal:\n```", UNTESTED),
    "shell_not_in_ci": Fault("```console\n$ python -m nox -s docs && make\n```", ".ci/run does not run"),
    "only_declared": Fault(include("/lib/seven.cc"), "no cell of this page compiled", DECLARED),
    "edited_then_compiled": Fault(
        include("/lib/seven.cc")
        + "\n\n"
        + cell("!sed -i s/7/8/ seven.cc\nimport toy\ntoy.build('seven.cc')"),
        "no cell of this page compiled",
        DECLARED,
    ),
    "only_saved": Fault(cell("%%writefile a.cc\nint x = ;"), "no cell of this page compiled"),
    "prepended": Fault(include("/lib/seven.cc", ":prepend: int y;"), "in no tested file"),
    "broken_runtime_source": Fault(include("/src/core/broken.h"), "does not compile"),
    "failing_cell": Fault(cell("1 / 0"), "ZeroDivisionError"),
    "crash": Fault(cell("import os\nos._exit(1)"), "crashed the kernel"),
    "warning": Fault(cell("import warnings\nwarnings.warn('careful')"), "wrote to stderr"),
    "skipped": Fault(cell("1", ":tags: [skip-execution]"), "no cell can be skipped"),
    "nested_cell": Fault(":::{note}\n" + cell("1") + "\n:::", "unexpected `code-cell`", line=8),
    "shell_escape": Fault(cell("!exit 3\nprint('on')"), "exit status 3"),
    "bash_magic": Fault(cell("%%bash\nfalse\ntrue"), "exit status 1"),
    "shell_cell": Fault(cell("$ false\n$ true", language="console"), "exit status 1"),
    "pasted_output": Fault(cell("$ echo 1\n1", language="console"), "does not start with '$ '"),
    "raises_nothing": Fault(cell("1", RAISES), "raised nothing"),
    "raises_by_accident": Fault(cell("misspelt", RAISES), "raised NameError"),
    "raises_another": Fault(cell("1 / 0", RAISES, ":expect: KeyError"), "expected 'KeyError'"),
    "warns_nothing": Fault(cell("1", ":tags: [shows-warning]"), "wrote nothing to stderr"),
    "undeclared_source": Fault(cell("open('seven.cc')"), "FileNotFoundError"),
    "undeclared_package": Fault(cell("import yaml"), "add pyyaml"),
    "missing_source": Fault("", "lib/gone.cc is not a file", "sources: [lib/gone.cc]", line=1),
    "misspelt_key": Fault("", "unknown front matter key 'timing'", "timing: true", line=1),
    "unknown_extra": Fault("", "no extra named 'gpu'", "extras: [gpu]", line=1),
    "wrong_example": Fault("```pycon\n>>> 1 + 1\n3\n```", "wrong example"),
    "skipped_example": Fault("```pycon\n>>> 1  # doctest: +SKIP\n2\n```", "may not be skipped"),
    "warning_example": Fault("```pycon\n>>> import warnings; warnings.warn('careful')\n```", "UserWarning"),
    "no_alt": Fault(cell(DRAWING), "alternative text"),
    "remote_script": Fault('<script src="https://example.invalid/a.js"></script>', "another host"),
    "formula": Fault("$$\\nosuch{x}$$", "unknown command \\nosuch"),
    "broken_link": Fault("[there](nowhere.md)", "nowhere"),
}

DOCUMENTED = '''
def wrong():
    """Adds.

    >>> 1 + 1
    3
    """

def untested():
    """Does nothing.

    Call it so::

        untested()
    """
'''


@pytest.fixture(scope="module")
def project(new_project):
    project = new_project()
    for name, fault in FAULTS.items():
        project.write({f"docs/{name}.md": f"---\n{fault.front}\n---\n\n# Page\n\n{fault.text}\n"})
    autodoc = "# API\n\n```{eval-rst}\n.. automodule:: toy.documented\n   :members:\n```\n"
    project.write(
        {
            "docs/api.md": autodoc,
            "src/toy/documented.py": DOCUMENTED,
            "src/core/broken.h": "int x = ;\n",
            "lib/seven.cc": "int main() { return 7; }\n",
            ".ci/run": "python -m nox -s docs\n",
        }
    )
    return project


@pytest.fixture(scope="module")
def messages(project):
    result = project.build()
    assert result.returncode == 1, result.stderr
    return re.split(rf"^{re.escape(str(project.root))}/", result.stderr, flags=re.MULTILINE)


@pytest.mark.parametrize("name", FAULTS)
def test_fault_is_reported_once_with_its_place(messages, name):
    [message] = [message for message in messages if message.startswith(f"docs/{name}.md:")]
    assert message.startswith(f"docs/{name}.md:{FAULTS[name].line}: ")
    assert FAULTS[name].complaint in message


@pytest.mark.parametrize(("function", "complaint"), [("wrong", "wrong example"), ("untested", UNTESTED)])
def test_docstrings_pass_through_the_gate(messages, function, complaint):
    place = f"src/toy/documented.py:docstring of toy.documented.{function}:"
    [message] = [message for message in messages if message.startswith(place)]
    assert complaint in message


@pytest.mark.parametrize("name", ["fence", "failing_cell", "wrong_example"])
def test_a_page_does_not_claim_what_failed(project, messages, name):
    assert "tested on this page: 0 of 1" in project.page(f"docs/{name}")
