// What an extension library offers to `optimize_for` as a backend: partitioners and graph passes. This only
// carries calls across the ABI. The partitioning itself is in Python, in opsmith/_subgraph.
#pragma once

#include "extension/graph_abi.h"
#include "extension/library.h"
#include "operator.h"

namespace opsmith::extension {

using Parameters = std::map<std::string, Array>;  // dense

// A library's CustomOpSelector.
class Selector {
 public:
  Selector(std::shared_ptr<const Library> library, void* instance)
      : library_(std::move(library)), instance_(instance) {}
  Selector(const Selector&) = delete;
  ~Selector();

  bool select(int node) const { return ask("Select", select_, node); }
  bool select_input(int node, int producer) const { return ask("SelectInput", input_, node, producer); }
  bool select_output(int node, int consumer) const { return ask("SelectOutput", output_, node, consumer); }
  std::vector<int> filter(std::vector<int> candidates) const;
  void reset() const { call("Reset", reset_); }

 private:
  // These entry points return no status, so a new error message is the only sign of failure.
  template <typename EntryPoint, typename... Rest>
  void call(const char* callback, EntryPoint* entry_point, Rest... rest) const {
    library_->call(callback, [&] {
      const int messages_before = library_->message_count();
      entry_point(instance_, rest...);
      return library_->message_count() == messages_before;
    });
  }

  template <typename EntryPoint, typename... Nodes>
  bool ask(const char* callback, EntryPoint* entry_point, Nodes... nodes) const {
    int selected = 0;
    call(callback, entry_point, nodes..., &selected);
    return selected;
  }

  std::shared_ptr<const Library> library_;
  void* instance_;
  abi::Select* select_ = library_->entry_point<abi::Select>("_partCallSelect");
  abi::SelectNeighbour* input_ = library_->entry_point<abi::SelectNeighbour>("_partCallSelectInput");
  abi::SelectNeighbour* output_ = library_->entry_point<abi::SelectNeighbour>("_partCallSelectOutput");
  abi::Filter* filter_ = library_->entry_point<abi::Filter>("_partCallFilter");
  abi::Reset* reset_ = library_->entry_point<abi::Reset>("_partCallReset");
};

// One step of a partitioner.
struct Strategy {
  // A group for each node: -2 to leave it out, -1 to let it join any.
  std::vector<int> supported_ops(const std::string& json, int node_count, const Attributes& options) const;
  std::unique_ptr<Selector> create_selector(const std::string& json, const Attributes& options) const;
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
