// Arithmetic on an array and a number.
#include <optional>

#include "elementwise.h"

namespace mxnet::op {
namespace {

struct ScalarParam : dmlc::Parameter<ScalarParam> {
  double scalar;
  bool is_int;
  std::optional<int64_t> integer;  // the scalar, if it is written as one: a double has only 53 bits
  DMLC_DECLARE_PARAMETER(ScalarParam) {
    DMLC_DECLARE_FIELD(scalar).set_default(1).describe("The number. An integer array drops its fraction.");
    DMLC_DECLARE_FIELD(is_int).set_default(true).describe(
        "Found in files saved by MXNet. False is refused for an integer array.");
  }
};

void ScalarParser(NodeAttrs* attrs) {
  ScalarParam param;
  param.Init(attrs->dict);
  const auto found = attrs->dict.find("scalar");
  int64_t integer;
  if (found != attrs->dict.end() && dmlc::detail::from_text(found->second, &integer)) param.integer = integer;
  attrs->parsed = param;
}

// As in MXNet, an int32 array times 2.5 is that array times 2. But 300 stays 300 beside a uint8 array.
template <typename DType>
auto scalar_for(const ScalarParam& param) {
  if constexpr (std::is_integral_v<DType>) {
    CHECK(param.is_int) << "is_int=False asks for a float result; cast the array";
    return param.integer ? *param.integer : converted<int64_t>(param.scalar);
  } else {
    return static_cast<Wide<DType>>(static_cast<DType>(param.scalar));
  }
}

// An FCompute that gives the output the value formula(scalar, inputs[kInputs]...).
template <int... kInputs, typename Formula>
FCompute compute_with_scalar(Formula formula) {
  return [formula](const NodeAttrs& attrs, const OpContext& ctx, const Blobs& inputs, const Requests& req,
                   const Blobs& outputs) {
    MSHADOW_TYPE_SWITCH(outputs[0].type_flag_, DType, {
      const auto scalar = scalar_for<DType>(nnvm::get<ScalarParam>(attrs.parsed));
      const auto bound = [formula, scalar](auto... values) { return formula(scalar, values...); };
      map_as<DType>(ctx, req[0], outputs[0], bound, inputs[kInputs]...);
    });
  };
}

}  // namespace

#define REGISTER_SCALAR(name) \
  REGISTER_UNARY(name).set_attr_parser(ScalarParser).add_arguments(ScalarParam::__FIELDS__())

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
                        dividing_by_last_input(compute_with_scalar<0>([](auto scalar, auto x) {
                          return divide(scalar, x);
                        })))
    .set_attr<nnvm::FGradient>("FGradient", ElemwiseGradUseIn{"_backward_rdiv_scalar"});

REGISTER_BACKWARD(_backward_rdiv_scalar, 2, 1)
    .set_attr<FCompute>("FCompute<cpu>", compute_with_scalar<0, 1>([](auto scalar, auto grad, auto x) {
                          return -grad * divide(divide(scalar, x), x);
                        }));

}  // namespace mxnet::op
