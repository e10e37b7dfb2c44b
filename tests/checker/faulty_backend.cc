// Backend operators with one mistake each. All but the last two double their input.
#include <opsmith/backend.h>

namespace mxnet::op {
namespace {

using Blobs = std::vector<TBlob>;
using Requests = std::vector<OpReqType>;

template <bool kHonoursRequest>
void Twice(const NodeAttrs&, const OpContext&, const Blobs& in, const Requests& req, const Blobs& out) {
  MSHADOW_REAL_TYPE_SWITCH(out[0].type_flag_, DType, {
    for (size_t i = 0; i < out[0].Size(); ++i) {
      const DType x = in[0].dptr<DType>()[i];
      KERNEL_ASSIGN(out[0].dptr<DType>()[i], kHonoursRequest ? req[0] : kWriteTo, x + x);
    }
  });
}

void Reverse(const NodeAttrs&, const OpContext&, const Blobs& in, const Requests& req, const Blobs& out) {
  const size_t size = out[0].Size();
  for (size_t i = 0; i < size; ++i)
    KERNEL_ASSIGN(out[0].dptr<float>()[i], req[0], in[0].dptr<float>()[size - 1 - i]);
}

// Its mistake is made on the runtime's threads, and only once the work is large enough to be shared.
struct NextElement {
  static void Map(index_t i, float* out, const float* in, OpReqType request, bool slips) {
    KERNEL_ASSIGN(out[i], request, in[i + slips]);
  }
};

void Threaded(const NodeAttrs&, const OpContext& ctx, const Blobs& in, const Requests& req,
              const Blobs& out) {
  mxnet_op::Kernel<NextElement, cpu>::Launch(ctx.get_stream<cpu>(), out[0].Size(), out[0].dptr<float>(),
                                             in[0].dptr<float>(), req[0], out[0].Size() > 32768);
}

}  // namespace

#define UNARY(name, kernel)                                         \
  NNVM_REGISTER_OP(name)                                            \
      .set_attr<nnvm::FInferType>("FInferType", ElemwiseType<1, 1>) \
      .set_attr<FCompute>("FCompute<cpu>", kernel)
#define ELEMENTWISE(name, kernel) \
  UNARY(name, kernel).set_attr<FInferShape>("FInferShape", ElemwiseShape<1, 1>)
#define GRADIENT(name) set_attr<nnvm::FGradient>("FGradient", ElemwiseGradUseNone{#name})

ELEMENTWISE(_backward_ck_adds, Twice<true>).set_attr<nnvm::TIsBackward>("TIsBackward", true);
ELEMENTWISE(_backward_ck_assigns, Twice<false>).set_attr<nnvm::TIsBackward>("TIsBackward", true);

ELEMENTWISE(ck_backend_correct, Twice<true>).GRADIENT(_backward_ck_adds);
ELEMENTWISE(ck_forward_assigns, Twice<false>).GRADIENT(_backward_ck_adds);
ELEMENTWISE(ck_backward_assigns, Twice<true>).GRADIENT(_backward_ck_assigns);

UNARY(ck_backend_unset, Twice<true>)
    .set_attr<FInferShape>("FInferShape", [](const NodeAttrs&, ShapeVector*, ShapeVector*) { return true; });

ELEMENTWISE(ck_not_in_place, Reverse).set_attr<nnvm::FInplaceOption>("FInplaceOption", [](const NodeAttrs&) {
  return std::vector<std::pair<int, int>>{{0, 0}};
});
ELEMENTWISE(ck_threaded, Threaded);

}  // namespace mxnet::op
