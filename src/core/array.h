// An array: a spec and the memory behind it. Copying an Array copies the handle, not the values.
#pragma once

#include "device.h"
#include "error.h"
#include "spec.h"
#include "storage.h"

namespace opsmith {

struct SparseParts;

class Array {
 public:
  Array() = default;  // no array; Python sees None

  // Dense values are uninitialised. A sparse array starts as all zeros.
  static Array allocate(Spec spec, int device = 0);
  // Dense, on existing memory.
  static Array on(std::shared_ptr<Storage> storage, size_t offset, Spec spec, int device = 0);

  // Dense, on this array's memory from `offset` bytes on. Throws unless it fits.
  Array view(Spec spec, size_t offset = 0) const;
  // The spec without the memory, to stand in for a value that nobody will read.
  Array hollow() const { return on(nullptr, 0, spec(), device()); }

  explicit operator bool() const { return body_ != nullptr; }
  const Spec& spec() const { return body_->spec; }
  const Dims& shape() const { return spec().shape; }
  int dtype() const { return spec().dtype; }
  int stype() const { return spec().stype; }
  int device() const { return body_->device; }
  bool on_gpu() const { return is_gpu(device()); }  // then only that GPU can follow data()
  int64_t size() const { return body_->size; }

  // A sparse array's own storage is empty, and only keeps its version.
  const std::shared_ptr<Storage>& storage() const { return body_->storage; }
  char* data() const { return storage() ? storage()->data() + body_->offset : nullptr; }
  size_t bytes() const { return stype() == kDense && storage() ? size() * item_size(dtype()) : 0; }

  // Every handle of a sparse array sees the parts change: a kernel decides their sizes as it runs.
  SparseParts& parts() const;
  // Replaces the parts with uninitialised ones for this many stored values (CSR) or rows (row-sparse).
  void allocate_parts(int64_t stored) const;

  // Whether this handle is the only way to reach the array and its memory.
  bool is_sole_owner() const { return body_.use_count() == 1 && storage().use_count() == 1; }

  // Whether another array is a view of the same memory.
  bool has_other_views() const { return storage().use_count() > 1; }

  bool overlaps(const Array& other) const;
  void require_writable() const;

 private:
  struct Body {
    Spec spec;
    int64_t size;
    int device;
    std::shared_ptr<Storage> storage;
    size_t offset;
    std::shared_ptr<SparseParts> parts;
  };
  std::shared_ptr<Body> body_;
};

struct SparseParts {
  Array values;
  Array indices;  // int64: the column of each value (CSR), or the number of each stored row (row-sparse)
  Array indptr;   // int64, CSR only: where each row starts among the values
};

}  // namespace opsmith
