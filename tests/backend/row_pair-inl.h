// Two inputs, an enum parameter and an output of another shape, written as one would for MXNet.
#include <opsmith/backend.h>

namespace mxnet {
namespace op {

enum { kDot, kDistance };

struct RowPairParam : public dmlc::Parameter<RowPairParam> {
  int mode;
  float scale;
  int unused_count;
  bool negate;
  std::string label;
  mxnet::TShape unused_shape;
  DMLC_DECLARE_PARAMETER(RowPairParam) {
    DMLC_DECLARE_FIELD(mode).add_enum("dot", kDot).add_enum("distance", kDistance).describe("What to sum.");
    DMLC_DECLARE_FIELD(scale).set_default(1.0f).set_range(0.5f, 4.0f);
    DMLC_DECLARE_FIELD(unused_count).set_default(1).set_lower_bound(1);
    DMLC_DECLARE_FIELD(negate).set_default(false);
    DMLC_DECLARE_FIELD(label).set_default("none");
    DMLC_DECLARE_FIELD(unused_shape).set_default(mxnet::TShape({2, 3}));
  }
  float factor() const { return negate ? -scale : scale; }
};

inline bool RowPairShape(const nnvm::NodeAttrs&, mxnet::ShapeVector* in, mxnet::ShapeVector* out) {
  SHAPE_ASSIGN_CHECK(*in, 0, in->at(1));
  SHAPE_ASSIGN_CHECK(*in, 1, in->at(0));
  if (!shape_is_known(in->at(0))) return false;
  CHECK_EQ(in->at(0).ndim(), 2U) << "inputs are matrices, not " << in->at(0);
  SHAPE_ASSIGN_CHECK(*out, 0, mxnet::TShape(1, in->at(0)[0]));
  return true;
}

template <int req>
struct row_pair_forward {
  template <typename DType>
  MSHADOW_XINLINE static void Map(int row, DType* out, const DType* x, const DType* y, int columns, int mode,
                                  float factor) {
    DType sum = 0;
    for (int i = row * columns; i < (row + 1) * columns; ++i) {
      sum += mode == kDot ? x[i] * y[i] : (x[i] - y[i]) * (x[i] - y[i]);
    }
    KERNEL_ASSIGN(out[row], req, factor * sum);
  }
};

template <int req>
struct row_pair_backward {
  template <typename DType>
  MSHADOW_XINLINE static void Map(index_t i, DType* grad, const DType* out_grad, const DType* own,
                                  const DType* other, int columns, int mode, float factor) {
    KERNEL_ASSIGN(
        grad[i], req,
        factor * out_grad[i / columns] * (mode == kDot ? other[i] : DType(2) * (own[i] - other[i])));
  }
};

template <typename xpu>
void RowPairForward(const nnvm::NodeAttrs& attrs, const OpContext& ctx, const std::vector<TBlob>& inputs,
                    const std::vector<OpReqType>& req, const std::vector<TBlob>& outputs) {
  mshadow::Stream<xpu>* s = ctx.get_stream<xpu>();
  const RowPairParam& param = nnvm::get<RowPairParam>(attrs.parsed);
  using namespace mxnet_op;
  MSHADOW_REAL_TYPE_SWITCH(outputs[0].type_flag_, DType, {
    MXNET_ASSIGN_REQ_SWITCH(req[0], Req, {
      Kernel<row_pair_forward<Req>, xpu>::Launch(s, outputs[0].Size(), outputs[0].dptr<DType>(),
                                                 inputs[0].dptr<DType>(), inputs[1].dptr<DType>(),
                                                 inputs[0].shape_[1], param.mode, param.factor());
    });
  });
}

template <typename xpu>
void RowPairBackward(const NodeAttrs& attrs, const OpContext& ctx, const std::vector<TBlob>& inputs,
                     const std::vector<OpReqType>& req, const std::vector<TBlob>& outputs) {
  const RowPairParam& param = nnvm::get<RowPairParam>(attrs.parsed);
  for (int side = 0; side < 2; ++side) {
    MSHADOW_REAL_TYPE_SWITCH(outputs[side].type_flag_, DType, {
      MXNET_ASSIGN_REQ_SWITCH(req[side], Req, {
        mxnet_op::Kernel<row_pair_backward<Req>, xpu>::Launch(
            ctx.get_stream<xpu>(), outputs[side].Size(), outputs[side].dptr<DType>(), inputs[0].dptr<DType>(),
            inputs[1 + side].dptr<DType>(), inputs[2 - side].dptr<DType>(), inputs[1].shape_[1], param.mode,
            param.factor());
      });
    });
  }
}

}  // namespace op
}  // namespace mxnet
