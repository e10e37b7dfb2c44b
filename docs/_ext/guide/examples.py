"""Runs ``>>>`` examples. The build starts this module as a program in a page's sandbox."""

import doctest
import json
import os
import sys
import warnings
from pathlib import Path
from shutil import copytree


def check(setup: str, blocks: list[str]) -> list[str]:
    """Run the blocks of one docstring in one namespace. Returns a complaint, or "", for each."""
    namespace: dict[str, object] = {"__name__": "__main__"}
    exec(setup, namespace)
    return [check_block(block, namespace) for block in blocks]


def check_block(block: str, namespace: dict[str, object]) -> str:
    examples = []
    for part in doctest.DocTestParser().parse(block):
        if isinstance(part, doctest.Example):
            examples.append(part)
        elif part.strip():
            return f"{part.strip()!r} is neither an example nor its output"
    if any(example.options.get(doctest.SKIP) for example in examples):
        return "an example may not be skipped"
    test = doctest.DocTest(examples, {}, "the example", None, 0, None)
    test.globs = namespace
    report: list[str] = []
    runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    with warnings.catch_warnings(action="error"):
        runner.run(test, out=report.append, clear_globs=False)
    return "".join(report).replace(runner.DIVIDER, "").strip()


def main() -> None:
    request = json.load(sys.stdin)
    sources = Path.cwd()
    names = {path.name for path in sources.iterdir()}
    complaints = []
    for index, blocks in enumerate(request["docstrings"]):
        # Each docstring gets a folder of its own, so that none relies on another's files.
        folder = sources / f"docstring-{index}"
        os.chdir(copytree(sources, folder, ignore=lambda _, found: set(found) - names))
        complaints += check(request["setup"], blocks)
    Path(request["answer"]).write_text(json.dumps(complaints), encoding="utf-8")


if __name__ == "__main__":
    main()
