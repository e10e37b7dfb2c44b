// Operators that trust their callers, and say nothing when they are let down.
#include "mxnet/lib_api.h"

using namespace mxnet::ext;
using opsmith::Attrs;
using opsmith::Shapes;

MXReturnValue onlyFloat32(const Attrs&, std::vector<int>* inputs, std::vector<int>* outputs) {
  outputs->at(0) = kFloat32;
  return inputs->at(0) == kFloat32 ? MX_SUCCESS : MX_FAIL;
}

MXReturnValue parseTimes(const Attrs& attrs, int* num_inputs, int* num_outputs) {
  *num_inputs = *num_outputs = 1;
  return std::stoi(attrs.at("times")) > 0 ? MX_SUCCESS : MX_FAIL;
}

MXReturnValue repeatedShape(const Attrs& attrs, Shapes* inputs, Shapes* outputs) {
  outputs->at(0) = inputs->at(0);
  outputs->at(0).insert(outputs->at(0).begin(), std::stoi(attrs.at("times")));
  return MX_SUCCESS;
}

MXReturnValue repeat(const Attrs& attrs, std::vector<MXTensor>* inputs, std::vector<MXTensor>* outputs,
                     const OpResource&) {
  const int64_t size = inputs->at(0).size();
  const int times = attrs.count("times") ? std::stoi(attrs.at("times")) : 1;
  const float* x = inputs->at(0).data<float>();
  float* y = outputs->at(0).data<float>();
  for (int64_t i = 0; i < times * size; ++i) y[i] = x[i % size];
  return MX_SUCCESS;
}

REGISTER_OP(repeat_all)
    .setParseAttrs(parseTimes)
    .setInferType(onlyFloat32)
    .setInferShape(repeatedShape)
    .setForward(repeat, "cpu");

REGISTER_OP(forgets_shape)
    .setParseAttrs(opsmith::fixedCounts<1>)
    .setInferType(onlyFloat32)
    .setInferShape([](const Attrs&, Shapes*, Shapes*) { return MX_SUCCESS; })
    .setForward(repeat, "cpu");

REGISTER_OP(forgets_dtype)
    .setParseAttrs(opsmith::fixedCounts<1>)
    .setInferType([](const Attrs&, std::vector<int>*, std::vector<int>*) { return MX_SUCCESS; })
    .setInferShape(opsmith::sameShape)
    .setForward(repeat, "cpu");
