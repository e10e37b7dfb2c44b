"""Lines above our #include count as they do for the plain compiler, and most leave the build fast."""

import pytest

import opsmith as mx
from opsmith.base import BuildError


@pytest.mark.parametrize(
    ("above", "flags", "expected"),
    [
        ("#define TUNING 1", [], 108),
        ("#\\\n  define /* here */ TUNING 1", [], 108),
        ('#include "tuning.h"', [], 108),
        ("#include <tuning.h>", ["-isystem", "."], 108),
        ("#include <cmath>\n#include <tuning>", ["-I."], 108),
        ("/* one */\n#define TUNING 1\n/* two */", [], 108),
        ("#include <cmath>", ["-include", "tuning.h"], 108),
        ("", ["-imacros", "tuning.h"], 108),
        ("", ["-DTUNING=1"], 108),
        ("#include <stddef.h>\n#ifdef offsetof\n#define TUNING 1\n#endif", [], 108),
        ("#undef TUNING", ["-DTUNING=1"], 8),
        ("#pragma pack(1)", [], 5),
        ('_Pragma("pack(1)")', [], 5),
    ],
)
def test_what_comes_first_reaches_our_header(project, small_header, above, flags, expected):
    for name in ("tuning.h", "tuning"):
        project.write(name, "#define TUNING 1")
    project.source(f"{above}\n{small_header}", "100 * in_header() + in_support()")
    assert project.value(*flags) == expected


def test_our_header_is_unknown_above_its_include(project, small_header):
    project.source(f"Pair early;\n{small_header}", "0")
    with pytest.raises(BuildError, match="Pair"):
        project.value()


@pytest.mark.parametrize(("folder", "flags"), [(".", []), ("theirs", ["-Itheirs"])])
def test_another_header_of_the_same_name_is_not_ours(project, small_header, folder, flags):
    project.write(f"{folder}/mxnet/lib_api.h", "constexpr int Pair = 3;")
    project.source(f"#include <cmath>\n{small_header}", "Pair")
    assert project.value(*flags) == 3


def test_a_header_that_is_not_reached_is_not_included(project, small_header):
    project.source(f"#ifndef __cplusplus\n{small_header}\n#endif\nint Pair = 3;", "Pair")
    assert project.value() == 3


@pytest.mark.parametrize(
    "above",
    [
        "/* A comment\n#define TUNING 1 */",
        "#include <algorithm>  // for std::min\n#include <thread>",
        "#include <thread>\n#include <math.h>",
        "#define MY_OWN_FACTOR 3",
        '#include "guarded.h"',
    ],
)
def test_harmless_lines_keep_the_precompiled_header(tmp_path, compilers_run, above):
    header = '#ifndef GUARDED_H\n#define GUARDED_H\n#include "mxnet/lib_api.h"\n#endif\n'
    (tmp_path / "guarded.h").write_text(header)
    source = tmp_path / "source.cc"
    source.write_text(f'{above}\n#include "mxnet/lib_api.h"\n')
    mx.library.build(source)
    (compiling,) = (words for words in compilers_run if "-c" in words and str(source) in words)
    assert compiling[compiling.index("-include") + 1].endswith("prelude.h")


def test_a_macro_that_changes_the_standard_librarys_types(tmp_path):
    source = tmp_path / "source.cc"
    source.write_text("""#define _GLIBCXX_DEBUG
        #include "mxnet/lib_api.h"
        REGISTER_OP(debug_vector).input("data").forward([](auto call) {
          call.output(0)[0] = sizeof(std::vector<int>) > 3 * sizeof(int*);
        });""")
    mx.library.load(mx.library.build(source), verbose=False)
    assert mx.nd.debug_vector(mx.nd.zeros(1)).asscalar() == 1
