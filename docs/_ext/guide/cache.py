"""Remembers successful results between builds, each with a digest of all that it depended on."""

import hashlib
import json
from pathlib import Path
from typing import Any


class Slot:
    """Room for one result. It reads as empty once any of its ``inputs`` has changed."""

    def __init__(self, folder: Path, name: str, *inputs: object) -> None:
        self._path = folder / f"{name}.json"
        self._key = hashlib.sha256(repr(inputs).encode()).hexdigest()

    def load(self) -> Any:
        if not self._path.is_file():
            return None
        return json.loads(self._path.read_bytes()).get(self._key)

    def store(self, result: object) -> None:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        draft = self._path.with_suffix(".draft")
        draft.write_text(json.dumps({self._key: result}), encoding="utf-8")
        draft.replace(self._path)
