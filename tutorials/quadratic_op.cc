// Registers the quadratic operator, and its gradient, for the CPU.
#include "quadratic_op-inl.h"

namespace mxnet::op {

// [forward-start]
DMLC_REGISTER_PARAMETER(QuadraticParam);

NNVM_REGISTER_OP(_contrib_quadratic)
    .describe("Computes a * x**2 + b * x + c for each element x." ADD_FILELINE)
    .set_attr_parser(ParamParser<QuadraticParam>)
    .set_num_inputs(1)
    .set_num_outputs(1)
    .set_attr<nnvm::FListInputNames>("FListInputNames",
                                     [](const NodeAttrs&) { return std::vector<std::string>{"data"}; })
    .set_attr<mxnet::FInferShape>("FInferShape", QuadraticShape)
    .set_attr<nnvm::FInferType>("FInferType", QuadraticType)
    .set_attr<FCompute>("FCompute<cpu>", QuadraticForward<cpu>)
    .set_attr<nnvm::FGradient>("FGradient", ElemwiseGradUseIn{"_backward_quadratic"})
    // Output 0 may share the memory of input 0.
    .set_attr<nnvm::FInplaceOption>("FInplaceOption",
                                    [](const NodeAttrs&) { return std::vector<std::pair<int, int>>{{0, 0}}; })
    .add_argument("data", "NDArray-or-Symbol", "The values of x.")
    .add_arguments(QuadraticParam::__FIELDS__());
// [forward-end]

// [backward-start]
NNVM_REGISTER_OP(_backward_quadratic)
    .set_attr_parser(ParamParser<QuadraticParam>)
    .set_num_inputs(2)
    .set_num_outputs(1)
    .set_attr<nnvm::TIsBackward>("TIsBackward", true)
    .set_attr<FCompute>("FCompute<cpu>", QuadraticBackward<cpu>);
// [backward-end]

}  // namespace mxnet::op
