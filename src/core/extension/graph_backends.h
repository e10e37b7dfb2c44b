// What an extension library offers to `optimize_for` as a backend: partitioners and graph passes. This only
// carries calls across the ABI. The partitioning itself is in Python, in opsmith/_subgraph.
#pragma once

#include "extension/graph_abi.h"
#include "extension/library.h"
#include "operator.h"

namespace opsmith::extension {

using Parameters = std::map<std::string, Array>;  // dense

// A library's CustomOpSelector. The ABI has no call that frees one, but our header's table has.
class Selector {
 public:
  Selector(std::shared_ptr<const Library> library, void* instance);

  bool select(int node) const;
  bool select_input(int node, int producer) const;
  bool select_output(int node, int consumer) const;
  std::vector<int> filter(std::vector<int> candidates) const;
  void reset() const;

 private:
  template <typename EntryPoint, typename... Rest>
  void call(const char* callback, EntryPoint* entry_point, Rest... rest) const;

  std::shared_ptr<const Library> library_;
  std::shared_ptr<void> instance_;
  abi::Count* message_count_;
  abi::Select* select_;
  abi::SelectNeighbour *select_input_, *select_output_;
  abi::Filter* filter_;
  abi::Reset* reset_;
};

// One step of a partitioner.
struct Strategy {
  // A group for each node: -2 to leave it out, -1 to let it join any.
  std::vector<int> supported_ops(const std::string& json, int node_count, const Attributes& options) const;
  Selector create_selector(const std::string& json, const Attributes& options) const;
  // The attributes for the region's node, or nothing if the region is rejected.
  std::optional<Attributes> review(const std::string& json, int index, const Attributes& options,
                                   const Parameters& args, const Parameters& aux) const;

  std::shared_ptr<const Library> library;
  std::string name, subgraph_op;
  abi::Token supported_ops_token = nullptr, selector_token = nullptr, review_token = nullptr;
};

struct Partitioner {
  std::string name;
  std::vector<Strategy> strategies;
};

struct Pass {
  struct Result {
    std::string json;
    Parameters new_args, new_aux;
  };
  Result run(const std::string& json, const Attributes& options, const Parameters& args,
             const Parameters& aux) const;

  std::shared_ptr<const Library> library;
  std::string name;
  abi::Token body = nullptr;
};

// Each throws if a registration is incomplete.
std::vector<Partitioner> read_partitioners(const std::shared_ptr<const Library>& library);
std::vector<Pass> read_passes(const std::shared_ptr<const Library>& library);

}  // namespace opsmith::extension
