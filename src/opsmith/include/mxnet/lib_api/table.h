// What ABI 11 cannot say. Opsmith's runtime looks for this table beside the entry points; MXNet never does.
#pragma once

extern "C" {

// A later version only adds members at the end, so a host reads those that the version has.
struct OpsmithTable {
  int version;  // 1
  // Whether the operator's results depend on its arguments alone, and its calls may overlap.
  int (*is_pure)(int operator_index);
  // Whether all of the operator's inputs and outputs are sure to have one shape.
  int (*has_one_shape)(int operator_index);
  // Whether a state's class overrides Backward.
  int (*has_backward)(const void* state);
  // Frees what _partCallCreateSelector made.
  void (*destroy_selector)(void* selector);
};

const OpsmithTable* _opsmithTable();

}  // extern "C"

namespace opsmith {
namespace internal {

// The function that a state's Backward leads to. An object starts with the address of its virtual functions,
// and a state's are two destructors, Forward and Backward: GCC and Clang agree on that on every platform.
static inline const void* backwardOf(const void* state) {
  const void* const* functions;
  __builtin_memcpy(&functions, state, sizeof functions);
  return functions[3];
}

}  // namespace internal
}  // namespace opsmith
