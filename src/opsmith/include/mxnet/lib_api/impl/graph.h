// Building and walking graphs.
#pragma once

#include "../graph.h"
#include "errors.h"

namespace opsmith {
namespace internal {

// Splits a list such as "[[2,3],[4]]" at its outermost commas and returns one item.
OPSMITH_LOCAL std::string listItem(const std::string& list, unsigned index) {
  int depth = 0;
  unsigned seen = 0;
  size_t start = list.find('[') + 1;
  for (size_t at = 0; at < list.size(); ++at) {
    if (list[at] == '[') ++depth;
    const bool ends_item = depth == 1 && (list[at] == ',' || list[at] == ']');
    if (ends_item && at > start) {
      if (seen++ == index) return list.substr(start, at - start);
      start = at + 1;
    }
    if (list[at] == ']') --depth;
  }
  throw std::out_of_range(concat("'", list, "' has no item ", index));
}

using mxnet::ext::Node;
using Edges = std::vector<mxnet::ext::NodeEntry>;

// Walks depth first from `start` along `edges`, which is `&Node::inputs` or `&Node::outputs`. It steps onto
// the nodes for which `enter` returns true, and calls `leave` once it has followed all of a node's edges.
template <typename Enter, typename Leave>
PRIVATE_SYMBOL void walk(Node* start, Edges Node::* edges, const Enter& enter, const Leave& leave) {
  std::vector<std::pair<Node*, size_t>> stack{{start, 0}};  // Each with the number of edges followed.
  while (!stack.empty()) {
    Node* const node = stack.back().first;
    const size_t edge = stack.back().second++;
    if (edge >= (node->*edges).size()) {
      leave(node);
      stack.pop_back();
    } else if (enter((node->*edges)[edge].node)) {
      stack.push_back({(node->*edges)[edge].node, 0});
    }
  }
}

// Every node that the graph's results need, and then the others, each after its producers.
OPSMITH_LOCAL std::vector<Node*> producersFirst(const Edges& results, const std::vector<Node*>& nodes) {
  std::vector<Node*> order;
  std::unordered_map<const Node*, bool> finished;  // False from entering a node until leaving it.
  const auto enter = [&](Node* node) -> bool {
    if (!node) throw std::invalid_argument("an edge of the graph has a null node");
    const auto entry = finished.emplace(node, false);
    if (entry.second || entry.first->second) return entry.second;
    throw std::invalid_argument("the graph has a cycle through '" + node->name + "'");
  };
  const auto leave = [&](Node* node) {
    finished.at(node) = true;
    order.push_back(node);
  };
  for (const auto& result : results) {
    if (enter(result.node)) walk(result.node, &Node::inputs, enter, leave);
  }
  for (Node* node : nodes) {
    if (enter(node)) walk(node, &Node::inputs, enter, leave);
  }
  return order;
}

}  // namespace internal
}  // namespace opsmith

