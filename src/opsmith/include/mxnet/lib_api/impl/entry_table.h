// The library's side of table.h.
#pragma once

#include "../table.h"
#include "entry_graphs.h"

namespace opsmith {
namespace internal {

OPSMITH_LOCAL int isPure(int operator_index) {
  return Declaration::isPure(registry<CustomOp>().get(operator_index));
}

OPSMITH_LOCAL int hasOneShape(int operator_index) {
  const CustomOp& op = registry<CustomOp>().get(operator_index);
  return !op.infer_shape || op.infer_shape == sameShape;
}

struct PRIVATE_SYMBOL StateWithoutBackward : mxnet::ext::CustomStatefulOp {
  using Tensors = std::vector<mxnet::ext::MXTensor>;
  mxnet::ext::MXReturnValue Forward(Tensors*, Tensors*, const mxnet::ext::OpResource&) override {
    return mxnet::ext::MX_FAIL;
  }
};

// C++ cannot ask whether a method is overridden, but the table of virtual functions shows it.
OPSMITH_LOCAL int hasBackward(const void* state) {
  const StateWithoutBackward plain;
  return backwardOf(state) != backwardOf(&plain);
}

extern "C" OPSMITH_EXPORT const OpsmithTable* _opsmithTable() {
  static const OpsmithTable table = {1, isPure, hasOneShape, hasBackward, destroySelector};
  return &table;
}

}  // namespace internal
}  // namespace opsmith
