// The builders of partitioners and passes.
#pragma once

#include "../partitioner.h"

namespace opsmith {
namespace internal {

template <typename Callback>
PRIVATE_SYMBOL void setCallback(std::map<std::string, Callback>* callbacks, const char* strategy,
                                Callback callback) {
  callbacks->emplace(strategy, callback).first->second = callback;
}

template <typename Callback>
PRIVATE_SYMBOL Callback findCallback(const std::map<std::string, Callback>& callbacks, const char* strategy) {
  const auto found = callbacks.find(strategy);
  return found == callbacks.end() ? nullptr : found->second;
}

}  // namespace internal
}  // namespace opsmith

namespace mxnet {
namespace ext {

OPSMITH_LOCAL CustomOpSelector::~CustomOpSelector() {}

OPSMITH_LOCAL void CustomOpSelector::Filter(const std::vector<int>& candidates, std::vector<int>* keep) {
  for (int candidate : candidates) keep->push_back(candidate);
}

OPSMITH_LOCAL void CustomOpSelector::Reset() {}

OPSMITH_LOCAL CustomPartitioner::CustomPartitioner() : CustomPartitioner("") {}
OPSMITH_LOCAL CustomPartitioner::CustomPartitioner(const char* backend_name) : name(backend_name) {}

OPSMITH_LOCAL CustomPartitioner& CustomPartitioner::addStrategy(const char* strategy,
                                                                const char* subgraph_op) {
  strategies.push_back(strategy);
  op_names.push_back(subgraph_op);
  return *this;
}

OPSMITH_LOCAL CustomPartitioner& CustomPartitioner::setSupportedOps(const char* strategy,
                                                                    supportedOps_t callback) {
  opsmith::internal::setCallback(&supported_map, strategy, callback);
  return *this;
}

OPSMITH_LOCAL CustomPartitioner& CustomPartitioner::setCreateSelector(const char* strategy,
                                                                      createSelector_t callback) {
  opsmith::internal::setCallback(&selector_map, strategy, callback);
  return *this;
}

OPSMITH_LOCAL CustomPartitioner& CustomPartitioner::setReviewSubgraph(const char* strategy,
                                                                      reviewSubgraph_t callback) {
  opsmith::internal::setCallback(&review_map, strategy, callback);
  return *this;
}

OPSMITH_LOCAL supportedOps_t CustomPartitioner::getSupportedOps(int position) {
  return opsmith::internal::findCallback(supported_map, strategies.at(position));
}

OPSMITH_LOCAL createSelector_t CustomPartitioner::getCreateSelector(int position) {
  return opsmith::internal::findCallback(selector_map, strategies.at(position));
}

OPSMITH_LOCAL reviewSubgraph_t CustomPartitioner::getReviewSubgraph(int position) {
  return opsmith::internal::findCallback(review_map, strategies.at(position));
}

OPSMITH_LOCAL CustomPass::CustomPass() : CustomPass("") {}
OPSMITH_LOCAL CustomPass::CustomPass(const char* pass_name) : name(pass_name) {}

OPSMITH_LOCAL CustomPass& CustomPass::setBody(graphPass_t callback) {
  pass = callback;
  return *this;
}

}  // namespace ext
}  // namespace mxnet
