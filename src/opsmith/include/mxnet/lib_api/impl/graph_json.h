// Graphs to and from a symbol's JSON.
#pragma once

#include <memory>

#include "graph.h"
#include "json_parser.h"

namespace opsmith {
namespace internal {

// A member of an object, or null if it is absent and need not be there.
OPSMITH_LOCAL const JsonVal* findMember(const JsonVal& object, const char* key, mxnet::ext::JsonType type,
                                        bool is_required) {
  const auto found = object.map.find(JsonVal(key));
  if (found == object.map.end() && !is_required) return nullptr;
  if (found == object.map.end() || found->second.type != type) {
    throw std::invalid_argument(concat("invalid graph: '", key, "' is missing or of the wrong type"));
  }
  return &found->second;
}

// An edge is [node ID, output index, version], and may name only one of the first `known` nodes.
OPSMITH_LOCAL mxnet::ext::NodeEntry readEdge(const JsonVal& edge, const std::vector<Node*>& nodes,
                                             size_t known) {
  const auto& fields = edge.list;
  if (fields.size() < 2 || fields[0].num < 0 || fields[1].num < 0 ||
      static_cast<size_t>(fields[0].num) >= known) {
    throw std::invalid_argument("invalid graph: the edge " + edge.dump() + " names no earlier node's output");
  }
  return {nodes[fields[0].num], fields[1].num};
}

using NodeIds = std::unordered_map<const Node*, int>;

OPSMITH_LOCAL JsonVal writeEdges(const Edges& edges, const NodeIds& ids) {
  JsonVal list(mxnet::ext::LIST);
  for (const auto& edge : edges) {
    JsonVal fields(mxnet::ext::LIST);
    for (int field : {ids.at(edge.node), edge.entry, 0}) fields.list.push_back(JsonVal(field));
    list.list.push_back(std::move(fields));
  }
  return list;
}

OPSMITH_LOCAL JsonVal writeNode(const Node& node, const NodeIds& ids) {
  JsonVal attrs(mxnet::ext::MAP);
  for (const auto& attr : node.attrs) setMember(&attrs, attr.first, JsonVal(attr.second));
  JsonVal subgraphs(mxnet::ext::LIST);
  for (const mxnet::ext::Graph* subgraph : node.subgraphs) subgraphs.list.push_back(subgraph->toJson());

  JsonVal json(mxnet::ext::MAP);
  setMember(&json, "op", JsonVal(node.op));
  setMember(&json, "name", JsonVal(node.name));
  setMember(&json, "attrs", std::move(attrs));
  setMember(&json, "inputs", writeEdges(node.inputs, ids));
  if (!node.subgraphs.empty()) setMember(&json, "subgraphs", std::move(subgraphs));
  return json;
}

}  // namespace internal
}  // namespace opsmith

namespace mxnet {
namespace ext {

OPSMITH_LOCAL void Graph::readNode(const JsonVal& json) {
  using opsmith::internal::findMember;
  const size_t earlier_nodes = nodes_.size();
  Node* node = addNode(findMember(json, "name", STR, true)->str, findMember(json, "op", STR, true)->str);
  if (node->op == "null") inputs.push_back(node);
  if (const JsonVal* node_attrs = findMember(json, "attrs", MAP, false)) {
    for (const auto& attr : node_attrs->map) node->attrs.emplace(attr.first.str, attr.second.str);
  }
  if (const JsonVal* edges = findMember(json, "inputs", LIST, false)) {
    for (const JsonVal& edge : edges->list) {
      const NodeEntry producer = opsmith::internal::readEdge(edge, nodes_, earlier_nodes);
      producer.node->outputs.push_back({node, static_cast<int>(node->inputs.size())});
      node->inputs.push_back(producer);
    }
  }
  if (const JsonVal* subgraphs = findMember(json, "subgraphs", LIST, false)) {
    for (const JsonVal& subgraph : subgraphs->list) {
      parsed_subgraphs_.push_back(fromJson(subgraph));
      node->subgraphs.push_back(parsed_subgraphs_.back());
    }
  }
}

OPSMITH_LOCAL Graph* Graph::fromJson(const JsonVal& json) {
  using opsmith::internal::findMember;
  std::unique_ptr<Graph> graph(new Graph);
  for (const JsonVal& node : findMember(json, "nodes", LIST, true)->list) graph->readNode(node);
  for (const JsonVal& head : findMember(json, "heads", LIST, true)->list) {
    graph->outputs.push_back(opsmith::internal::readEdge(head, graph->nodes_, graph->size()));
  }
  for (const auto& member : json.map) {
    const std::string& key = member.first.str;
    const bool is_structure = key == "nodes" || key == "heads" || key == "arg_nodes" || key == "node_row_ptr";
    if (!is_structure) graph->attrs.emplace(key, member.second);
  }
  return graph.release();
}

OPSMITH_LOCAL Graph* Graph::fromString(const std::string& json) {
  return fromJson(opsmith::internal::JsonParser(json, 0).document());
}

// node_row_ptr is left out: it is optional, and a library cannot know how many outputs each operator has.
OPSMITH_LOCAL JsonVal Graph::toJson() const {
  using opsmith::internal::setMember;
  opsmith::internal::NodeIds ids;
  JsonVal nodes(LIST);
  JsonVal variables(LIST);
  for (const Node* node : opsmith::internal::producersFirst(outputs, nodes_)) {
    const int id = static_cast<int>(ids.size());
    ids.emplace(node, id);
    nodes.list.push_back(opsmith::internal::writeNode(*node, ids));
    if (node->op == "null") variables.list.push_back(JsonVal(id));
  }
  JsonVal json(MAP);
  for (const auto& attr : attrs) setMember(&json, attr.first, attr.second);
  setMember(&json, "nodes", std::move(nodes));
  setMember(&json, "arg_nodes", std::move(variables));
  setMember(&json, "heads", opsmith::internal::writeEdges(outputs, ids));
  return json;
}

OPSMITH_LOCAL std::string Graph::toString() const { return toJson().dump(); }

}  // namespace ext
}  // namespace mxnet
