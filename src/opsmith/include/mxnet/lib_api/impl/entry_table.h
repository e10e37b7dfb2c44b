// The library's side of table.h.
#ifndef MXNET_LIB_API_IMPL_ENTRY_TABLE_H_
#define MXNET_LIB_API_IMPL_ENTRY_TABLE_H_

#include "../table.h"
#include "entry_graphs.h"

namespace opsmith {
namespace internal {

OPSMITH_LOCAL int isPure(int operator_index) {
  return Declaration::isPure(mxnet::ext::Registry<mxnet::ext::CustomOp>::get()->get(operator_index));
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

}  // namespace internal
}  // namespace opsmith

extern "C" OPSMITH_EXPORT const OpsmithTable* _opsmithTable() {
  using namespace opsmith::internal;
  static const OpsmithTable table = {1, isPure, hasBackward, destroySelector};
  return &table;
}

#endif  // MXNET_LIB_API_IMPL_ENTRY_TABLE_H_
