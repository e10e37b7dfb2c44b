// Arithmetic on two arrays of one shape.
#include "elementwise.h"

namespace mxnet::op {
namespace {

// A backward operator has two outputs, the gradients of the left and of the right input.
FCompute both(FCompute left, FCompute right) {
  return [left, right](const auto&... arguments) {
    left(arguments...);
    right(arguments...);
  };
}

constexpr auto kSame = [](auto x) { return x; };
constexpr auto kNegated = [](auto x) { return -x; };
constexpr auto kSum = [](auto x, auto y) { return x + y; };
constexpr auto kDifference = [](auto x, auto y) { return x - y; };
constexpr auto kProduct = [](auto x, auto y) { return x * y; };
constexpr auto kQuotient = [](auto x, auto y) { return divide(x, y); };
constexpr auto kDivisorGradient = [](auto grad, auto x, auto y) { return -grad * divide(divide(x, y), y); };

}  // namespace

#define REGISTER_BINARY(name)                                        \
  REGISTER_ELEMENTWISE(name, 2)                                      \
      .add_argument("lhs", "NDArray-or-Symbol", "The left operand.") \
      .add_argument("rhs", "NDArray-or-Symbol", "The right operand.")

REGISTER_BINARY(elemwise_add)
    .describe("``lhs + rhs``, for two arrays of one shape.")
    .add_alias("_plus")
    .add_alias("_Plus")
    .add_alias("_add")
    .set_attr<FCompute>("FCompute<cpu>", compute_with<0, 0, 1>(kSum))
    .set_attr<nnvm::FGradient>("FGradient", ElemwiseGradUseNone{"_backward_add"});

REGISTER_BACKWARD(_backward_add, 1, 2)
    .set_attr<FCompute>("FCompute<cpu>", both(compute_with<0, 0>(kSame), compute_with<1, 0>(kSame)));

REGISTER_BINARY(elemwise_sub)
    .describe("``lhs - rhs``, for two arrays of one shape.")
    .add_alias("_minus")
    .add_alias("_Minus")
    .add_alias("_sub")
    .set_attr<FCompute>("FCompute<cpu>", compute_with<0, 0, 1>(kDifference))
    .set_attr<nnvm::FGradient>("FGradient", ElemwiseGradUseNone{"_backward_sub"});

REGISTER_BACKWARD(_backward_sub, 1, 2)
    .set_attr<FCompute>("FCompute<cpu>", both(compute_with<0, 0>(kSame), compute_with<1, 0>(kNegated)));

REGISTER_BINARY(elemwise_mul)
    .describe("``lhs * rhs``, for two arrays of one shape.")
    .add_alias("_mul")
    .add_alias("_Mul")
    .set_attr<FCompute>("FCompute<cpu>", compute_with<0, 0, 1>(kProduct))
    .set_attr<nnvm::FGradient>("FGradient", ElemwiseGradUseIn{"_backward_mul"});

REGISTER_BACKWARD(_backward_mul, 3, 2)
    .set_attr<FCompute>("FCompute<cpu>",
                        both(compute_with<0, 0, 2>(kProduct), compute_with<1, 0, 1>(kProduct)));

REGISTER_BINARY(elemwise_div)
    .describe(
        "``lhs / rhs``, for two arrays of one shape. Integers round towards zero, and dividing one by "
        "zero is an error.")
    .add_alias("_div")
    .add_alias("_Div")
    .set_attr<FCompute>("FCompute<cpu>", dividing_by_last_input(compute_with<0, 0, 1>(kQuotient)))
    .set_attr<nnvm::FGradient>("FGradient", ElemwiseGradUseIn{"_backward_div"});

REGISTER_BACKWARD(_backward_div, 3, 2)
    .set_attr<FCompute>("FCompute<cpu>",
                        both(compute_with<0, 0, 2>(kQuotient), compute_with<1, 0, 1, 2>(kDivisorGradient)));

}  // namespace mxnet::op
