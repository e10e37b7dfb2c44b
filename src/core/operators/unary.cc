// Functions of one array. Each backward formula takes the output's gradient, then the input x or the output
// y. Using y where it suffices lets the executor overwrite x.
#include "elementwise.h"

namespace mxnet::op {
namespace {

template <typename T>
Real<T> real(T x) {
  return static_cast<Real<T>>(x);
}

}  // namespace

REGISTER_UNARY(relu)
    .describe("max(x, 0), element by element.")
    .set_attr<FCompute>("FCompute<cpu>", compute_with<0, 0>([](auto x) { return x < 0 ? 0 : x; }))
    .set_attr<nnvm::FGradient>("FGradient", ElemwiseGradUseOut{"_backward_relu"});

REGISTER_BACKWARD(_backward_relu, 2, 1)
    .set_attr<FCompute>("FCompute<cpu>", compute_with<0, 0, 1>([](auto grad, auto y) {
                          const bool is_nan = y != y;  // passed on, as in MXNet
                          return y > 0 ? grad : is_nan ? y : 0;
                        }));

REGISTER_UNARY(sigmoid)
    .describe("1 / (1 + exp(-x)), element by element.")
    .set_attr<FCompute>("FCompute<cpu>",
                        compute_with<0, 0>([](auto x) { return 1 / (1 + std::exp(-real(x))); }))
    .set_attr<nnvm::FGradient>("FGradient", ElemwiseGradUseOut{"_backward_sigmoid"});

REGISTER_BACKWARD(_backward_sigmoid, 2, 1)
    .set_attr<FCompute>("FCompute<cpu>",
                        compute_with<0, 0, 1>([](auto grad, auto y) { return grad * y * (1 - y); }));

REGISTER_UNARY(tanh)
    .describe("The hyperbolic tangent of each element.")
    .set_attr<FCompute>("FCompute<cpu>", compute_with<0, 0>([](auto x) { return std::tanh(real(x)); }))
    .set_attr<nnvm::FGradient>("FGradient", ElemwiseGradUseOut{"_backward_tanh"});

REGISTER_BACKWARD(_backward_tanh, 2, 1)
    .set_attr<FCompute>("FCompute<cpu>",
                        compute_with<0, 0, 1>([](auto grad, auto y) { return grad * (1 - y * y); }));

REGISTER_UNARY(exp)
    .describe("e to the power of each element.")
    .set_attr<FCompute>("FCompute<cpu>", compute_with<0, 0>([](auto x) { return std::exp(real(x)); }))
    .set_attr<nnvm::FGradient>("FGradient", ElemwiseGradUseOut{"_backward_exp"});

REGISTER_BACKWARD(_backward_exp, 2, 1)
    .set_attr<FCompute>("FCompute<cpu>", compute_with<0, 0, 1>([](auto grad, auto y) { return grad * y; }));

REGISTER_UNARY(log)
    .describe("The natural logarithm of each element.")
    .set_attr<FCompute>("FCompute<cpu>", compute_with<0, 0>([](auto x) { return std::log(real(x)); }))
    .set_attr<nnvm::FGradient>("FGradient", ElemwiseGradUseIn{"_backward_log"});

REGISTER_BACKWARD(_backward_log, 2, 1)
    .set_attr<FCompute>("FCompute<cpu>",
                        compute_with<0, 0, 1>([](auto grad, auto x) { return grad / real(x); }));

REGISTER_UNARY(sqrt)
    .describe("The square root of each element.")
    .set_attr<FCompute>("FCompute<cpu>", compute_with<0, 0>([](auto x) { return std::sqrt(real(x)); }))
    .set_attr<nnvm::FGradient>("FGradient", ElemwiseGradUseOut{"_backward_sqrt"});

REGISTER_BACKWARD(_backward_sqrt, 2, 1)
    .set_attr<FCompute>("FCompute<cpu>",
                        compute_with<0, 0, 1>([](auto grad, auto y) { return grad / (2 * real(y)); }));

REGISTER_UNARY(square)
    .describe("The square of each element.")
    .set_attr<FCompute>("FCompute<cpu>", compute_with<0, 0>([](auto x) { return x * x; }))
    .set_attr<nnvm::FGradient>("FGradient", ElemwiseGradUseIn{"_backward_square"});

REGISTER_BACKWARD(_backward_square, 2, 1)
    .set_attr<FCompute>("FCompute<cpu>",
                        compute_with<0, 0, 1>([](auto grad, auto x) { return grad * 2 * x; }));

// Unlike -x, 0 - x gives both zeros a positive sign.
REGISTER_UNARY(abs)
    .describe("The absolute value of each element.")
    .set_attr<FCompute>("FCompute<cpu>", compute_with<0, 0>([](auto x) { return x <= 0 ? 0 - x : x; }))
    .set_attr<nnvm::FGradient>("FGradient", ElemwiseGradUseIn{"_backward_abs"});

REGISTER_BACKWARD(_backward_abs, 2, 1)
    .set_attr<FCompute>("FCompute<cpu>",
                        compute_with<0, 0, 1>([](auto grad, auto x) { return grad * ((x > 0) - (x < 0)); }));

// Negation is its own backward.
REGISTER_UNARY(negative)
    .describe("Each element with its sign changed.")
    .set_attr<FCompute>("FCompute<cpu>", compute_with<0, 0>([](auto x) { return -x; }))
    .set_attr<nnvm::FGradient>("FGradient", ElemwiseGradUseNone{"negative"});

}  // namespace mxnet::op
