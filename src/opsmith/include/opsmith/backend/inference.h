// Inference: merging what is known about shapes and dtypes, in both directions.
#pragma once

#include <vector>

#include "registration.h"

namespace mxnet::op {
namespace detail {

struct Conflict : dmlc::Error {
  using dmlc::Error::Error;
};

OPSMITH_SUPPORT void merge(TShape* known, const TShape& found);
OPSMITH_SUPPORT void merge(int* known, int found);
OPSMITH_SUPPORT bool make_all_equal(ShapeVector* inputs, ShapeVector* outputs);
OPSMITH_SUPPORT bool make_all_equal(std::vector<int>* inputs, std::vector<int>* outputs);
OPSMITH_SUPPORT void expect_count(const char* what, size_t count, int expected);

}  // namespace detail

/// Shape inference for an operator whose inputs and outputs all have one shape. A count of -1 allows any.
template <int kInputs, int kOutputs>
bool ElemwiseShape(const NodeAttrs&, ShapeVector* inputs, ShapeVector* outputs) {
  detail::expect_count("inputs", inputs->size(), kInputs);
  detail::expect_count("outputs", outputs->size(), kOutputs);
  return detail::make_all_equal(inputs, outputs);
}

/// Dtype inference for an operator whose inputs and outputs all have one dtype. A count of -1 allows any.
template <int kInputs, int kOutputs>
bool ElemwiseType(const NodeAttrs&, std::vector<int>* inputs, std::vector<int>* outputs) {
  detail::expect_count("inputs", inputs->size(), kInputs);
  detail::expect_count("outputs", outputs->size(), kOutputs);
  return detail::make_all_equal(inputs, outputs);
}

}  // namespace mxnet::op

/// Merges a shape into `shapes[index]`: unknown parts are filled in, and a contradiction fails the call.
#define SHAPE_ASSIGN_CHECK(shapes, index, ...)                                     \
  {                                                                                \
    ::mxnet::op::detail::merge(&(shapes).at(index), ::mxnet::TShape(__VA_ARGS__)); \
  }

/// Merges a dtype into `types[index]`: an unknown one is filled in, and a contradiction fails the call.
#define TYPE_ASSIGN_CHECK(types, index, type)             \
  {                                                       \
    ::mxnet::op::detail::merge(&(types).at(index), type); \
  }
