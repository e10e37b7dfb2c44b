// The ready-made callbacks and attribute readers.
#ifndef MXNET_LIB_API_IMPL_READY_MADE_H_
#define MXNET_LIB_API_IMPL_READY_MADE_H_

#include "../ready_made.h"
#include "attributes.h"

namespace opsmith {
namespace internal {

OPSMITH_LOCAL std::string tupleText(const std::vector<std::string>& items) {
  return "(" + commaList(items) + (items.size() == 1 ? ",)" : ")");
}

// Adds what `shape` knows to `merged`, unless the two disagree.
OPSMITH_LOCAL bool mergeShape(const std::vector<unsigned int>& shape, std::vector<unsigned int>* merged) {
  if (shape.empty()) return true;
  if (merged->empty()) *merged = shape;
  if (merged->size() != shape.size()) return false;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    unsigned int& dim = (*merged)[axis];
    if (dim == unknown_dim) dim = shape[axis];
    if (shape[axis] != unknown_dim && shape[axis] != dim) return false;
  }
  return true;
}

}  // namespace internal

OPSMITH_LOCAL std::string shapeText(const std::vector<unsigned int>& shape) {
  std::vector<std::string> dims;
  for (unsigned int dim : shape) dims.push_back(dim == unknown_dim ? "?" : internal::concat(dim));
  return internal::tupleText(dims);
}

OPSMITH_LOCAL std::string shapeText(const std::vector<int64_t>& shape) {
  std::vector<std::string> dims;
  for (int64_t dim : shape) dims.push_back(internal::concat(dim));
  return internal::tupleText(dims);
}

OPSMITH_LOCAL const char* dtypeName(int dtype) {
  // Those after int64 exist in MXNet, though not for extensions.
  static const char* const names[] = {"float32", "float64", "float16", "uint8",  "int32",  "int8",    "int64",
                                      "bool",    "int16",   "uint16",  "uint32", "uint64", "bfloat16"};
  const int count = sizeof(names) / sizeof(names[0]);
  return dtype >= 0 && dtype < count ? names[dtype] : "unknown";
}

OPSMITH_LOCAL mxnet::ext::MXReturnValue sameShape(const Attrs&, Shapes* inputs, Shapes* outputs) {
  std::vector<unsigned int> merged;
  for (const auto& shape : *inputs) {
    if (internal::mergeShape(shape, &merged)) continue;
    std::vector<std::string> given;
    for (const auto& each : *inputs) given.push_back(shapeText(each));
    internal::MessageRing::get().add()
        << "all inputs must have the same shape, got " << internal::commaList(given);
    return mxnet::ext::MX_FAIL;
  }
  for (auto& shape : *inputs) shape = merged;
  for (auto& shape : *outputs) shape = merged;
  return mxnet::ext::MX_SUCCESS;
}

OPSMITH_LOCAL mxnet::ext::MXReturnValue sameDType(const Attrs&, std::vector<int>* inputs,
                                                  std::vector<int>* outputs) {
  int common = inputs->empty() ? mxnet::ext::kFloat32 : -1;
  for (int dtype : *inputs) {
    if (common == -1) common = dtype;
    if (dtype == -1 || dtype == common) continue;
    internal::MessageRing::get().add()
        << "all inputs must have the same dtype, got " << dtypeName(common) << " and " << dtypeName(dtype);
    return mxnet::ext::MX_FAIL;
  }
  for (int& dtype : *inputs) dtype = common;
  for (int& dtype : *outputs) dtype = common;
  return mxnet::ext::MX_SUCCESS;
}

OPSMITH_LOCAL double floatAttr(const Attrs& attrs, const char* name) {
  return internal::readAttr(attrs, name, internal::AttrType::kFloat).real;
}

OPSMITH_LOCAL int64_t intAttr(const Attrs& attrs, const char* name) {
  return internal::readAttr(attrs, name, internal::AttrType::kInt).integer;
}

OPSMITH_LOCAL bool boolAttr(const Attrs& attrs, const char* name) {
  return internal::readAttr(attrs, name, internal::AttrType::kBool).integer != 0;
}

OPSMITH_LOCAL std::string stringAttr(const Attrs& attrs, const char* name) {
  return internal::readAttr(attrs, name, internal::AttrType::kString).text;
}

OPSMITH_LOCAL std::vector<int64_t> shapeAttr(const Attrs& attrs, const char* name) {
  return internal::readAttr(attrs, name, internal::AttrType::kShape).shape;
}

}  // namespace opsmith

#endif  // MXNET_LIB_API_IMPL_READY_MADE_H_
