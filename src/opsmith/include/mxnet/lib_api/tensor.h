// Arrays as a callback sees them. The host owns their memory.
#pragma once

#include "config.h"
#include "dlpack_types.h"

namespace mxnet {
namespace ext {
inline namespace opsmith_abi11 {

/// The type of an array's elements. Type inference passes these as `int`, with -1 for "not known yet".
enum MXDType {
  kFloat32 = 0,
  kFloat64 = 1,
  kFloat16 = 2,
  kUint8 = 3,
  kInt32 = 4,
  kInt8 = 5,
  kInt64 = 6,
  kUNSET = 100
};

/// How an array is stored: dense, as a subset of its rows, or as compressed sparse rows.
enum MXStorageType { kDefaultStorage = 0, kRowSparseStorage = 1, kCSRStorage = 2 };

/// A device.
struct MXContext {
  /// No device: the type is `"error"` and the index -1.
  MXContext();
  /// The device of this type and index.
  explicit MXContext(std::string type, int index);
  explicit MXContext(const char* type, int index);
  /// The CPU, with index 0 or with this one.
  static MXContext CPU();
  static MXContext CPU(int index);
  /// The first GPU, or the one with this index.
  static MXContext GPU();
  static MXContext GPU(int index);

  /// `"cpu"` or `"gpu"`.
  std::string dev_type;
  /// Which device of that type.
  int dev_id;
};

/// The parts of a sparse array, reached with `tensor.data<MXSparse>()`.
/// An output has none until `OpResource::alloc_sparse` gives it some.
struct MXSparse {
  /// Points at existing parts. The array is CSR if `row_starts` is given, and row-sparse otherwise.
  void set(void* values, const int64_t* dims, int ndim, void* index_data, int64_t index_count,
           void* row_starts = nullptr, int64_t row_start_count = 0);

  /// The stored values: single elements for CSR, whole rows for row-sparse.
  void* data = nullptr;
  /// The number of elements in `data`.
  int64_t data_len = 0;
  /// For CSR the column of each value; for row-sparse the number of each stored row, ascending.
  int64_t* indices = nullptr;
  /// The number of elements in `indices`.
  int64_t indices_len = 0;
  /// CSR only: row `r` owns the values from `indptr[r]` up to `indptr[r + 1]`.
  int64_t* indptr = nullptr;
  /// The number of elements in `indptr`: one more than there are rows.
  int64_t indptr_len = 0;
};

/// A borrowed array. Copying it copies the description, not the elements.
struct MXTensor {
  /// A tensor with no memory, whose dtype is `kUNSET`.
  MXTensor();
  /// Describes existing memory.
  MXTensor(void* memory, std::vector<int64_t> dims, MXDType type, size_t version, MXContext device,
           MXStorageType storage = kDefaultStorage);
  MXTensor(const MXTensor& other);
  MXTensor& operator=(const MXTensor& other);
  ~MXTensor();

  /// Makes this tensor describe other memory.
  void setTensor(void* memory, MXDType type, const int64_t* dims, int ndim, size_t version, MXContext device,
                 MXStorageType storage);
  /// Brings `dltensor` up to date after a field was changed by hand.
  void setDLTensor();

  /// The elements, compact and in row-major order. Nothing checks that `T` matches `dtype`.
  template <typename T>
  T* data() {
    return static_cast<T*>(data_ptr);
  }
  template <typename T>
  const T* data() const {
    return static_cast<const T*>(data_ptr);
  }
  /// The product of the dimensions.
  int64_t size() const;
  /// Whether both describe the same memory in the same way, with no write in between.
  bool isSame(const MXTensor& other) const;

  /// The first element, or an `MXSparse` if the array is sparse.
  void* data_ptr;
  /// The dimensions; for a sparse array, those of its dense form.
  std::vector<int64_t> shape;
  /// The type of the elements.
  MXDType dtype;
  /// Changes whenever the array is written.
  size_t verID;
  /// The device that holds the memory.
  MXContext ctx;
  /// The same dense array, for code that speaks DLPack.
  DLTensor dltensor;
  /// Dense or sparse.
  MXStorageType stype;
};

}  // namespace opsmith_abi11
}  // namespace ext
}  // namespace mxnet
