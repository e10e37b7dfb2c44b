"""Opening and replacing files, with errors that name the file."""

import errno
import os
import stat
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from ..base import MXNetError
from .wording import explained

PathLike = str | os.PathLike[str]
Writer = Callable[[BinaryIO], object]

PARAMS_MAGIC = (0x112).to_bytes(8, "little")
_NOTE_START = b"A save of this model was interrupted"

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
    with explained(f"cannot {action} {os.fspath(path)}: "):
        try:
            yield
        except OSError as error:
            raise MXNetError(error.strerror or error) from error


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
            if file.peek().startswith(_NOTE_START):
                raise MXNetError(file.read(8192).decode(errors="replace").strip())
            yield file, size


class _Draft:
    """A file's next content, which stays under another name until it is complete and on the disk."""

    def __init__(self, path: PathLike) -> None:
        self._path = path
        self.target = Path(os.path.realpath(path))  # a link stays a link
        self.file = self.target.parent / f".opsmith-{os.urandom(8).hex()}.tmp"

    def write(self, writer: Writer) -> None:
        with _blaming("write", self._path):
            _require_regular(self.target)
            if self.target.exists() and not os.access(self.target, os.W_OK):  # renaming would not ask
                raise MXNetError("it is read-only")
            with self.file.open("xb") as file:
                if self.target.exists():
                    self.file.chmod(stat.S_IMODE(self.target.stat().st_mode))
                writer(file)
                file.flush()
                os.fsync(file.fileno())

    def flush_folder(self) -> None:
        """Without this, a power cut may undo a change of names and yet keep a later one."""
        with _blaming("write", self._path), ExitStack() as stack:
            try:
                folder = os.open(self.target.parent, os.O_RDONLY)
                stack.callback(os.close, folder)
                os.fsync(folder)
            except OSError as error:
                if error.errno not in (errno.EACCES, errno.EINVAL, errno.ENOTSUP):  # not every folder can
                    raise

    def commit(self) -> None:
        with _blaming("write", self._path):
            self.file.replace(self.target)
        self.flush_folder()


def _discard(*drafts: _Draft) -> None:
    for draft in drafts:
        with suppress(OSError):  # it was never made, or has been renamed
            draft.file.unlink()


def save(writers: Mapping[PathLike, Writer]) -> None:
    """Replace files of which each is right on its own. None is replaced until all have been written."""
    drafts = {_Draft(path): writer for path, writer in writers.items()}
    try:
        for draft, writer in drafts.items():
            draft.write(writer)
        for draft in drafts:
            draft.commit()
    finally:
        _discard(*drafts)


def save_pair(symbol_path: PathLike, symbol: Writer, params_path: PathLike, params: Writer) -> None:
    """Replace both files of a model, so that nobody can load the new half with the old half.

    Two renames are not one step. Between them, a note on how to finish stands in for the symbol.
    It is not JSON, so every reader refuses it, MXNet too.
    """
    drafts = [_Draft(path) for path in (params_path, symbol_path, symbol_path, symbol_path)]
    new_params, new_symbol, old_symbol, note = drafts
    draft_name, params_name = (
        os.path.relpath(path, note.target.parent) for path in (new_params.file, new_params.target)
    )
    advice = (
        f"To finish it, go to this file's folder, rename {draft_name} to {params_name} unless that "
        f"has been done, and then rename {new_symbol.file.name} to {note.target.name}."
    )
    try:
        new_params.write(params)
        new_symbol.write(symbol)
        if note.target.exists():
            old_symbol.write(lambda file: file.write(note.target.read_bytes()))
            advice += f" The previous symbol is in {old_symbol.file.name}."
        note.write(lambda file: file.write(_NOTE_START + os.fsencode(f". {advice}\n")))
        new_params.flush_folder()
        note.flush_folder()
    except BaseException:
        _discard(*drafts)
        raise
    try:
        note.commit()
        new_params.commit()
        new_symbol.commit()
    finally:
        # After Ctrl-C or an error, swap the note for the symbol that suits the parameters.
        # If that fails too, the drafts stay, since the note refers to them.
        if new_symbol.file.exists() and not note.file.exists():
            if not new_params.file.exists():
                new_params.flush_folder()
                new_symbol.commit()
            elif old_symbol.file.exists():
                old_symbol.commit()
            else:
                note.target.unlink()
        _discard(*drafts)
