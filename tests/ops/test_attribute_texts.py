"""The same text means the same to an operator of each of the three providers."""

import math

import numpy as np
import pytest

import opsmith as mx
from opsmith._base import _core
from opsmith._ops.attributes import BOOL, FLOAT, INT, SHAPE, Attribute
from opsmith._ops.numpy_operator import NumpyOperator
from opsmith._ops.registry import resolve

# Each operator writes out what it read: real, whole, flag, the number of dims, and those.
EXTENSION = """
#include "mxnet/lib_api.h"

REGISTER_OP(echo_extension)
    .input("data")
    .floatAttr("real", 0, "")
    .intAttr("whole", 0, "")
    .boolAttr("flag", false, "")
    .shapeAttr("dims", {}, "")
    .forward<double>([](auto call) {
      double* out = call.output(0).data();
      *out++ = call.floatAttr("real");
      *out++ = call.intAttr("whole");
      *out++ = call.boolAttr("flag");
      *out++ = call.shapeAttr("dims").size();
      for (int64_t dim : call.shapeAttr("dims")) *out++ = dim;
    });
"""

BACKEND = """
#include <opsmith/backend.h>

using namespace mxnet;

struct EchoParam : dmlc::Parameter<EchoParam> {
  double real;
  int64_t whole;
  bool flag;
  TShape dims;
  DMLC_DECLARE_PARAMETER(EchoParam) {
    DMLC_DECLARE_FIELD(real).set_default(0);
    DMLC_DECLARE_FIELD(whole).set_default(0);
    DMLC_DECLARE_FIELD(flag).set_default(false);
    DMLC_DECLARE_FIELD(dims).set_default(TShape(0, 0));
  }
};

void Echo(const NodeAttrs& attrs, const OpContext&, const std::vector<TBlob>&, const std::vector<OpReqType>&,
          const std::vector<TBlob>& outputs) {
  const EchoParam& param = nnvm::get<EchoParam>(attrs.parsed);
  double* out = outputs[0].dptr<double>();
  *out++ = param.real;
  *out++ = param.whole;
  *out++ = param.flag;
  *out++ = param.dims.ndim();
  for (dim_t dim : param.dims) *out++ = dim;
}

NNVM_REGISTER_OP(echo_backend)
    .set_attr_parser(op::ParamParser<EchoParam>)
    .set_attr<FInferShape>("FInferShape", op::ElemwiseShape<1, 1>)
    .set_attr<FCompute>("FCompute<cpu>", Echo);
"""


class Echo(NumpyOperator):
    real = Attribute(FLOAT, "", "0")
    whole = Attribute(INT, "", "0")
    flag = Attribute(BOOL, "", "False")
    dims = Attribute(SHAPE, "", "()")

    def compute(self, inputs, outputs):
        values = [self.real, self.whole, self.flag, len(self.dims), *self.dims]
        outputs[0][: len(values)] = values


@pytest.fixture(scope="module", params=["extension", "backend", "python"])
def configure(request, tmp_path_factory):
    if request.param == "python":
        return lambda attributes: Echo("echo_python", attributes)
    source = tmp_path_factory.mktemp(request.param) / "echo.cc"
    source.write_text(EXTENSION if request.param == "extension" else BACKEND)
    mx.library.load(mx.library.build(source), verbose=False)
    return resolve(f"echo_{request.param}").configure


ACCEPTED = {
    "real": {
        **{"2": 2, "-2.5": -2.5, "+2.5": 2.5, " .5 ": 0.5, "1e-05": 1e-5, "1E3": 1000, "0x1p-2": 0.25},
        **{"1e-999": 0, "inf": math.inf, "-Infinity": -math.inf, "nan": math.nan},
    },
    "whole": {"7": 7, "-7": -7, "+7": 7, " 7\n": 7, "010": 10, str(-(2**63)): -(2**63)},
    "flag": {"True": 1, "true": 1, "TRUE": 1, "1": 1, "False": 0, "false": 0, "FALSE": 0, "0": 0},
    "dims": {
        **{"()": [], "[ ]": [], "": [], "3": [3], "(3,)": [3], "( 3 , )": [3], "2, 3": [2, 3]},
        **{" [2,-1] ": [2, -1], "(2L, 3L)": [2, 3], "(np.int64(2), np.uint8(3))": [2, 3]},
    },
}
REFUSED = {
    "real": ["", " ", "None", "1.5x", "1,5", "1 2", "1e999", "True"],
    "whole": ["", "None", "1.0", "1e3", "7L", "0x10", "1 2", str(2**63), "True"],
    "flag": ["", "None", "yes", "2", "1.0", "Truely"],
    "dims": ["(", "(2, 3", "(2, 3]", "(2,, 3)", "(,)", "(2 3)", "(1.5,)", "((2,),)", "(np.int64,)", "(L,)"],
}


@pytest.mark.parametrize(
    ("key", "text", "value"), [(key, *row) for key, rows in ACCEPTED.items() for row in rows.items()]
)
def test_an_accepted_text(configure, key, text, value):
    call = _core.Call([mx.nd.zeros(8, dtype="float64")])
    _core.run_forward(configure({key: text}), call)
    real, whole, flag, rank, *dims = call.outputs[0].asnumpy().tolist()
    np.testing.assert_equal(
        {"real": real, "whole": whole, "flag": flag, "dims": dims[: int(rank)]}[key], value
    )


@pytest.mark.parametrize(("key", "text"), [(key, text) for key, texts in REFUSED.items() for text in texts])
def test_a_refused_text(configure, key, text):
    with pytest.raises(mx.MXNetError, match=f"valid value for '{key}'|attribute '{key}' must be"):
        configure({key: text})
