// Backends that do what their options say, and print what the host shows them. Only MXNet's own API.
#include <algorithm>
#include <iostream>
#include <sstream>
#include <stdexcept>

#include "mxnet/lib_api.h"

using namespace mxnet::ext;
using Attrs = std::unordered_map<std::string, std::string>;

std::string option(const Attrs& options, const std::string& key) {
  return options.count(key) ? options.at(key) : "";
}

// Sorted, so that two hosts can be compared.
std::string describe(const Graph& graph) {
  std::ostringstream text;
  for (size_t id = 0; id < graph.size(); ++id) {
    const Node& node = *graph.getNode(id);
    text << node.name << "=" << node.op << "(";
    for (const NodeEntry& input : node.inputs) text << input.node->name << ":" << input.entry << " ";
    text << ")";
    for (const char* key : {MX_STR_SHAPE, MX_STR_DTYPE, "isArg", "argName", "isAux"}) {
      if (node.attrs.count(key)) text << " " << key << "=" << node.attrs.at(key);
    }
    if (node.tensor) text << " first=" << node.tensor->data<float>()[0];
    text << "; ";
  }
  for (const NodeEntry& output : graph.outputs)
    text << "->" << output.node->name << ":" << output.entry << " ";
  return text.str();
}

// A name that starts with a digit is that group, "any" joins all, and the rest are left out.
MXReturnValue groupByName(const Graph* graph, std::vector<int>* groups, const Attrs& options) {
  if (option(options, "fail") == "supportedOps") {
    MX_ERROR_MSG << "asked to fail";
    return MX_FAIL;
  }
  for (size_t id = 0; id < graph->size(); ++id) {
    const std::string& name = graph->getNode(id)->name;
    if (name.compare(0, 3, "any") == 0) groups->at(id) = -1;
    if (name[0] >= '0' && name[0] <= '9') groups->at(id) = name[0] - '0';
  }
  return MX_SUCCESS;
}

MXReturnValue everything(const Graph*, std::vector<int>* groups, const Attrs&) {
  std::fill(groups->begin(), groups->end(), -1);
  return MX_SUCCESS;
}

MXReturnValue review(const Graph* subgraph, int index, bool* accept, const Attrs& options, Attrs* attrs) {
  if (option(options, "fail") == "review") throw std::runtime_error("asked to throw");
  *accept = option(options, "reject") != std::to_string(index);
  (*attrs)["seen"] = describe(*subgraph);
  (*attrs)["backward"] = option(options, "backward");
  return MX_SUCCESS;
}

// Selects all but tanh, and keeps only regions of two nodes or more.
class Selector : public CustomOpSelector {
 public:
  Selector(const Graph* graph, const Attrs& options) : graph_(graph), fail_(option(options, "fail")) {}
  ~Selector() {
    if (fail_ == "tell") std::cout << "freed beside " << graph_->size() << " nodes" << std::endl;
  }
  bool Select(int id) override {
    if (fail_ == "select") throw std::runtime_error("asked to throw");
    return graph_->getNode(id)->op != "tanh" && graph_->getNode(id)->op != "null";
  }
  bool SelectInput(int, int id) override { return Select(id); }
  bool SelectOutput(int, int id) override { return Select(id); }
  void Filter(const std::vector<int>& candidates, std::vector<int>* keep) override {
    if (candidates.size() > 1) *keep = candidates;
    if (fail_ == "filter") keep->push_back(1000);
  }
  void Reset() override { std::cout << "reset" << std::endl; }

 private:
  const Graph* graph_;
  std::string fail_;
};

MXReturnValue createSelector(const Graph* graph, CustomOpSelector** selector, const Attrs& options) {
  *selector = new Selector(graph, options);
  return MX_SUCCESS;
}

// Whatever the region, every output is the sum of the inputs' first elements, and every gradient 7.
class SumOfFirsts : public CustomStatefulOp {
 public:
  MXReturnValue Forward(std::vector<MXTensor>* inputs, std::vector<MXTensor>* outputs,
                        const OpResource&) override {
    float sum = 0;
    for (MXTensor& input : *inputs) sum += input.data<float>()[0];
    for (MXTensor& output : *outputs) std::fill_n(output.data<float>(), output.size(), sum);
    return MX_SUCCESS;
  }
};

class WithBackward : public SumOfFirsts {
 public:
  explicit WithBackward(const std::string& backward) : backward_(backward) {}
  MXReturnValue Backward(std::vector<MXTensor>*, std::vector<MXTensor>* outputs, const OpResource&) override {
    if (backward_ == "fail") throw std::runtime_error("asked to throw");
    for (MXTensor& output : *outputs) std::fill_n(output.data<float>(), output.size(), 7.0f);
    return MX_SUCCESS;
  }

 private:
  std::string backward_;
};

MXReturnValue createState(const Attrs& attrs, const MXContext&, const std::vector<std::vector<unsigned>>&,
                          const std::vector<int>, CustomStatefulOp** state) {
  if (!attrs.count(MX_STR_SUBGRAPH_SYM_JSON)) return MX_FAIL;
  const std::string backward = option(attrs, "backward");
  *state = backward == "" ? new SumOfFirsts : new WithBackward(backward);
  return MX_SUCCESS;
}

// Gives every region one more input, a new argument that holds 100.
MXReturnValue addExtraInput(Graph* graph, const Attrs& options) {
  for (size_t id = 0, size = graph->size(); id < size; ++id) {
    Node* node = graph->getNode(id);
    if (node->subgraphs.empty()) continue;
    Node* extra = graph->addNode(node->name + "_extra", "null");
    extra->alloc_arg({1}, option(options, "fail") == "gpu" ? MXContext::GPU() : MXContext::CPU(), kFloat32);
    extra->tensor->data<float>()[0] = 100;
    extra->outputs.push_back({node, static_cast<int>(node->inputs.size())});
    node->inputs.push_back({extra, 0});
    node->attrs[MX_STR_EXTRA_INPUTS] = "1";
  }
  return MX_SUCCESS;
}

MXReturnValue look(Graph* graph, const Attrs& options) {
  Node* head = graph->outputs[0].node;
  head->attrs["__seen__"] = describe(*graph);
  if (option(options, "fail") == "operator") head->op = "no_such_operator";
  if (option(options, "write") != "") graph->getNode(0)->tensor->data<float>()[0] = 42;
  return MX_SUCCESS;
}

REGISTER_OP(_probe_region).setIsSubgraphOp().setCreateOpState(createState, "cpu");

REGISTER_PARTITIONER(probe_groups)
    .addStrategy("names", "_probe_region")
    .setSupportedOps("names", groupByName)
    .setReviewSubgraph("names", review);
REGISTER_PARTITIONER(probe_selector)
    .addStrategy("pairs", "_probe_region")
    .setCreateSelector("pairs", createSelector);
REGISTER_PARTITIONER(probe_two_steps)
    .addStrategy("names", "_probe_region")
    .setSupportedOps("names", groupByName)
    .addStrategy("rest", "_probe_region")
    .setSupportedOps("rest", everything);
REGISTER_PARTITIONER(probe_ordinary).addStrategy("all", "elemwise_add").setSupportedOps("all", everything);
REGISTER_PARTITIONER(probe_missing).addStrategy("all", "no_such_operator").setSupportedOps("all", everything);
REGISTER_PASS(probe_extra_input).setBody(addExtraInput);
REGISTER_PASS(probe_look).setBody(look);

MXReturnValue initialize(int) { return MX_SUCCESS; }
