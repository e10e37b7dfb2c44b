// The source of libbackend.so: an operator with a parameter, a kernel for the thread pool and a gradient.
#include <opsmith/backend.h>

namespace mxnet::op {

struct StoredParam : dmlc::Parameter<StoredParam> {
  float factor;
  DMLC_DECLARE_PARAMETER(StoredParam) { DMLC_DECLARE_FIELD(factor).set_default(2).describe("The factor."); }
};
DMLC_REGISTER_PARAMETER(StoredParam);

struct stored_multiply {
  static void Map(index_t i, float* out, const float* in, float factor, OpReqType req) {
    KERNEL_ASSIGN(out[i], req, factor * in[i]);
  }
};

void Multiply(const NodeAttrs& attrs, const OpContext& ctx, const std::vector<TBlob>& in,
              const std::vector<OpReqType>& req, const std::vector<TBlob>& out) {
  mxnet_op::Kernel<stored_multiply, cpu>::Launch(ctx.get_stream<cpu>(), out[0].Size(), out[0].dptr<float>(),
                                                 in[0].dptr<float>(),
                                                 nnvm::get<StoredParam>(attrs.parsed).factor, req[0]);
}

NNVM_REGISTER_OP(stored_multiply)
    .describe("Multiplies by a factor.")
    .set_attr_parser(ParamParser<StoredParam>)
    .set_attr<FInferShape>("FInferShape", ElemwiseShape<1, 1>)
    .set_attr<FCompute>("FCompute<cpu>", Multiply)
    .set_attr<nnvm::FGradient>("FGradient", ElemwiseGradUseNone{"_backward_stored_multiply"})
    .add_argument("data", "NDArray-or-Symbol", "The values.")
    .add_arguments(StoredParam::__FIELDS__());

NNVM_REGISTER_OP(_backward_stored_multiply)
    .set_attr_parser(ParamParser<StoredParam>)
    .set_attr<nnvm::TIsBackward>("TIsBackward", true)
    .set_attr<FCompute>("FCompute<cpu>", Multiply);

}  // namespace mxnet::op
