// The bodies behind check.h, shape.h, tensor.h and inference.h.
#pragma once

#include <algorithm>
#include <exception>

#include "../../../mxnet/lib_api/common/dtypes.h"
#include "../../../mxnet/lib_api/common/shapes.h"
#include "../inference.h"

namespace dmlc::detail {

OPSMITH_SUPPORT Message::Message(const char* file, int line, bool fatal)
    : fatal_(fatal), exceptions_before_(std::uncaught_exceptions()) {
  text_ << file << ":" << line << ": ";
}

OPSMITH_SUPPORT Message::~Message() noexcept(false) {
  // If composing the message threw, a second exception would end the process.
  if (std::uncaught_exceptions() > exceptions_before_) return;
  if (fatal_) throw Error(text_.str());
  std::cerr << text_.str() << std::endl;
}

}  // namespace dmlc::detail

namespace mshadow {

OPSMITH_SUPPORT const char* dtype_string(int flag) { return opsmith::common::dtypeName(flag); }

}  // namespace mshadow

namespace mxnet {

OPSMITH_SUPPORT TShape::TShape(int ndim, dim_t value) {
  if (ndim < -1 || ndim > OPSMITH_MAX_RANK) {
    throw dmlc::Error("a shape has at most " OPSMITH_QUOTE(OPSMITH_MAX_RANK) " axes, not " +
                      std::to_string(ndim));
  }
  shape_.rank = ndim;
  std::fill(begin(), end(), value);
}

OPSMITH_SUPPORT int TShape::checked(int axis) const {
  if (axis >= 0 && axis < ndim()) return axis;
  throw dmlc::Error("there is no axis " + std::to_string(axis) + " in shape " + dmlc::detail::to_text(*this));
}

OPSMITH_SUPPORT size_t TShape::ProdShape(int first, int last) const {
  size_t product = 1;
  for (int axis = first; axis < last; ++axis) product *= std::max<dim_t>((*this)[axis], 0);
  return product;
}

OPSMITH_SUPPORT bool TShape::operator==(const TShape& other) const {
  return ndim() == other.ndim() && std::equal(begin(), end(), other.begin());
}

OPSMITH_SUPPORT std::ostream& operator<<(std::ostream& stream, const TShape& shape) {
  return stream << (shape.ndim() < 0 ? "?" : opsmith::common::tupleText(shape));
}

OPSMITH_SUPPORT bool shape_is_known(const TShape& shape) {
  return shape.ndim() >= 0 && std::all_of(shape.begin(), shape.end(), [](dim_t dim) { return dim >= 0; });
}

OPSMITH_SUPPORT bool shape_is_known(const ShapeVector& shapes) {
  return std::all_of(shapes.begin(), shapes.end(), [](const TShape& shape) { return shape_is_known(shape); });
}

OPSMITH_SUPPORT void TBlob::expect_type(int flag) const {
  if (flag == type_flag_) return;
  throw dmlc::Error(std::string("the kernel reads an array of ") + mshadow::dtype_string(type_flag_) +
                    " as " + mshadow::dtype_string(flag));
}

}  // namespace mxnet

namespace mxnet::op::detail {

OPSMITH_SUPPORT void merge(TShape* known, const TShape& found) {
  if (known->ndim() < 0) *known = found;
  if (found.ndim() < 0 || opsmith::common::mergeDims(found, known)) return;
  throw Conflict(opsmith::common::concat("shapes ", *known, " and ", found, " must be the same"));
}

OPSMITH_SUPPORT void merge(int* known, int found) {
  if (*known < 0) *known = found;
  if (found < 0 || found == *known) return;
  throw Conflict(std::string("dtypes ") + mshadow::dtype_string(*known) + " and " +
                 mshadow::dtype_string(found) + " must be the same");
}

template <typename T>
T spread(T common, std::vector<T>* inputs, std::vector<T>* outputs) {
  for (const T& value : *inputs) merge(&common, value);
  for (const T& value : *outputs) merge(&common, value);
  std::fill(inputs->begin(), inputs->end(), common);
  std::fill(outputs->begin(), outputs->end(), common);
  return common;
}

OPSMITH_SUPPORT bool make_all_equal(ShapeVector* inputs, ShapeVector* outputs) {
  return shape_is_known(spread(TShape(), inputs, outputs));
}

OPSMITH_SUPPORT bool make_all_equal(std::vector<int>* inputs, std::vector<int>* outputs) {
  return spread(-1, inputs, outputs) >= 0;
}

OPSMITH_SUPPORT void expect_count(const char* what, size_t count, int expected) {
  if (expected < 0 || count == static_cast<size_t>(expected)) return;
  throw Conflict("the inference function was made for " + std::to_string(expected) + " " + what +
                 ", but the operator has " + std::to_string(count));
}

}  // namespace mxnet::op::detail
