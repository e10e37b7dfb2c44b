// A model as partitioners and graph passes see it.
#pragma once

#include "json.h"
#include "resources.h"

/// The attribute in which a subgraph operator's `createOpState_t` finds its graph, as JSON.
#define MX_STR_SUBGRAPH_SYM_JSON "subgraph_sym_json"
/// The node attribute with each output's dtype, such as `[0,0]`, if inference has run.
#define MX_STR_DTYPE "__ext_dtype__"
/// The node attribute with each output's shape, such as `[[2,3],[3]]`, if inference has run.
#define MX_STR_SHAPE "__ext_shape__"
/// The node attribute that counts inputs which a pass added after the operator's own.
#define MX_STR_EXTRA_INPUTS "__ext_extra_inputs__"

namespace mxnet {
namespace ext {
inline namespace opsmith_abi11 {

/// One output's shape out of an `MX_STR_SHAPE` attribute, such as `[2,3]`. Throws if there is no such output.
PRIVATE_SYMBOL std::string getShapeAt(const std::string& shapes, unsigned index);
/// One output's dtype out of an `MX_STR_DTYPE` attribute, such as `0`. Throws if there is no such output.
PRIVATE_SYMBOL std::string getDtypeAt(const std::string& dtypes, unsigned index);

class Graph;
class Node;

/// The far end of an edge.
struct NodeEntry {
  /// The node at that end.
  Node* node;
  /// Which output of a producer, or which input of a consumer, the edge is attached to.
  int entry;
};

/// An operator or a variable in a graph.
class Node {
 public:
  Node();

  /// In a graph pass: creates a model argument named like this variable, and points `tensor` at it.
  void alloc_arg(const std::vector<int64_t>& shape, const MXContext& ctx, MXDType dtype);
  /// In a graph pass: the same for an auxiliary state.
  void alloc_aux(const std::vector<int64_t>& shape, const MXContext& ctx, MXDType dtype);
  void _setPassResource(PassResource* resource);

  /// The operator's name, or `"null"` for a variable.
  std::string op;
  /// The node's own name.
  std::string name;
  /// A variable's value, if the caller supplied one; otherwise null.
  MXTensor* tensor = nullptr;
  /// The producer of each input. These edges define the graph that a pass hands back.
  std::vector<NodeEntry> inputs;
  /// Every consumer of this node. A pass that changes `inputs` should keep them in step.
  std::vector<NodeEntry> outputs;
  /// The graphs nested in this node.
  std::vector<Graph*> subgraphs;
  /// The node's attributes.
  std::unordered_map<std::string, std::string> attrs;

 private:
  const PassResource& passResource() const;

  PassResource* resource_ = nullptr;
};

/// A graph, which owns its nodes. Reading, walking and writing it take linear time and no recursion.
class Graph {
 public:
  Graph();
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;
  ~Graph();

  /// Reads a symbol's JSON. The caller deletes the result. Throws if the text is not a valid graph.
  static Graph* fromString(const std::string& json);
  /// The same, from parsed JSON.
  static Graph* fromJson(const JsonVal& json);
  /// The graph as a symbol's JSON, with producers before consumers. Throws if it has a cycle.
  JsonVal toJson() const;
  /// The same, as text.
  std::string toString() const;
  /// Lists the nodes and their edges on standard output.
  void print(int indent = 0) const;

  /// Calls `visit` once for each node, after all of that node's consumers.
  void DFS(std::function<void(Node*)> visit) const;
  /// The nodes in the order of `DFS`: consumers *before* producers. Go through it backwards to run a graph.
  std::vector<Node*> topological_sort() const;

  /// Adds a node with no edges. `op` is `"null"` for a variable.
  Node* addNode(const std::string& name, const std::string& op);
  /// The node with this ID, which is its position in the JSON. Added nodes follow. Throws if there is none.
  Node* getNode(size_t id);
  const Node* getNode(size_t id) const;
  /// The number of nodes, variables included.
  size_t size() const;
  /// One of `attrs`. Throws if there is none of that name.
  const JsonVal& getAttr(const std::string& key) const;

  void _dfs_util(Node* start, std::unordered_set<Node*>* unvisited, std::function<void(Node*)> visit) const;
  void _setPassResource(PassResource* resource);
  void _setParams(std::unordered_map<std::string, MXTensor>* args,
                  std::unordered_map<std::string, MXTensor>* aux);

  /// The variables that the graph was read with. `addNode` does not add to them.
  std::vector<Node*> inputs;
  /// The values that the graph returns.
  std::vector<NodeEntry> outputs;
  /// The top-level members of the JSON, other than those that hold the nodes and edges.
  std::map<std::string, JsonVal> attrs;

 private:
  void readNode(const JsonVal& json);

  std::vector<Node*> nodes_;
  std::vector<Graph*> parsed_subgraphs_;  // Owned, unlike any that a pass attaches to a node.
  PassResource* resource_ = nullptr;
};

}  // namespace opsmith_abi11
}  // namespace ext
}  // namespace mxnet
