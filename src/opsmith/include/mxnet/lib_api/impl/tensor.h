// Devices, sparse parts and tensors.
#pragma once

#include "../common/dtypes.h"
#include "../ready_made.h"
#include "../tensor.h"
#include "errors.h"

namespace opsmith {
namespace internal {

// For a device's three letters, this is several times quicker than a call to strcmp.
OPSMITH_LOCAL bool isSameName(const char* a, const char* b) {
  while (*a && *a == *b) ++a, ++b;
  return *a == *b;
}

__attribute__((cold, noreturn)) OPSMITH_LOCAL void refuseDType(int dtype) {
  throw std::invalid_argument(concat("an extension cannot take arrays of dtype ", dtypeName(dtype)));
}

OPSMITH_LOCAL DLDataType dlpackType(int dtype) {
  if (common::hasDType(dtype)) {
    const common::DTypeRow& row = common::kDTypes[dtype];
    return {static_cast<uint8_t>(row.kind), static_cast<uint8_t>(8 * row.size), 1};
  }
  if (dtype != mxnet::ext::kUNSET) refuseDType(dtype);
  return {kDLInt, 0, 1};
}

OPSMITH_LOCAL DLDeviceType dlpackDevice(const std::string& type) {
  // By number, because DLPack has renamed some. MXNet spells Vulkan with a c.
  static const struct {
    const char* name;
    int code;
  } devices[] = {{"cpu", 1},   {"gpu", 2}, {"opencl", 4}, {"vulcan", 7},
                 {"metal", 8}, {"vpi", 9}, {"rocm", 10}};
  for (const auto& device : devices) {
    if (isSameName(type.c_str(), device.name)) return static_cast<DLDeviceType>(device.code);
  }
  return kDLExtDev;
}

}  // namespace internal
}  // namespace opsmith

namespace mxnet {
namespace ext {

OPSMITH_LOCAL MXContext::MXContext() : MXContext("error", -1) {}
OPSMITH_LOCAL MXContext::MXContext(std::string type, int index) : dev_type(std::move(type)), dev_id(index) {}
OPSMITH_LOCAL MXContext::MXContext(const char* type, int index) : dev_type(type), dev_id(index) {}
OPSMITH_LOCAL MXContext MXContext::CPU() { return CPU(0); }
OPSMITH_LOCAL MXContext MXContext::CPU(int index) { return MXContext("cpu", index); }
OPSMITH_LOCAL MXContext MXContext::GPU() { return GPU(0); }
OPSMITH_LOCAL MXContext MXContext::GPU(int index) { return MXContext("gpu", index); }

OPSMITH_LOCAL void MXSparse::set(void* values, const int64_t* dims, int ndim, void* index_data,
                                 int64_t index_count, void* row_starts, int64_t row_start_count) {
  int64_t values_per_index = 1;
  if (!row_starts) {
    for (int axis = 1; axis < ndim; ++axis) values_per_index *= dims[axis];
  }
  data = values;
  data_len = index_count * values_per_index;
  indices = static_cast<int64_t*>(index_data);
  indices_len = index_count;
  indptr = static_cast<int64_t*>(row_starts);
  indptr_len = row_starts ? row_start_count : 0;
}

OPSMITH_LOCAL MXTensor::MXTensor() : MXTensor(nullptr, {}, kUNSET, 0, MXContext()) {}

OPSMITH_LOCAL MXTensor::MXTensor(void* memory, std::vector<int64_t> dims, MXDType type, size_t version,
                                 MXContext device, MXStorageType storage)
    : data_ptr(memory),
      shape(std::move(dims)),
      dtype(type),
      verID(version),
      ctx(std::move(device)),
      stype(storage) {
  setDLTensor();
}

// A copy's dltensor must point at the copy's own shape.
OPSMITH_LOCAL MXTensor::MXTensor(const MXTensor& other)
    : MXTensor(other.data_ptr, other.shape, other.dtype, other.verID, other.ctx, other.stype) {}

OPSMITH_LOCAL MXTensor& MXTensor::operator=(const MXTensor& other) {
  setTensor(other.data_ptr, other.dtype, other.shape.data(), static_cast<int>(other.shape.size()),
            other.verID, other.ctx, other.stype);
  return *this;
}

OPSMITH_LOCAL MXTensor::~MXTensor() {}

OPSMITH_LOCAL void MXTensor::setTensor(void* memory, MXDType type, const int64_t* dims, int ndim,
                                       size_t version, MXContext device, MXStorageType storage) {
  data_ptr = memory;
  shape = std::vector<int64_t>(dims, dims + (ndim > 0 ? ndim : 0));  // `dims` may point into `shape`.
  dtype = type;
  verID = version;
  ctx = std::move(device);
  stype = storage;
  setDLTensor();
}

OPSMITH_LOCAL void MXTensor::setDLTensor() {
  dltensor = DLTensor{data_ptr,
                      {opsmith::internal::dlpackDevice(ctx.dev_type), ctx.dev_id},
                      static_cast<int>(shape.size()),
                      opsmith::internal::dlpackType(dtype),
                      shape.data(),
                      /*strides=*/nullptr,
                      /*byte_offset=*/0};
}

OPSMITH_LOCAL int64_t MXTensor::size() const {
  int64_t count = 1;
  for (int64_t dim : shape) count *= dim;
  return count;
}

OPSMITH_LOCAL bool MXTensor::isSame(const MXTensor& other) const {
  const bool same_memory =
      data_ptr == other.data_ptr && ctx.dev_id == other.ctx.dev_id && ctx.dev_type == other.ctx.dev_type;
  const bool same_layout = shape == other.shape && dtype == other.dtype && stype == other.stype;
  return same_memory && same_layout && verID == other.verID;
}

}  // namespace ext
}  // namespace mxnet
