// Everything but row_pair's compute function, which probes.cc adds.
#include "row_pair-inl.h"

namespace mxnet {
namespace op {

DMLC_REGISTER_PARAMETER(RowPairParam);

NNVM_REGISTER_OP(_contrib_row_pair)
    .describe(R"code(Reduces each pair of rows to a number.)code" ADD_FILELINE)
    .set_attr_parser(ParamParser<RowPairParam>)
    .set_num_inputs(2)
    .set_num_outputs(1)
    .set_attr<nnvm::FListInputNames>("FListInputNames",
                                     [](const NodeAttrs&) { return std::vector<std::string>{"lhs", "rhs"}; })
    .set_attr<nnvm::FInferShape>("FInferShape", RowPairShape)
    .set_attr<nnvm::FInferType>("FInferType", ElemwiseType<2, 1>)
    .set_attr<nnvm::FGradient>("FGradient", ElemwiseGradUseIn{"_backward_row_pair"})
    .add_argument("lhs", "NDArray-or-Symbol", "A matrix.")
    .add_argument("rhs", "NDArray-or-Symbol", "Another.")
    .add_arguments(RowPairParam::__FIELDS__());

NNVM_REGISTER_OP(_backward_row_pair)
    .set_attr_parser(ParamParser<RowPairParam>)
    .set_num_inputs(3)
    .set_num_outputs(2)
    .set_attr<nnvm::TIsBackward>("TIsBackward", true)
    .set_attr<FCompute>("FCompute<cpu>", RowPairBackward<cpu>);

}  // namespace op
}  // namespace mxnet
