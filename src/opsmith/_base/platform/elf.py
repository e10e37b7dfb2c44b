"""Just enough of the ELF format to say why a file is no library for this machine, before it is loaded."""

import os
import struct

from ...base import MXNetError

_MACHINES = {3: "i686", 21: "ppc64le", 22: "s390x", 40: "arm", 62: "x86_64", 183: "aarch64", 243: "riscv64"}
_OTHER_FORMATS = {
    b"MZ": "a Windows library",
    b"\xcf\xfa\xed\xfe": "a macOS library",
    b"\xca\xfe\xba\xbe": "a macOS library",
    b"!<arch>": "a static library",
    b"version https://git-lfs": "a Git LFS pointer, which `git lfs pull` replaces with the real file",
}

_HEADER = struct.Struct("<16xHH12xQQ6xHHHH2x")  # kind, machine, then where segments and sections are listed
_SEGMENT = struct.Struct("<8xQ16xQ")  # offset and size in the file
_SECTION = struct.Struct("<4xI16xQQI")  # kind, offset, size, related section
_SYMBOL = struct.Struct("<IB19x")  # name, binding and type
_SHARED_OBJECT, _DYNAMIC_SYMBOLS = 3, 11
_WEAK, _UNIQUE = 2, 10


def check(content: bytes) -> None:
    """The system's loader explains these poorly, and a truncated file kills the process."""
    if not content.startswith(b"\x7fELF"):
        kind = next((text for magic, text in _OTHER_FORMATS.items() if content.startswith(magic)), None)
        if kind is None and b"\0" not in content[:4096]:
            kind = "a text file; if it is C++, compile it with library.build" if content else "empty"
        raise MXNetError(f"it is not a shared library for Linux{f': it is {kind}' if kind else ''}")
    try:
        kind_code, machine, segments_at, _, segment_size, segment_count, _, _ = _HEADER.unpack_from(content)
        if content[4:6] != b"\x02\x01" or _MACHINES.get(machine) != os.uname().machine:
            architecture = _MACHINES.get(machine, "another architecture")
            raise MXNetError(
                f"it was built for {architecture}, and this machine is {os.uname().machine}; rebuild it here"
            )
        if kind_code != _SHARED_OBJECT:
            raise MXNetError("it is an object file or a program, not a shared library; link it with -shared")
        segments = [
            _SEGMENT.unpack_from(content, segments_at + i * segment_size) for i in range(segment_count)
        ]
        complete = all(offset + size <= len(content) for offset, size in segments)
    except (struct.error, OverflowError):
        complete = False
    if not complete:
        raise MXNetError(f"it is cut short, after {len(content)} bytes")


def with_private_statics(content: bytes) -> bytearray:
    """The library, changed so that it does not share its statics with an earlier version of itself.

    GCC marks a static inside an inline function or a template as unique in the whole process, so a rebuilt
    library would go on using the old one's constants. Those of the standard library must stay shared.
    """
    changed = bytearray(content)
    _, _, _, sections_at, _, _, section_size, section_count = _HEADER.unpack_from(content)
    if sections_at + section_size * section_count > len(content):
        return changed  # loading needs no sections, and some tools remove them
    sections = [_SECTION.unpack_from(content, sections_at + i * section_size) for i in range(section_count)]
    for _, offset, size, names_section in (each for each in sections if each[0] == _DYNAMIC_SYMBOLS):
        for index, (name, info) in enumerate(_SYMBOL.iter_unpack(content[offset : offset + size])):
            name_at = sections[names_section][1] + name
            # Mangled names from std:: start with S.
            if info >> 4 == _UNIQUE and content[name_at : name_at + 8].lstrip(b"_ZGVNK")[:1] != b"S":
                changed[offset + index * _SYMBOL.size + 4] = _WEAK << 4 | info & 0xF
    return changed
