"""Reads the log that src/core/guarded_memory.cc keeps, and puts stray accesses and crashes into words."""

import os
import re
import signal
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from .._base import _core, platform
from .._base.wording import counted
from .mistakes import Mistake, Symptom, array_title

# System libraries, and the places of headers that are not the operator's own.
_NOT_THE_AUTHORS = re.compile(
    r"(lib(c|m|stdc\+\+|c\+\+|gcc_s|pthread|[a-z]*san)[.-]|(lib)?python|ld-|linux-)"
)
_LIBRARY_HEADERS = ("/usr/", str(Path(__file__).resolve().parent.parent / "include"))
_SIGNAL_NAMES = {int(number): number.name for number in signal.Signals}  # real-time signals have none
_SIGNALS: dict[int, tuple[Mistake, str]] = {
    signal.SIGSEGV: (Mistake.CRASH, "a segmentation fault"),
    signal.SIGBUS: (Mistake.CRASH, "a bus error"),
    signal.SIGILL: (Mistake.CRASH, "an illegal instruction"),
    signal.SIGFPE: (Mistake.DIVISION, "an arithmetic fault"),
    signal.SIGABRT: (Mistake.ABORT, "an abort"),
}
_SANITIZER_SUMMARY = re.compile(r"^SUMMARY: \w+Sanitizer|: runtime error: ")
NULL_PAGE = 4096  # a lower address is a null pointer with a small offset


@dataclass
class Event:
    kind: str  # read, write or crash
    fields: list[str]
    frames: list[tuple[str, str]] = field(default_factory=list)  # an offset and a file, innermost first


def parse(log: str) -> list[Event]:
    events: list[Event] = []
    for line in log.splitlines():
        kind, *fields = line.split("\t", 2 if line.startswith("frame") else -1)
        if kind != "frame":
            events.append(Event(kind, fields))
        elif events:  # of a very long log, only the end is read
            events[-1].frames.append((fields[0], fields[1]))
    return events


@lru_cache(maxsize=256)
def _source_of(offset: str, file: str) -> str:
    """The function and, if the library was built with -g, the line."""
    fallback = f"{Path(file).name}+0x{offset}"
    if not (program := platform.find_program("addr2line")):
        return fallback
    command = [program, "--functions", "--demangle", "--inlines", f"--exe={file}", f"0x{offset}"]
    _, output, _ = platform.run_program(command)
    lines = os.fsencode(output).decode(errors="replace").splitlines()
    for function, place in zip(lines[::2], lines[1::2], strict=True):
        source = re.match(r"(.+):([1-9]\d*)", place)
        if source and not source[1].startswith(_LIBRARY_HEADERS):
            return f"{Path(source[1]).name}, line {source[2]}"
        if not source and re.fullmatch(r"[\w:]+", name := function.partition("(")[0]):
            return f"{name}() in {Path(file).name}"
    return Path(file).name if lines else fallback


def locate(event: Event) -> str:
    """The innermost place in the operator's own library: what went wrong in memcpy is the caller's doing."""
    for offset, file in event.frames:
        if file == _core.__file__:
            break
        if not _NOT_THE_AUTHORS.match(Path(file).name):
            return _source_of(offset, file)
    return ""


def stray_accesses(events: list[Event], input_names: list[str]) -> list[Symptom]:
    accesses = [event for event in events if event.kind != "crash"]
    # A write is logged as a read first, since the handler cannot tell until the kernel tries again.
    writes = {tuple(event.fields) for event in accesses if event.kind == "write"}
    return [
        _describe_access(event, input_names)
        for event in accesses
        if event.kind == "write" or tuple(event.fields) not in writes
    ]


def _describe_access(event: Event, input_names: list[str]) -> Symptom:
    step, label = event.fields[:2]
    offset, size, item_size, is_scalar = map(int, event.fields[2:])
    label = label.replace("result", "output" if step == "forward" else "input_grad")  # a sparse one
    title = array_title(label, input_names)
    if is_scalar and step == "forward" and label.startswith("output ") and offset >= size:
        what = (
            f"Forward wrote several elements to {title}, whose shape is (): inference left that shape unset."
        )
        return Symptom(Mistake.UNSET, "shape inference", label, what)

    unit = "byte" if label == "workspace" else "element"
    what = (
        f"{step.capitalize()} {'wrote' if event.kind == 'write' else 'read'} "
        f"{'before the start' if offset < 0 else 'past the end'} of {title}: it has "
        f"{counted(size // item_size, unit)}, and {unit} {offset // item_size:,} was touched."
    )
    overrun = Mistake.WORKSPACE_OVERRUN if label == "workspace" else Mistake.OVERRUN
    return Symptom(
        Mistake.UNDERRUN if offset < 0 else overrun, step, label, what, locate(event), event.kind == "write"
    )


def death(step: str, status: int, events: list[Event], output: str) -> Symptom:
    """`status` is the process's, which is minus the signal if one ended it."""
    crash = next((event for event in events if event.kind == "crash"), None)
    if status >= 0:
        mistake, what = Mistake.ABORT, f"{step.capitalize()} ended the process, with exit status {status}."
    else:
        mistake, name = _SIGNALS.get(-status, (Mistake.CRASH, "a signal"))
        is_null = crash is not None and 0 <= int(crash.fields[0]) < NULL_PAGE
        place = " at a null pointer" if is_null else ""
        what = f"{step.capitalize()} crashed with {name} ({_SIGNAL_NAMES.get(-status, -status)}){place}."
    lines = [line[:200] for line in output.splitlines() if line.strip()]
    summaries = [line for line in lines if _SANITIZER_SUMMARY.search(line)][-1:]
    if summaries:
        mistake = Mistake.SANITIZER
    if lines:
        what += " It printed:\n" + "\n".join(summaries or lines[-3:])
    return Symptom(mistake, step, "", what, locate(crash) if crash else "")
