"""Whatever changes between two builds, the second gives what the compiler would make then."""

import os
import platform
import shutil
import subprocess
from pathlib import Path

import pytest

from opsmith.base import BuildError
from opsmith.library import _inputs

COMPILER = shutil.which(os.environ.get("CXX", "c++"))
SEARCH_FLAGS = ["-I", "-isystem", "-iquote", "-idirafter"]


@pytest.fixture(params=["fresh", "settled"], autouse=True)
def age(request, monkeypatch):
    """Files that were just written are compared by content, and older ones by their times first."""
    if request.param == "settled":
        monkeypatch.setattr(_inputs, "_COARSEST_CLOCK", 0)


@pytest.fixture
def changes(project, compilers_run):
    """Asserts that the value is 1, that it is not compiled twice, and that it is 2 after the change."""

    def check(change, *flags):
        assert project.value(*flags) == 1
        compilers_run.clear()
        assert project.value(*flags) == 1
        assert not any("-c" in words for words in compilers_run)
        change()
        assert project.value(*flags) == 2

    return check


def make_library(project, name, value):
    code = project.write("k.cc", f"int k() {{ return {value}; }}")
    file = project.folder / name
    file.parent.mkdir(exist_ok=True)
    subprocess.run([COMPILER, "-fPIC", "-c", code, "-o", "k.o"], check=True)
    if file.suffix == ".a":
        subprocess.run(["ar", "rcs", file, "k.o"], check=True)
    elif file.suffix == ".so":
        subprocess.run([COMPILER, "-shared", "k.o", "-o", file], check=True)
    else:
        shutil.copy("k.o", file)


@pytest.mark.parametrize(
    "flags",
    [
        *([flag, "one"] for flag in SEARCH_FLAGS),
        ["@flags"],
        ["-Wp,-Ione"],
        ["--sysroot=/", "-isystem", "one"],
    ],
    ids=" ".join,
)
def test_an_edited_header(project, changes, flags):
    project.source('#include "k.h"')
    project.write("flags", "-isystem 'one'")
    project.write("one/k.h", "#define K 1")
    changes(lambda: project.write("one/k.h", "#define K 2"), *flags)


@pytest.mark.parametrize("flag", ["-include", "-imacros"])
@pytest.mark.parametrize("changed", ["one/k.h", "k.h"])
def test_a_header_that_a_flag_names(project, changes, flag, changed):
    project.source("")
    project.write("one/k.h", "#define K 1")
    changes(lambda: project.write(changed, "#define K 2"), "-Ione", flag, "k.h")


@pytest.mark.parametrize("variable", ["CPATH", "CPLUS_INCLUDE_PATH"])
def test_the_include_variables(project, changes, monkeypatch, variable):
    project.source("#include <k.h>")
    project.write("one/k.h", "#define K 1")
    project.write("two/k.h", "#define K 3")
    monkeypatch.setenv(variable, "one")
    changes(lambda: project.write("one/k.h", "#define K 2"))
    monkeypatch.setenv(variable, "two")
    assert project.value() == 3


@pytest.mark.parametrize(
    ("name", "newcomer"),
    [
        ("k.h", "early/k.h"),
        ("k.h", "absent/k.h"),
        ("k.h", "k.h"),
        ("deep/er/k.h", "early/deep/er/k.h"),
        ("../shared/k.h", "early/../shared/k.h"),
    ],
)
def test_a_header_that_hides_another(project, changes, name, newcomer):
    project.source(f'#include "{name}"')
    project.write("early/deep/other.h", "")
    project.write("far/late/other.h", "")
    project.write(f"far/late/{name}", "#define K 1")
    changes(lambda: project.write(newcomer, "#define K 2"), "-Iabsent", "-I./early", "-isystem", "far/late/")


def test_a_header_that_hides_a_standard_one(project, changes):
    project.source("#include <stddef.h>\n#ifndef K\n#define K 1\n#endif")
    changes(lambda: project.write("mine/stddef.h", "#define K 2"), "-Imine")


@pytest.mark.parametrize("asked", ["<sub/k.h>", '"sub/k.h"', "IN_SOURCE", "IN_FLAG"])
def test_a_header_that_is_only_asked_about(project, changes, asked):
    named = "#define IN_SOURCE <sub/k.h>\n" if asked == "IN_SOURCE" else ""
    project.source(f"{named}#if __has_include({asked})\n#define K 2\n#else\n#define K 1\n#endif")
    flags = ["-Ione", *(["-DIN_FLAG=<sub/k.h>"] if asked == "IN_FLAG" else [])]
    changes(lambda: project.write("one/sub/k.h", ""), *flags)
    Path("one/sub/k.h").unlink()
    assert project.value(*flags) == 1


def test_a_link_that_leads_elsewhere(project, changes):
    project.source("#include <k.h>")
    link = project.write("a_long_name/other.h", "").with_name("k.h")
    link.symlink_to(project.write("1", "#define K 1"))
    other = link.with_name("next")
    other.symlink_to(project.write("2", "#define K 2"))
    changes(lambda: other.replace(link), "-isystem", link.parent)


def test_an_edit_that_keeps_the_size_and_the_time(project, changes):
    project.source('#include "k.h"')
    header = project.write("k.h", "#define K 1")
    before = header.stat()
    changes(
        lambda: os.utime(project.write("k.h", "#define K 2"), ns=(before.st_atime_ns, before.st_mtime_ns))
    )


