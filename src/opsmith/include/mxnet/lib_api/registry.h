// The lists of what a library offers, and the macros that add to them while it is being loaded.
#pragma once

#include "operator.h"
#include "partitioner.h"

namespace mxnet {
namespace ext {
inline namespace opsmith_abi11 {

/// This library's operators, partitioners or passes. Entries stay where they are for good.
template <class Entry>
class Registry {
 public:
  /// The one registry for this kind of entry.
  PRIVATE_SYMBOL static Registry* get();
  /// Adds an entry. The name is not copied.
  PRIVATE_SYMBOL Entry& add(const char* name);
  /// The number of entries.
  PRIVATE_SYMBOL int size();
  /// The entry at this position.
  PRIVATE_SYMBOL Entry& get(int index);

 private:
  Registry() = default;

  std::vector<Entry*> entries_;
};

template <class Entry>
Registry<Entry>* Registry<Entry>::get() {
  static Registry* const registry = new Registry;  // Never destroyed: a host may call in while exiting.
  return registry;
}

template <class Entry>
Entry& Registry<Entry>::add(const char* name) {
  entries_.push_back(new Entry(name));
  return *entries_.back();
}

template <class Entry>
int Registry<Entry>::size() {
  return static_cast<int>(entries_.size());
}

template <class Entry>
Entry& Registry<Entry>::get(int index) {
  return *entries_.at(index);
}

#ifdef OPSMITH_PREBUILT_SUPPORT
extern template class Registry<CustomOp>;
extern template class Registry<CustomPartitioner>;
extern template class Registry<CustomPass>;
#endif

}  // namespace opsmith_abi11
}  // namespace ext
}  // namespace mxnet

#define OPSMITH_REGISTER_(Entry, name)                                                                  \
  static ::mxnet::ext::Entry& MX_STR_CONCAT(opsmith_registered_, __COUNTER__) __attribute__((unused)) = \
      ::mxnet::ext::Registry<::mxnet::ext::Entry>::get() -> add(name)

/// Adds an operator: `REGISTER_OP(my_op)`, then calls of `CustomOp`'s methods, then a semicolon.
#define REGISTER_OP(name) OPSMITH_REGISTER_(CustomOp, MX_TOSTRING(name))
/// Adds a partitioner; calls of `CustomPartitioner`'s methods follow.
#define REGISTER_PARTITIONER(name) OPSMITH_REGISTER_(CustomPartitioner, MX_TOSTRING(name))
/// Adds a graph pass; a call of `CustomPass::setBody` follows.
#define REGISTER_PASS(name) OPSMITH_REGISTER_(CustomPass, MX_TOSTRING(name))
