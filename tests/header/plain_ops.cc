// Operators, a selector and passes that use only MXNet's API and C++11.
#include "mxnet/lib_api.h"

using namespace mxnet::ext;
using Attrs = std::unordered_map<std::string, std::string>;
using Shapes = std::vector<std::vector<unsigned int>>;
using Tensors = std::vector<MXTensor>;

// GCC would warn here, and at the subclasses below, if the header's classes were hidden.
struct Holder {
  MXTensor tensor;
  Graph* graph;
  CustomOp* op;
};

void throwIn(const Attrs& attrs, const char* step) {
  if (attrs.count("throw_in") && attrs.at("throw_in") == step) throw std::runtime_error(step);
}

MXReturnValue parse(const Attrs& attrs, int* inputs, int* outputs) {
  throwIn(attrs, "parse");
  if (attrs.count("throw_int")) throw 7;
  if (attrs.count("say")) {
    MX_ERROR_MSG << "said " << attrs.at("say") << std::endl;
    return MX_FAIL;
  }
  *inputs = *outputs = 1;
  return MX_SUCCESS;
}

MXReturnValue types(const Attrs& attrs, std::vector<int>* inputs, std::vector<int>* outputs) {
  throwIn(attrs, "type");
  *outputs = *inputs;
  return MX_SUCCESS;
}

MXReturnValue shapes(const Attrs& attrs, Shapes* inputs, Shapes* outputs) {
  throwIn(attrs, "shape");
  if (attrs.count("unchecked")) {
    (*outputs)[0] = {(*inputs)[0][1], (*inputs)[0][0]};
  } else if (attrs.count("append")) {
    outputs->push_back(inputs->at(0));
  } else {
    *outputs = *inputs;
  }
  return MX_SUCCESS;
}

// Copies through the DLPack view of a copy of the input, and then spoils the vectors it was lent.
MXReturnValue copy(const Attrs& attrs, Tensors* inputs, Tensors* outputs, const OpResource&) {
  throwIn(attrs, "forward");
  MXTensor source;
  source = inputs->at(0);
  inputs->at(0).shape.assign(1, 0);
  const DLTensor& view = source.dltensor;
  memcpy(outputs->at(0).data_ptr, view.data, view.shape[0] * view.dtype.bits / 8);
  inputs->clear();
  outputs->at(0).ctx = MXContext::GPU(3);
  outputs->resize(5);
  return source.ctx.dev_type == "cpu" && view.ndim == 1 ? MX_SUCCESS : MX_FAIL;
}

REGISTER_OP(copy).setParseAttrs(parse).setInferType(types).setInferShape(shapes).setForward(copy, "cpu");

extern "C" {
int live_counters = 0;
}

struct Counter : CustomStatefulOp {
  Counter() { ++live_counters; }
  ~Counter() override { --live_counters; }
  MXReturnValue Forward(Tensors*, Tensors* outputs, const OpResource&) override {
    if (++calls > 2) throw std::runtime_error("counted out");
    *outputs->at(0).data<float>() = static_cast<float>(calls);
    return MX_SUCCESS;
  }
  int calls = 0;
};

MXReturnValue makeCounter(const Attrs& attrs, const MXContext&, const Shapes&, const std::vector<int>,
                          CustomStatefulOp** state) {
  throwIn(attrs, "state");
  if (!attrs.count("forget")) *state = new Counter;
  return MX_SUCCESS;
}

REGISTER_OP(counter).setParseAttrs(parse).setInferType(types).setInferShape(shapes).setCreateOpState(
    makeCounter, "cpu");

struct ExpSelector : CustomOpSelector {
  explicit ExpSelector(const Graph* whole) : graph(whole) {}
  bool Select(int node) override { return graph->getNode(node)->op == "exp"; }
  bool SelectInput(int, int producer) override { return Select(producer); }
  bool SelectOutput(int, int consumer) override { return Select(consumer); }
  const Graph* graph;
};

MXReturnValue makeSelector(const Graph* graph, CustomOpSelector** selector, const Attrs&) {
  *selector = new ExpSelector(graph);
  return MX_SUCCESS;
}

REGISTER_PARTITIONER(exps).addStrategy("only", "counter").setCreateSelector("only", makeSelector);

// Reports on the graph in its attributes, where the test can read them.
MXReturnValue inspect(Graph* graph, const Attrs& options) {
  JsonVal order(LIST);
  for (const Node* node : graph->topological_sort()) order.list.push_back(JsonVal(node->name));
  graph->attrs.emplace("order", order);
  if (options.count("parse")) graph->attrs.emplace("parsed", JsonVal::parse(options.at("parse")));
  if (options.count("shapes")) graph->attrs.emplace("shape", JsonVal(getShapeAt(options.at("shapes"), 1)));
  if (options.count("dtypes")) graph->attrs.emplace("dtype", JsonVal(getDtypeAt(options.at("dtypes"), 1)));
  return MX_SUCCESS;
}

// Puts a new node in front of node 1, touching only `inputs`.
MXReturnValue insert(Graph* graph, const Attrs& options) {
  Node* consumer = graph->getNode(1);
  Node* added = graph->addNode("added", "negative");
  added->inputs.push_back(options.count("cycle") ? NodeEntry{consumer, 0} : consumer->inputs[0]);
  consumer->inputs[0] = {added, 0};
  return MX_SUCCESS;
}

REGISTER_PASS(inspect).setBody(inspect);
REGISTER_PASS(insert).setBody(insert);

MXReturnValue initialize(int version) {
  if (version < 10900) throw std::runtime_error("too old");
  return version < 20000 ? MX_SUCCESS : MX_FAIL;
}