namespace mxnet {
namespace ext {
inline namespace opsmith_abi11 {

OPSMITH_LOCAL std::string getShapeAt(const std::string& shapes, unsigned index) {
  const std::string shape = opsmith::internal::listItem(shapes, index);
  return shape == "None" ? "[None]" : shape;  // A pass is given unknown shapes without their brackets.
}

OPSMITH_LOCAL std::string getDtypeAt(const std::string& dtypes, unsigned index) {
  return opsmith::internal::listItem(dtypes, index);
}

OPSMITH_LOCAL Node::Node() {}

OPSMITH_LOCAL void Node::_setPassResource(PassResource* resource) { resource_ = resource; }

OPSMITH_LOCAL const PassResource& Node::passResource() const {
  if (!resource_) throw std::logic_error("'" + name + "' can be allocated only during a graph pass");
  return *resource_;
}

OPSMITH_LOCAL void Node::alloc_arg(const std::vector<int64_t>& shape, const MXContext& ctx, MXDType dtype) {
  tensor = passResource().alloc_arg(name, shape, ctx, dtype);
}

OPSMITH_LOCAL void Node::alloc_aux(const std::vector<int64_t>& shape, const MXContext& ctx, MXDType dtype) {
  tensor = passResource().alloc_aux(name, shape, ctx, dtype);
}

OPSMITH_LOCAL Graph::Graph() {}

OPSMITH_LOCAL Graph::~Graph() {
  for (Graph* subgraph : parsed_subgraphs_) delete subgraph;
  for (Node* node : nodes_) delete node;
}

OPSMITH_LOCAL Node* Graph::addNode(const std::string& name, const std::string& op) {
  nodes_.push_back(new Node);
  Node* node = nodes_.back();
  node->name = name;
  node->op = op;
  node->_setPassResource(resource_);
  return node;
}

OPSMITH_LOCAL Node* Graph::getNode(size_t id) { return nodes_.at(id); }
OPSMITH_LOCAL const Node* Graph::getNode(size_t id) const { return nodes_.at(id); }
OPSMITH_LOCAL size_t Graph::size() const { return nodes_.size(); }

OPSMITH_LOCAL const JsonVal& Graph::getAttr(const std::string& key) const {
  const auto found = attrs.find(key);
  if (found == attrs.end()) throw std::out_of_range("the graph has no attribute '" + key + "'");
  return found->second;
}

OPSMITH_LOCAL void Graph::_dfs_util(Node* start, std::unordered_set<Node*>* unvisited,
                                    std::function<void(Node*)> visit) const {
  unvisited->erase(start);
  const auto is_new = [&](Node* consumer) { return unvisited->erase(consumer) > 0; };
  opsmith::internal::walk(start, &Node::outputs, is_new, visit);
}

OPSMITH_LOCAL void Graph::DFS(std::function<void(Node*)> visit) const {
  std::unordered_set<Node*> unvisited(nodes_.begin(), nodes_.end());
  std::vector<Node*> starts = inputs;  // A copy, because `visit` may add nodes.
  starts.insert(starts.end(), nodes_.begin(), nodes_.end());
  for (Node* start : starts) {
    if (unvisited.count(start) > 0) _dfs_util(start, &unvisited, std::ref(visit));
  }
}

OPSMITH_LOCAL std::vector<Node*> Graph::topological_sort() const {
  std::vector<Node*> order;
  DFS([&order](Node* node) { order.push_back(node); });
  return order;
}

OPSMITH_LOCAL void Graph::print(int indent) const {
  const std::string margin(indent > 0 ? indent : 0, ' ');
  const auto edge_list = [](const std::vector<NodeEntry>& edges) -> std::string {
    std::vector<std::string> names;
    for (const NodeEntry& edge : edges) {
      names.push_back(opsmith::internal::concat(edge.node->name, ":", edge.entry));
    }
    return opsmith::internal::join(names);
  };
  for (const auto& attr : attrs) std::cout << margin << attr.first << ": " << attr.second.dump() << '\n';
  for (const Node* node : opsmith::internal::producersFirst(outputs, nodes_)) {
    std::cout << margin << node->name << " = " << node->op << '(' << edge_list(node->inputs) << ")\n";
    for (const Graph* subgraph : node->subgraphs) subgraph->print(indent + 2);
  }
  std::cout << margin << "return " << edge_list(outputs) << std::endl;
}

OPSMITH_LOCAL void Graph::_setPassResource(PassResource* resource) {
  resource_ = resource;
  for (Node* node : nodes_) node->_setPassResource(resource);
}

OPSMITH_LOCAL void Graph::_setParams(std::unordered_map<std::string, MXTensor>* args,
                                     std::unordered_map<std::string, MXTensor>* aux) {
  for (Node* variable : inputs) {
    // A subgraph's variables have new names; argName is the name in the whole model.
    const auto original = variable->attrs.find("argName");
    const std::string& name = original != variable->attrs.end() ? original->second : variable->name;
    auto* holder = args->count(name) > 0 ? args : aux;
    const auto found = holder->find(name);
    if (found != holder->end()) variable->tensor = &found->second;
  }
}

}  // namespace opsmith_abi11
}  // namespace ext
}  // namespace mxnet
