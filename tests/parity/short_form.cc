// Short-form operators of the two kinds for which MXNet's default storage inference fails.
#include "mxnet/lib_api.h"

using namespace mxnet::ext;

REGISTER_OP(short_ramp)
    .intAttr("length", opsmith::required, "The number of elements.")
    .floatAttr("step", 0.5, "The distance between neighbours.")
    .setInferShape([](const opsmith::Attrs& attrs, opsmith::Shapes*, opsmith::Shapes* outputs) {
      outputs->at(0) = {static_cast<unsigned int>(opsmith::intAttr(attrs, "length"))};
      return MX_SUCCESS;
    })
    .setInferType([](const opsmith::Attrs&, std::vector<int>*, std::vector<int>* outputs) {
      outputs->at(0) = kFloat32;
      return MX_SUCCESS;
    })
    .forward([](auto call) {
      const auto y = call.output(0);
      for (int64_t i = 0; i < y.size(); ++i) y[i] = i * call.floatAttr("step");
    });

REGISTER_OP(short_accumulate).input("data").mutableInput("total").forward([](auto call) {
  const auto total = call.mutableInput(1);
  for (int64_t i = 0; i < total.size(); ++i) call.output(0)[i] = total[i] += call.input(0)[i];
});
