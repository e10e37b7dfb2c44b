// Partitioners, which hand regions of a graph to one operator, and passes, which rewrite a graph.
#pragma once

#include "callbacks.h"
#include "graph.h"

namespace mxnet {
namespace ext {
inline namespace opsmith_abi11 {

/// Chooses regions node by node. The host picks a seed, grows a region along edges, and then filters it.
/// Nodes are named by their IDs, which `Graph::getNode` takes.
class CustomOpSelector {
 public:
  virtual ~CustomOpSelector();

  /// Whether a region may start at this node.
  virtual bool Select(int node_id) = 0;
  /// Whether the region may grow from a node to one of its producers.
  virtual bool SelectInput(int node_id, int producer_id) = 0;
  /// Whether the region may grow from a node to one of its consumers.
  virtual bool SelectOutput(int node_id, int consumer_id) = 0;
  /// Appends to `keep` those candidates that stay in the finished region: by default, all.
  virtual void Filter(const std::vector<int>& candidates, std::vector<int>* keep);
  /// Called before a region is grown again because it would have made a cycle.
  virtual void Reset();
};

/// Marks each node in `groups`, which is indexed by node ID: -2, the initial value, leaves it out, -1 lets it
/// join any region, and another number lets it join nodes with the same number. Here and in the other
/// callbacks, `options` holds the extra keywords of `optimize_for`, as text.
using supportedOps_t = MXReturnValue (*)(const Graph* graph, std::vector<int>* groups,
                                         const opsmith::Attrs& options);

/// Makes the selector for a graph with `new`, and stores it in `*selector`. The library deletes it once the
/// regions are found, and until then it may keep the pointer to the graph.
using createSelector_t = MXReturnValue (*)(const Graph* graph, CustomOpSelector** selector,
                                           const opsmith::Attrs& options);

/// Accepts a region by setting `*accept`, which starts out false, and may give attributes to the node that
/// will replace it.
using reviewSubgraph_t = MXReturnValue (*)(const Graph* subgraph, int subgraph_id, bool* accept,
                                           const opsmith::Attrs& options, opsmith::Attrs* node_attrs);

/// Rewrites a graph in place.
using graphPass_t = MXReturnValue (*)(Graph* graph, const opsmith::Attrs& options);

/// A backend for `optimize_for`: one or more strategies, which run in the order they were added.
class CustomPartitioner {
 public:
  CustomPartitioner();
  explicit CustomPartitioner(const char* backend_name);

  /// Adds a strategy whose regions are replaced by the operator `subgraph_op`.
  CustomPartitioner& addStrategy(const char* strategy, const char* subgraph_op);
  /// Lets a strategy choose its nodes all at once. This takes precedence over a selector.
  CustomPartitioner& setSupportedOps(const char* strategy, supportedOps_t callback);
  /// Lets a strategy choose its nodes with a selector.
  CustomPartitioner& setCreateSelector(const char* strategy, createSelector_t callback);
  /// Lets a strategy review its regions. Without this, all are accepted.
  CustomPartitioner& setReviewSubgraph(const char* strategy, reviewSubgraph_t callback);

  /// The callback of the strategy at this position, or null.
  supportedOps_t getSupportedOps(int position);
  createSelector_t getCreateSelector(int position);
  reviewSubgraph_t getReviewSubgraph(int position);

  // MXNet's header makes these public, so sources may use them.
  const char* name;
  std::vector<const char*> strategies;
  std::vector<const char*> op_names;
  std::map<std::string, supportedOps_t> supported_map;
  std::map<std::string, createSelector_t> selector_map;
  std::map<std::string, reviewSubgraph_t> review_map;
};

/// A graph pass, which `optimize_for` runs by its name.
class CustomPass {
 public:
  CustomPass();
  explicit CustomPass(const char* pass_name);

  /// Sets the function that does the work.
  CustomPass& setBody(graphPass_t callback);

  const char* name;
  graphPass_t pass = nullptr;
};

}  // namespace opsmith_abi11
}  // namespace ext
}  // namespace mxnet
