// f(x) = a x^2 + b x + c, element by element: the parts that are the same on every device.
#ifndef QUADRATIC_OP_INL_H_
#define QUADRATIC_OP_INL_H_

#include <opsmith/backend.h>

#include <vector>

namespace mxnet::op {

// [parameters-start]
struct QuadraticParam : dmlc::Parameter<QuadraticParam> {
  float a, b, c;
  DMLC_DECLARE_PARAMETER(QuadraticParam) {
    DMLC_DECLARE_FIELD(a).set_default(0).describe("The factor of x squared.");
    DMLC_DECLARE_FIELD(b).set_default(0).describe("The factor of x.");
    DMLC_DECLARE_FIELD(c).set_default(0).describe("The constant.");
  }
};
// [parameters-end]

// [shape-start]
inline bool QuadraticShape(const NodeAttrs&, ShapeVector* inputs, ShapeVector* outputs) {
  SHAPE_ASSIGN_CHECK(*outputs, 0, inputs->at(0));
  SHAPE_ASSIGN_CHECK(*inputs, 0, outputs->at(0));
  return shape_is_known(outputs->at(0));  // whether there is nothing left to find
}
// [shape-end]

// [type-start]
inline bool QuadraticType(const NodeAttrs&, std::vector<int>* inputs, std::vector<int>* outputs) {
  TYPE_ASSIGN_CHECK(*outputs, 0, inputs->at(0));
  TYPE_ASSIGN_CHECK(*inputs, 0, outputs->at(0));
  return outputs->at(0) != -1;
}
// [type-end]

// [forward-kernel-start]
template <int req>
struct quadratic_forward {
  template <typename DType>
  MSHADOW_XINLINE static void Map(index_t i, DType* y, const DType* x, QuadraticParam p) {
    KERNEL_ASSIGN(y[i], req, (p.a * x[i] + p.b) * x[i] + p.c);
  }
};
// [forward-kernel-end]

// [forward-start]
template <typename xpu>
void QuadraticForward(const NodeAttrs& attrs, const OpContext& ctx, const std::vector<TBlob>& inputs,
                      const std::vector<OpReqType>& req, const std::vector<TBlob>& outputs) {
  const QuadraticParam& param = nnvm::get<QuadraticParam>(attrs.parsed);
  const TBlob& x = inputs[0];
  const TBlob& y = outputs[0];
  MSHADOW_TYPE_SWITCH(y.type_flag_, DType, {
    MXNET_ASSIGN_REQ_SWITCH(req[0], kReq, {
      using Kernel = mxnet_op::Kernel<quadratic_forward<kReq>, xpu>;
      Kernel::Launch(ctx.get_stream<xpu>(), y.Size(), y.dptr<DType>(), x.dptr<DType>(), param);
    });
  });
}
// [forward-end]

// [backward-start]
template <int req>
struct quadratic_backward {
  template <typename DType>
  MSHADOW_XINLINE static void Map(index_t i, DType* dx, const DType* dy, const DType* x, QuadraticParam p) {
    KERNEL_ASSIGN(dx[i], req, dy[i] * (2 * p.a * x[i] + p.b));
  }
};

template <typename xpu>
void QuadraticBackward(const NodeAttrs& attrs, const OpContext& ctx, const std::vector<TBlob>& inputs,
                       const std::vector<OpReqType>& req, const std::vector<TBlob>& outputs) {
  CHECK_EQ(inputs.size(), 2) << "expected the output's gradient, then the input";
  const QuadraticParam& param = nnvm::get<QuadraticParam>(attrs.parsed);
  const TBlob& dy = inputs[0];
  const TBlob& x = inputs[1];
  const TBlob& dx = outputs[0];
  MSHADOW_TYPE_SWITCH(dx.type_flag_, DType, {
    MXNET_ASSIGN_REQ_SWITCH(req[0], kReq, {
      using Kernel = mxnet_op::Kernel<quadratic_backward<kReq>, xpu>;
      Kernel::Launch(ctx.get_stream<xpu>(), dx.Size(), dx.dptr<DType>(), dy.dptr<DType>(), x.dptr<DType>(),
                     param);
    });
  });
}
// [backward-end]

}  // namespace mxnet::op

#endif  // QUADRATIC_OP_INL_H_
