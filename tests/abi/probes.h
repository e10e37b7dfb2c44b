// What the probe libraries share. They use only MXNet's API and C++11, so the wheel's header builds them too.
#pragma once

#include <algorithm>

#include "mxnet/lib_api.h"

using namespace mxnet::ext;

using Attrs = std::unordered_map<std::string, std::string>;
using Shapes = std::vector<std::vector<unsigned int>>;
using Codes = std::vector<int>;
using Tensors = std::vector<MXTensor>;

constexpr unsigned int kUnknownDim = 0xFFFFFFFF;

inline int number(const Attrs& attrs, const char* name) { return std::stoi(attrs.at(name)); }

template <int Inputs, int Outputs = 1>
MXReturnValue counts(const Attrs&, int* inputs, int* outputs) {
  *inputs = Inputs;
  *outputs = Outputs;
  return MX_SUCCESS;
}

template <typename T>
MXReturnValue likeFirst(const Attrs&, std::vector<T>* inputs, std::vector<T>* outputs) {
  std::fill(outputs->begin(), outputs->end(), inputs->at(0));
  return MX_SUCCESS;
}

template <int Code>
MXReturnValue always(const Attrs&, Codes*, Codes* outputs) {
  outputs->at(0) = Code;
  return MX_SUCCESS;
}

template <unsigned int Length>
MXReturnValue vectorOf(const Attrs&, Shapes*, Shapes* outputs) {
  outputs->at(0) = {Length};
  return MX_SUCCESS;
}

// Writes numbers to the int64 output, and zeros after them.
inline MXReturnValue report(Tensors* outputs, std::vector<int64_t> numbers) {
  numbers.resize(outputs->at(0).size());
  std::copy(numbers.begin(), numbers.end(), outputs->at(0).data<int64_t>());
  return MX_SUCCESS;
}

// A kernel whose first output is its first input times a factor.
template <int Factor>
MXReturnValue times(const Attrs&, Tensors* inputs, Tensors* outputs, const OpResource&) {
  const float* x = inputs->at(0).data<float>();
  for (int64_t i = 0; i < outputs->at(0).size(); ++i) outputs->at(0).data<float>()[i] = Factor * x[i];
  return MX_SUCCESS;
}

// Registrations to be completed. A setter may be called again, to replace what these chose.
#define REGISTER_ELEMENTWISE(name) \
  REGISTER_OP(name).setParseAttrs(counts<1>).setInferType(likeFirst).setInferShape(likeFirst)
#define REGISTER_REPORT(name, inputs, length) \
  REGISTER_OP(name).setParseAttrs(counts<inputs>).setInferType(always<kInt64>).setInferShape(vectorOf<length>)
// MXNet cannot run an operator that has neither an input nor storage inference.
#define REGISTER_SOURCE(name, length) REGISTER_REPORT(name, 0, length).setInferSType(always<kDefaultStorage>)
