// The entry points for partitioners and graph passes.
#pragma once

#include <memory>

#include "binding.h"

namespace opsmith {
namespace internal {

using GraphPtr = std::unique_ptr<mxnet::ext::Graph>;
using NamedTensors = std::unordered_map<std::string, mxnet::ext::MXTensor>;

OPSMITH_LOCAL NamedTensors toNamedTensors(OPSMITH_NAMED_TENSOR_PARAMS(given)) {
  NamedTensors tensors;
  for (int i = 0; i < given_count; ++i) {
    mxnet::ext::MXTensor tensor;
    tensor.setTensor(given_data[i], static_cast<mxnet::ext::MXDType>(given_dtypes[i]), given_shapes[i],
                     given_ranks[i], given_versions[i],
                     mxnet::ext::MXContext(given_devices[i], given_device_ids[i]),
                     mxnet::ext::kDefaultStorage);
    tensors.emplace(given_names[i], tensor);
  }
  return tensors;
}

#define OPSMITH_NAMED_TENSORS(kind)                                                                   \
  toNamedTensors(kind##_names, kind##_count, kind##_data, kind##_shapes, kind##_ranks, kind##_dtypes, \
                 kind##_versions, kind##_devices, kind##_device_ids)

OPSMITH_LOCAL char* textForHost(const std::string& text) {
  return copyForHost(text.c_str(), text.size() + 1);
}

OPSMITH_LOCAL void giveAttrs(const Attrs& attrs, char*** host_keys, char*** host_values, int* count) {
  *count = static_cast<int>(attrs.size());
  if (attrs.empty()) return;  // The host then has nothing to release.
  std::vector<char*> keys;
  std::vector<char*> values;
  for (const auto& attr : attrs) {
    keys.push_back(textForHost(attr.first));
    values.push_back(textForHost(attr.second));
  }
  *host_keys = copyForHost(keys.data(), keys.size());
  *host_values = copyForHost(values.data(), values.size());
}

// A selector may keep a pointer to its graph, so the two are freed together. MXNet never asks for that.
struct PRIVATE_SYMBOL HeldSelector {
  GraphPtr graph;
  std::unique_ptr<mxnet::ext::CustomOpSelector> selector;
};

OPSMITH_LOCAL mxnet::ext::CustomOpSelector& selectorAt(void* address) {
  return *static_cast<HeldSelector*>(address)->selector;
}

OPSMITH_LOCAL void destroySelector(void* address) { delete static_cast<HeldSelector*>(address); }

extern "C" {

OPSMITH_EXPORT int _partRegSize() { return registry<mxnet::ext::CustomPartitioner>().size(); }

OPSMITH_EXPORT int _partRegGetCount(int index, const char** name) {
  int count = 0;
  guarded([&]() -> bool {
    const auto& partitioner = registry<mxnet::ext::CustomPartitioner>().get(index);
    *name = partitioner.name;
    count = static_cast<int>(partitioner.strategies.size());
    return true;
  });
  return count;
}

OPSMITH_EXPORT void _partRegGet(int index, int position, const char** strategy,
                                mxnet::ext::supportedOps_t* supported_ops,
                                mxnet::ext::createSelector_t* create_selector,
                                mxnet::ext::reviewSubgraph_t* review, const char** subgraph_op) {
  guarded([&]() -> bool {
    auto& partitioner = registry<mxnet::ext::CustomPartitioner>().get(index);
    *strategy = partitioner.strategies.at(position);
    *subgraph_op = partitioner.op_names.at(position);
    *supported_ops = partitioner.getSupportedOps(position);
    *create_selector = partitioner.getCreateSelector(position);
    *review = partitioner.getReviewSubgraph(position);
    return true;
  });
}

OPSMITH_EXPORT int _partCallSupportedOps(mxnet::ext::supportedOps_t callback, const char* json,
                                         int node_count, int* groups, OPSMITH_ATTR_PARAMS) {
  return guarded([&]() -> bool {
    const GraphPtr graph(mxnet::ext::Graph::fromString(json));
    const int excluded = -2;
    std::vector<int> marks(node_count, excluded);
    if (!callback(graph.get(), &marks, toAttrs(keys, values, attr_count))) return false;
    checkLength("node marks", marks.size(), node_count);
    for (int i = 0; i < node_count; ++i) groups[i] = marks[i];
    return true;
  });
}

OPSMITH_EXPORT int _partCallCreateSelector(mxnet::ext::createSelector_t callback, const char* json,
                                           void** selector, OPSMITH_ATTR_PARAMS) {
  return guarded([&]() -> bool {
    GraphPtr graph(mxnet::ext::Graph::fromString(json));
    mxnet::ext::CustomOpSelector* made = nullptr;
    if (!callback(graph.get(), &made, toAttrs(keys, values, attr_count))) return false;
    if (!made) throw std::logic_error("createSelector returned MX_SUCCESS without storing a selector");
    *selector = new HeldSelector{std::move(graph), std::unique_ptr<mxnet::ext::CustomOpSelector>(made)};
    return true;
  });
}

// A selector's calls return no status. If one throws, it selects nothing and a message is queued.

OPSMITH_EXPORT void _partCallSelect(void* selector, int node, int* selected) {
  *selected = guarded([&] { return selectorAt(selector).Select(node); });
}

OPSMITH_EXPORT void _partCallSelectInput(void* selector, int node, int producer, int* selected) {
  *selected = guarded([&] { return selectorAt(selector).SelectInput(node, producer); });
}

OPSMITH_EXPORT void _partCallSelectOutput(void* selector, int node, int consumer, int* selected) {
  *selected = guarded([&] { return selectorAt(selector).SelectOutput(node, consumer); });
}

OPSMITH_EXPORT void _partCallFilter(void* selector, int* candidates, int candidate_count, int** kept,
                                    int* kept_count) {
  *kept = nullptr;
  *kept_count = 0;
  guarded([&]() -> bool {
    std::vector<int> keep;
    selectorAt(selector).Filter(std::vector<int>(candidates, candidates + candidate_count), &keep);
    *kept = copyForHost(keep.data(), keep.size());
    *kept_count = static_cast<int>(keep.size());
    return true;
  });
}

OPSMITH_EXPORT void _partCallReset(void* selector) {
  guarded([&]() -> bool {
    selectorAt(selector).Reset();
    return true;
  });
}

OPSMITH_EXPORT int _partCallReviewSubgraph(mxnet::ext::reviewSubgraph_t callback, const char* json,
                                           int subgraph_id, int* accept, OPSMITH_ATTR_PARAMS,
                                           char*** node_keys, char*** node_values, int* node_attr_count,
                                           OPSMITH_NAMED_TENSOR_PARAMS(arg),
                                           OPSMITH_NAMED_TENSOR_PARAMS(aux)) {
  return guarded([&]() -> bool {
    NamedTensors args = OPSMITH_NAMED_TENSORS(arg);
    NamedTensors aux = OPSMITH_NAMED_TENSORS(aux);
    const GraphPtr subgraph(mxnet::ext::Graph::fromString(json));
    subgraph->_setParams(&args, &aux);
    const Attrs options = toAttrs(keys, values, attr_count);
    bool accepted = false;
    Attrs node_attrs;
    if (!callback(subgraph.get(), subgraph_id, &accepted, options, &node_attrs)) return false;
    *accept = accepted;
    giveAttrs(node_attrs, node_keys, node_values, node_attr_count);
    return true;
  });
}

OPSMITH_EXPORT int _passRegSize() { return registry<mxnet::ext::CustomPass>().size(); }

OPSMITH_EXPORT void _passRegGet(int index, mxnet::ext::graphPass_t* callback, const char** name) {
  guarded([&]() -> bool {
    const auto& pass = registry<mxnet::ext::CustomPass>().get(index);
    *callback = pass.pass;
    *name = pass.name;
    return true;
  });
}

OPSMITH_EXPORT int _passCallGraphPass(mxnet::ext::graphPass_t callback, const char* json, char** result,
                                      OPSMITH_ATTR_PARAMS, const char* pass_name,
                                      OPSMITH_NAMED_TENSOR_PARAMS(arg), OPSMITH_NAMED_TENSOR_PARAMS(aux),
                                      mxnet::ext::nd_malloc_t allocate, const void* host) {
  return guarded([&]() -> bool {
    if (!callback) throw std::logic_error(concat("the pass '", pass_name, "' has no body; call setBody"));
    NamedTensors args = OPSMITH_NAMED_TENSORS(arg);
    NamedTensors aux = OPSMITH_NAMED_TENSORS(aux);
    NamedTensors new_args;
    NamedTensors new_aux;
    mxnet::ext::PassResource resource(&new_args, &new_aux, allocate, host);
    const GraphPtr graph(mxnet::ext::Graph::fromString(json));
    graph->_setParams(&args, &aux);
    graph->_setPassResource(&resource);
    if (!callback(graph.get(), toAttrs(keys, values, attr_count))) return false;
    *result = textForHost(graph->toString());
    return true;
  });
}

}  // extern "C"
}  // namespace internal
}  // namespace opsmith

#undef OPSMITH_NAMED_TENSORS
