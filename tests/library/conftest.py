import pytest


@pytest.fixture
def write_operator(tmp_path):
    """Writes a library whose operators fill their output with a C++ expression, and returns its source."""

    def write(value, *names, file="fill.cc", prelude=""):
        lines = ['#include "mxnet/lib_api.h"', prelude]
        for name in names:
            kernel = f"[](auto call) {{ for (auto& y : call.output(0)) y = {value}; }}"
            lines.append(f'REGISTER_OP({name}).input("data").forward({kernel});')
        source = tmp_path / file
        source.parent.mkdir(parents=True, exist_ok=True)
        source.write_text("\n".join(lines))
        return source

    return write
