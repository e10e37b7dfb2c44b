// Adds the GPU to the operators that quadratic_op.cc registers. The kernels are the same templates.
#include "quadratic_op-inl.h"

namespace mxnet::op {

NNVM_REGISTER_OP(_contrib_quadratic).set_attr<FCompute>("FCompute<gpu>", QuadraticForward<gpu>);

NNVM_REGISTER_OP(_backward_quadratic).set_attr<FCompute>("FCompute<gpu>", QuadraticBackward<gpu>);

}  // namespace mxnet::op