def test_a_response_file(project, changes):
    project.source("")
    project.write("outer", "@inner")
    project.write("inner", "-D K=1")
    changes(lambda: project.write("inner", "-D K=2"), "@outer")
    project.write("inner", "@outer")
    with pytest.raises(BuildError, match="the flags in outer name that file again"):
        project.value("@outer")
    with pytest.raises(BuildError, match="cannot read the flags in absent"):
        project.value("@absent")


@pytest.mark.parametrize(
    ("file", "flags"),
    [
        ("one/libk.a", ["-L", "one", "-lk"]),
        ("one/libk.a", ["-Wl,-Lone,-l:libk.a"]),
        ("one/libk.a", ["-Xlinker", "one/libk.a"]),
        ("one/libk.a", ["-lk"]),
        ("one/k.o", ["one/k.o"]),
    ],
)
def test_a_linked_file(project, changes, monkeypatch, file, flags):
    if flags == ["-lk"]:
        monkeypatch.setenv("LIBRARY_PATH", "one")
    project.source("int k();", "k()")
    make_library(project, file, 1)
    changes(lambda: make_library(project, file, 2), *flags)


@pytest.mark.parametrize("newcomer", ["early/libk.a", "late/libk.so"])
def test_a_library_that_hides_another(project, changes, newcomer):
    project.source("int k();", "k()")
    make_library(project, "late/libk.a", 1)
    flags = ["-Learly", "-Llate", "-lk", f"-Wl,-rpath,{project.folder}/late"]
    changes(lambda: make_library(project, newcomer, 2), *flags)


def test_a_library_that_appears_on_the_library_path(project, changes, monkeypatch):
    project.source("int k();", "k()")
    make_library(project, "late/libk.a", 1)
    monkeypatch.setenv("LIBRARY_PATH", "early:late")
    changes(lambda: make_library(project, "early/libk.a", 2), "-lk")


def test_a_member_of_a_thin_archive(project, changes):
    project.source("int k();", "k()")
    make_library(project, "member.o", 1)
    subprocess.run(["ar", "rcsT", "libk.a", "member.o"], check=True)
    changes(lambda: make_library(project, "member.o", 2), "libk.a")


@pytest.mark.parametrize("wrapper", ["env", "ccache", "./wrapper"])
def test_the_compiler_behind_a_wrapper(project, changes, monkeypatch, wrapper):
    project.source("")
    project.script("wrapper", 'exec "$@"')
    if not shutil.which(wrapper):
        pytest.skip(f"there is no {wrapper}")
    middle = project.script("middle", 'exec ./inner "$@"')
    monkeypatch.setenv("CXX", f"{wrapper} {middle}")
    project.script("inner", f'exec {COMPILER} -DK=1 "$@"')
    changes(lambda: project.script("inner", f'exec {COMPILER} -DK=2 "$@"'))


def test_native_on_another_machine(project, monkeypatch):
    """The wrapper stands for a compiler that finds one processor or another."""
    if platform.machine() != "x86_64":
        pytest.skip("the processors named here are x86-64")
    project.source("#ifdef __AVX2__\n#define K 2\n#else\n#define K 1\n#endif")
    wrapper = f'exec {COMPILER} $(echo "$@" | sed s/-march=native/-march=$PROCESSOR/)'
    monkeypatch.setenv("CXX", str(project.script("cc", wrapper)))
    for processor, expected in [("nehalem", 1), ("haswell", 2), ("nehalem", 1)]:
        monkeypatch.setenv("PROCESSOR", processor)
        assert project.value("-march=native") == expected


def test_an_assembler_on_the_compiler_path(project, changes, monkeypatch):
    project.source('asm(".data; k: .ifdef TWO; .long 2; .else; .long 1; .endif; .text");', "k")
    project.write("k.h", 'extern "C" [[gnu::visibility("hidden")]] int k;')
    monkeypatch.setenv("COMPILER_PATH", "tools")
    assembler = f'exec {shutil.which("as")} --defsym TWO=1 "$@"'
    flags = ["-include", "k.h", *(["-fno-integrated-as"] if "clang" in COMPILER else [])]
    changes(lambda: project.script("tools/as", assembler), *flags)


@pytest.mark.parametrize("saved", ["late/k.h", "early/k.h"])
def test_a_file_saved_while_the_compiler_runs(project, monkeypatch, saved):
    project.source("#include <k.h>")
    project.write("late/k.h", "#define K 1")
    project.write("early/other.h", "")
    project.write("next", "#define K 2")
    editor = f'case "$*" in *" -c "*) test -f next && mv next {saved};; esac; true'
    monkeypatch.setenv("CXX", str(project.script("cc", f'{COMPILER} "$@" || exit\n{editor}')))
    assert [project.value("-Iearly", "-Ilate") for _ in range(2)] == [1, 2]


def test_our_header_and_the_support_code(project, small_header):
    project.source(small_header, "100 * in_header() + in_support()")
    assert project.value("-Imine") == 8
    for added in (1, 2):
        project.write("mine/stddef.h", f"#define FROM_STDDEF {added}")
        assert project.value("-Imine") == 101 * added + 8
    assert project.value() == 8
    header = Path("ours/mxnet/lib_api.h")
    header.write_text(header.read_text().replace("int second", "char second").replace("TUNING 0", "TUNING 3"))
    assert project.value() == 302
