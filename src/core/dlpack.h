// DLPack 1.x: the structs through which frameworks lend each other memory, and our side of the exchange.
#pragma once

#include "array.h"

namespace opsmith::dlpack {

constexpr int32_t kCpu = 1, kCuda = 2;
constexpr uint32_t kMajorVersion = 1;
constexpr uint64_t kReadOnly = 1, kIsCopy = 2;

// [structs-start]
struct Tensor {
  void* data;
  int32_t device_type, device_index;
  int32_t rank;
  uint8_t type_code, type_bits;  // code 0 is a signed integer, 1 an unsigned one, 2 a float
  uint16_t type_lanes;           // 1, unless an element is a vector
  int64_t* shape;
  int64_t* strides;      // in elements, not bytes; null means compact and row-major
  uint64_t byte_offset;  // from `data` to the first element
};

// A loan. The borrower calls `deleter` exactly once, and until then the lender keeps the memory alive.
struct VersionedLoan {
  uint32_t major_version, minor_version;  // first, so that they can be read whatever follows
  void* context;                          // the lender's own business
  void (*deleter)(VersionedLoan* self);
  uint64_t flags;  // kReadOnly, kIsCopy
  Tensor tensor;
};
// [structs-end]

// The form before DLPack 1.0, and the only one that MXNet knows.
struct LegacyLoan {
  Tensor tensor;
  void* context;
  void (*deleter)(LegacyLoan* self);
};

// An exchange that cannot be made. Python sees a BufferError, as the array API standard asks.
struct Refusal : std::runtime_error {
  using std::runtime_error::runtime_error;
};

VersionedLoan* lend_versioned(const Array& array, bool is_copy);
LegacyLoan* lend_legacy(const Array& array);

// Our number for the tensor's device. Throws Refusal if it is one that we cannot use.
int usable_device(const Tensor& tensor);
// Throws Refusal unless `borrow` would succeed. Until then the loan is still the lender's to clean up.
void check_borrowable(const Tensor& tensor, std::optional<bool> copy);
// Takes over the loan. `copy` means always, never, or (without a value) only if the layout demands it.
Array borrow(const Tensor& tensor, bool read_only, std::optional<bool> copy, std::function<void()> give_back);

}  // namespace opsmith::dlpack
