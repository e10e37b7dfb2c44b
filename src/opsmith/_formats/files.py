"""Opening and replacing files, with errors that name the file."""

import os
import secrets
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from ..base import MXNetError

PathLike = str | os.PathLike[str]
Writer = Callable[[BinaryIO], object]

PARAMS_MAGIC = (0x112).to_bytes(8, "little")

# What people are likely to have in place of a model's file, by its first bytes. This only words errors.
_LOOKALIKES = {
    b"version https://git-lfs": "a Git LFS pointer, which stands in for the real file; run `git lfs pull`",
    PARAMS_MAGIC: "a .params file, which holds arrays; were the model's two files swapped?",
    b"{": "JSON, as a symbol file is; were the model's two files swapped?",
    b"<": "HTML or XML; was a web page saved in place of the download?",
    b"PK\x03\x04": "a zip archive; unpack it or, if it is an .npz file as MXNet 2 saves, use numpy.load",
    b"\x93NUMPY": "an .npy file; use numpy.load",
    b"\x1f\x8b": "compressed with gzip; unpack it first",
    b"\x7fELF": "a program or a library; for a library of operators, use mx.library.load",
}


def lookalike(start: bytes) -> str | None:
    """What a file that starts with these bytes seems to be, in words."""
    start = start.removeprefix(b"\xef\xbb\xbf").lstrip()
    return next((what for magic, what in _LOOKALIKES.items() if start.startswith(magic)), None)


@contextmanager
def _blaming(action: str, path: PathLike) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise MXNetError(f"cannot {action} {os.fspath(path)}: {error.strerror or error}") from error
    except MXNetError as error:
        error.args = (f"cannot {action} {os.fspath(path)}: {error}",)
        raise


def _require_regular(path: Path) -> None:
    if path.exists() and not path.is_file():
        raise MXNetError("it is a folder" if path.is_dir() else "it is not a regular file")


@contextmanager
def reading(path: PathLike) -> Iterator[tuple[BinaryIO, int]]:
    """The open file and its size. Any error raised inside gets the file's name."""
    with _blaming("read", path):
        _require_regular(Path(path))
        with Path(path).open("rb") as file:
            size = os.fstat(file.fileno()).st_size
            if size == 0:
                raise MXNetError("it is empty")
            yield file, size


def save(writers: Mapping[PathLike, Writer]) -> None:
    """Write each file under another name, and rename them only when all are complete.

    So a failure or a crash while writing leaves the old files as they were.
    """
    drafts: list[tuple[PathLike, Path, Path]] = []
    try:
        for path, write in writers.items():
            with _blaming("write", path):
                target = Path(os.path.realpath(path))  # a link stays a link
                _require_regular(target)
                if target.exists() and not os.access(target, os.W_OK):  # renaming would not ask
                    raise MXNetError("it is read-only")
                draft = target.with_name(f".opsmith-{secrets.token_hex(8)}.tmp")
                with draft.open("xb") as file:
                    drafts.append((path, draft, target))
                    if target.exists():
                        shutil.copymode(target, draft)
                    write(file)
                    file.flush()
                    os.fsync(file.fileno())
        for path, draft, target in drafts:
            with _blaming("write", path):
                draft.replace(target)
    finally:
        for _, draft, _ in drafts:
            draft.unlink(missing_ok=True)
