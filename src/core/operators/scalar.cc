// Arithmetic on an array and a number.
#include "elementwise.h"

namespace mxnet::op {
namespace {

struct ScalarParam : dmlc::Parameter<ScalarParam> {
  double scalar;
  bool is_int;
  DMLC_DECLARE_PARAMETER(ScalarParam) {
    DMLC_DECLARE_FIELD(scalar).set_default(1).describe("The number. It is converted to the array's dtype.");
    DMLC_DECLARE_FIELD(is_int).set_default(true).describe(
        "Found in files saved by MXNet. False is refused for an integer array.");
  }
};

// An FCompute that gives the output the value formula(scalar, inputs[kInputs]...).
template <int... kInputs, typename Formula>
FCompute compute_with_scalar(Formula formula) {
  return [formula](const NodeAttrs& attrs, const OpContext& ctx, const Blobs& inputs, const Requests& req,
                   const Blobs& outputs) {
    const auto& param = nnvm::get<ScalarParam>(attrs.parsed);
    MSHADOW_TYPE_SWITCH(outputs[0].type_flag_, DType, {
      CHECK(param.is_int || !std::is_integral_v<DType>)
          << "is_int=False asks for a float result; cast the array";
      const auto scalar = scalar_as<DType>(param.scalar);
      const auto bound = [formula, scalar](auto... values) { return formula(scalar, values...); };
      map_as<DType>(ctx, req[0], outputs[0], bound, inputs[kInputs]...);
    });
  };
}

}  // namespace

#define REGISTER_SCALAR(name) \
  REGISTER_UNARY(name).set_attr_parser(ParamParser<ScalarParam>).add_arguments(ScalarParam::__FIELDS__())

REGISTER_BACKWARD(_backward_shift, 1, 1)
    .set_attr<FCompute>("FCompute<cpu>", compute_with<0, 0>([](auto grad) { return grad; }));

REGISTER_SCALAR(_plus_scalar)
    .describe("``data + scalar``.")
    .add_alias("_PlusScalar")
    .set_attr<FCompute>("FCompute<cpu>",
                        compute_with_scalar<0>([](auto scalar, auto x) { return x + scalar; }))
    .set_attr<nnvm::FGradient>("FGradient", ElemwiseGradUseNone{"_backward_shift"});

REGISTER_SCALAR(_minus_scalar)
    .describe("``data - scalar``.")
    .add_alias("_MinusScalar")
    .set_attr<FCompute>("FCompute<cpu>",
                        compute_with_scalar<0>([](auto scalar, auto x) { return x - scalar; }))
    .set_attr<nnvm::FGradient>("FGradient", ElemwiseGradUseNone{"_backward_shift"});

REGISTER_SCALAR(_rminus_scalar)
    .describe("``scalar - data``.")
    .add_alias("_RMinusScalar")
    .set_attr<FCompute>("FCompute<cpu>",
                        compute_with_scalar<0>([](auto scalar, auto x) { return scalar - x; }))
    .set_attr<nnvm::FGradient>("FGradient", ElemwiseGradUseNone{"negative"});

REGISTER_SCALAR(_mul_scalar)
    .describe("``data * scalar``.")
    .add_alias("_MulScalar")
    .set_attr<FCompute>("FCompute<cpu>",
                        compute_with_scalar<0>([](auto scalar, auto x) { return x * scalar; }))
    .set_attr<nnvm::FGradient>("FGradient", ElemwiseGradUseNone{"_mul_scalar"});

REGISTER_SCALAR(_div_scalar)
    .describe("``data / scalar``.")
    .add_alias("_DivScalar")
    .set_attr<FCompute>("FCompute<cpu>",
                        compute_with_scalar<0>([](auto scalar, auto x) { return divide(x, scalar); }))
    .set_attr<nnvm::FGradient>("FGradient", ElemwiseGradUseNone{"_div_scalar"});

REGISTER_SCALAR(_rdiv_scalar)
    .describe("``scalar / data``.")
    .add_alias("_RDivScalar")
    .set_attr<FCompute>("FCompute<cpu>",
                        compute_with_scalar<0>([](auto scalar, auto x) { return divide(scalar, x); }))
    .set_attr<nnvm::FGradient>("FGradient", ElemwiseGradUseIn{"_backward_rdiv_scalar"});

REGISTER_BACKWARD(_backward_rdiv_scalar, 2, 1)
    .set_attr<FCompute>("FCompute<cpu>", compute_with_scalar<0, 1>([](auto scalar, auto grad, auto x) {
                          return -grad * divide(divide(scalar, x), x);
                        }));

}  // namespace mxnet::op
