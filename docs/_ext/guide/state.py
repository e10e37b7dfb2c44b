"""What the parts of the extension share during one build."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from weakref import WeakKeyDictionary

from sphinx.application import Sphinx

from .execution import Run
from .pages import Page
from .runtime import Runtime


@dataclass
class Build:
    runtime: Runtime
    cache: Path
    pages: dict[str, Page] = field(default_factory=dict)
    runs: dict[str, Run] = field(default_factory=dict)
    snippets: dict[str, Counter[str]] = field(default_factory=dict)  # by page, then by kind of proof
    linked_sources: set[str] = field(default_factory=set)  # as paths from the root


builds: WeakKeyDictionary[Sphinx, Build] = WeakKeyDictionary()
