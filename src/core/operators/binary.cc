// Arithmetic on two arrays of one shape.
#include "elementwise.h"

namespace mxnet::op {
namespace {

// A backward operator has two outputs, the gradients of the left and of the right input.
const char* both(const char* name, int input_count, FCompute left, FCompute right) {
  return backward(name, input_count, 2, [left, right](const auto&... arguments) {
    left(arguments...);
    right(arguments...);
  });
}

void add(const Names& names, const char* description, FCompute compute, const nnvm::FGradient& gradient) {
  register_elementwise<2>(names, description, compute, gradient)
      .add_argument("lhs", "NDArray-or-Symbol", "The left operand.")
      .add_argument("rhs", "NDArray-or-Symbol", "The right operand.");
}

constexpr auto kSame = [](auto x) { return x; };
constexpr auto kNegated = [](auto x) { return -x; };
constexpr auto kSum = [](auto x, auto y) { return x + y; };
constexpr auto kDifference = [](auto x, auto y) { return x - y; };
constexpr auto kProduct = [](auto x, auto y) { return x * y; };
constexpr auto kQuotient = [](auto x, auto y) { return divide(x, y); };
constexpr auto kDivisorGradient = [](auto grad, auto x, auto y) { return -grad * divide(divide(x, y), y); };

[[maybe_unused]] const bool kRegistered = [] {
  add({"elemwise_add", "_plus", "_Plus", "_add"}, "``lhs + rhs``, for two arrays of one shape.",
      compute_with<0, 0, 1>(kSum),
      ElemwiseGradUseNone{both("_backward_add", 1, compute_with<0, 0>(kSame), compute_with<1, 0>(kSame))});
  add({"elemwise_sub", "_minus", "_Minus", "_sub"}, "``lhs - rhs``, for two arrays of one shape.",
      compute_with<0, 0, 1>(kDifference),
      ElemwiseGradUseNone{both("_backward_sub", 1, compute_with<0, 0>(kSame), compute_with<1, 0>(kNegated))});
  add({"elemwise_mul", "_mul", "_Mul"}, "``lhs * rhs``, for two arrays of one shape.",
      compute_with<0, 0, 1>(kProduct),
      ElemwiseGradUseIn{
          both("_backward_mul", 3, compute_with<0, 0, 2>(kProduct), compute_with<1, 0, 1>(kProduct))});
  add({"elemwise_div", "_div", "_Div"},
      "``lhs / rhs``, for two arrays of one shape. Integers round towards zero, and dividing one by "
      "zero is an error.",
      dividing_by_last_input(compute_with<0, 0, 1>(kQuotient)),
      ElemwiseGradUseIn{both("_backward_div", 3, compute_with<0, 0, 2>(kQuotient),
                             compute_with<1, 0, 1, 2>(kDivisorGradient))});
  return true;
}();

}  // namespace
}  // namespace mxnet::op
