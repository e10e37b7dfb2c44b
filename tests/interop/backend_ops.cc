// A library of the backend kind: bridged_triple(data) = 3 * data.
#include <opsmith/backend.h>

namespace mxnet::op {

void Triple(const nnvm::NodeAttrs&, const OpContext&, const std::vector<TBlob>& inputs,
            const std::vector<OpReqType>& req, const std::vector<TBlob>& outputs) {
  MSHADOW_REAL_TYPE_SWITCH(outputs[0].type_flag_, DType, {
    for (size_t i = 0; i < static_cast<size_t>(outputs[0].Size()); ++i) {
      KERNEL_ASSIGN(outputs[0].dptr<DType>()[i], req[0], 3 * inputs[0].dptr<DType>()[i]);
    }
  });
}

NNVM_REGISTER_OP(bridged_triple)
    .set_num_inputs(1)
    .set_num_outputs(1)
    .set_attr<mxnet::FInferShape>("FInferShape", ElemwiseShape<1, 1>)
    .set_attr<nnvm::FInferType>("FInferType", ElemwiseType<1, 1>)
    .set_attr<FCompute>("FCompute<cpu>", Triple)
    .set_attr<nnvm::FGradient>("FGradient", ElemwiseGradUseNone{"bridged_triple"});

}  // namespace mxnet::op
