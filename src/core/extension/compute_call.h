// One forward or backward call of an extension: the arrays in the ABI's form, and the memory that the
// kernel asks for while it runs.
#pragma once

#include <memory>

#include "array.h"
#include "extension/library.h"
#include "random.h"

namespace opsmith::extension {

// A list of arrays, spread over the ABI's parallel arrays.
class TensorColumns {
 public:
  TensorColumns(const std::vector<Array>& arrays, bool are_outputs);

  int count;
  const int64_t** shapes;
  const char** devices;
  void **data, **indices, **indptr;
  int *ranks, *dtypes, *stypes, *device_indices;
  int64_t *indices_lengths, *indptr_lengths;
  size_t* versions;

 private:
  // The columns of a usual call fit in `space_`, so that it allocates nothing.
  static constexpr size_t kColumns = 12, kWidestEntry = 8, kUsualCount = 8;
  alignas(kWidestEntry) std::byte space_[kColumns * kWidestEntry * kUsualCount];
  std::unique_ptr<std::byte[]> more_space_;
};

class ComputeCall {
 public:
  ComputeCall(const std::vector<Array>& inputs, const std::vector<Array>& outputs, int device);

  // `first` are the arguments in which the stateless and the stateful entry point differ.
  template <typename EntryPoint, typename... First>
  void run(const Library& library, const char* callback, EntryPoint* entry_point, First... first) {
    try {
      library.call(callback, [&] {
        return entry_point(first..., in_.shapes, in_.ranks, in_.data, in_.dtypes, in_.versions, in_.devices,
                           in_.device_indices, in_.count, out_.shapes, out_.ranks, out_.data, out_.dtypes,
                           out_.versions, out_.devices, out_.device_indices, out_.count, allocate_workspace,
                           this, allocate_workspace, this, nullptr, allocate_sparse, this, in_.stypes,
                           out_.stypes, in_.indices, out_.indices, in_.indptr, out_.indptr,
                           in_.indices_lengths, out_.indices_lengths, in_.indptr_lengths, out_.indptr_lengths,
                           random::states(device_), nullptr);
      });
      check_sparse_outputs();
    } catch (const Error&) {
      clear_sparse_outputs();  // half-written indices must not be followed later
      throw;
    }
  }

 private:
  // These throw through the library, as MXNet's do: the ABI has no other way to refuse.
  static void* allocate_workspace(void* self, int bytes);
  static void allocate_sparse(void* self, int output, int indices_length, int indptr_length, void** values,
                              int64_t** indices, int64_t** indptr);

  void check_sparse_outputs() const;
  void clear_sparse_outputs() const;

  const std::vector<Array>& outputs_;
  int device_;
  TensorColumns in_, out_;
  std::vector<Array> workspace_;
};

}  // namespace opsmith::extension
