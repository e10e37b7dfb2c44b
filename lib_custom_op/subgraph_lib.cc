// A backend that fuses runs of elementwise operators, so that each run makes one pass over memory.
//
//   symbol.optimize_for("fuse")                        chooses nodes from a list
//   symbol.optimize_for("fuse_limited", max_nodes=4)   chooses them with a selector, up to a limit
//
// Both put the operator _fused_elementwise in the place of each region. It has no backward of its own:
// Opsmith differentiates the region's graph, and MXNet can use it for inference only.

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "mxnet/lib_api.h"

using namespace mxnet::ext;
using Attrs = std::unordered_map<std::string, std::string>;

enum class Code {
  kAdd,
  kSubtract,
  kMultiply,
  kDivide,
  kNegate,
  kAbs,
  kRelu,
  kSigmoid,
  kTanh,
  kExp,
  kLog,
  kSqrt
};

// Where an operator's `scalar` attribute goes. Without one, a function of one array gets that array twice.
enum class Scalar { kNone, kLeft, kRight };

struct Formula {
  Code code;
  Scalar scalar;
};

// Null if the node cannot be fused.
const Formula* formulaOf(const Node& node) {
  static const std::unordered_map<std::string, Formula> formulas = {
      {"elemwise_add", {Code::kAdd, Scalar::kNone}},
      {"elemwise_sub", {Code::kSubtract, Scalar::kNone}},
      {"elemwise_mul", {Code::kMultiply, Scalar::kNone}},
      {"elemwise_div", {Code::kDivide, Scalar::kNone}},
      {"_plus_scalar", {Code::kAdd, Scalar::kRight}},
      {"_minus_scalar", {Code::kSubtract, Scalar::kRight}},
      {"_rminus_scalar", {Code::kSubtract, Scalar::kLeft}},
      {"_mul_scalar", {Code::kMultiply, Scalar::kRight}},
      {"_div_scalar", {Code::kDivide, Scalar::kRight}},
      {"_rdiv_scalar", {Code::kDivide, Scalar::kLeft}},
      {"square", {Code::kMultiply, Scalar::kNone}},
      {"negative", {Code::kNegate, Scalar::kNone}},
      {"abs", {Code::kAbs, Scalar::kNone}},
      {"relu", {Code::kRelu, Scalar::kNone}},
      {"sigmoid", {Code::kSigmoid, Scalar::kNone}},
      {"tanh", {Code::kTanh, Scalar::kNone}},
      {"exp", {Code::kExp, Scalar::kNone}},
      {"log", {Code::kLog, Scalar::kNone}},
      {"sqrt", {Code::kSqrt, Scalar::kNone}},
  };
  const auto found = formulas.find(node.op == "Activation" ? node.attrs.at("act_type") : node.op);
  return found == formulas.end() ? nullptr : &found->second;
}

// [supported-start]
bool canFuse(const Node& node) {
  // The dtype is there only if optimize_for was given arrays. Otherwise the operator checks it later.
  const auto dtypes = node.attrs.find(MX_STR_DTYPE);
  const bool is_float32 = dtypes == node.attrs.end() || getDtypeAt(dtypes->second, 0) == "0";
  return is_float32 && formulaOf(node) != nullptr;
}

MXReturnValue supportedOps(const Graph* graph, std::vector<int>* groups, const Attrs&) {
  const int any_group = -1;  // The entries start at -2, which leaves a node out.
  for (size_t id = 0; id < graph->size(); ++id) {
    if (canFuse(*graph->getNode(id))) groups->at(id) = any_group;
  }
  return MX_SUCCESS;
}
// [supported-end]

// [review-start]
// One operator alone has nothing to be fused with, and the runtime's own kernel is at least as good.
MXReturnValue reviewSubgraph(const Graph* subgraph, int, bool* accept, const Attrs&, Attrs* node_attrs) {
  int operators = 0;
  for (size_t id = 0; id < subgraph->size(); ++id) operators += subgraph->getNode(id)->op != "null";
  *accept = operators > 1;
  (*node_attrs)["fused_operators"] = std::to_string(operators);
  return MX_SUCCESS;
}
// [review-end]

// [selector-start]
// Unlike a list, a selector watches each region grow, so it can stop at a certain size.
class LimitedSelector : public CustomOpSelector {
 public:
  LimitedSelector(const Graph* graph, int max_nodes) : graph_(graph), max_nodes_(max_nodes) {}

  bool Select(int seed) override {
    size_ = 0;
    return admit(seed);
  }
  bool SelectInput(int, int producer) override { return admit(producer); }
  bool SelectOutput(int, int consumer) override { return admit(consumer); }

 private:
  bool admit(int id) {
    if (size_ == max_nodes_ || !canFuse(*graph_->getNode(id))) return false;
    ++size_;
    return true;
  }

  const Graph* graph_;
  int max_nodes_;
  int size_ = 0;
};

MXReturnValue createSelector(const Graph* graph, CustomOpSelector** selector, const Attrs& options) {
  const std::string text = options.count("max_nodes") ? options.at("max_nodes") : "8";
  const bool is_count = text.size() < 10 && text.find_first_not_of("0123456789") == std::string::npos;
  if (!is_count || std::atoi(text.c_str()) < 1) {
    MX_ERROR_MSG << "max_nodes must be a whole number of at least 1, got '" << text << "'";
    return MX_FAIL;
  }
  *selector = new LimitedSelector(graph, std::atoi(text.c_str()));
  return MX_SUCCESS;
}
// [selector-end]

template <typename Function>
void map(const float* x, const float* y, float* out, int count, Function function) {
  for (int i = 0; i < count; ++i) out[i] = function(x[i], y[i]);
}

// The switch runs once for a whole tile, so each loop stays simple enough for the compiler to vectorise.
void apply(Code code, const float* x, const float* y, float* out, int n) {
  switch (code) {
    case Code::kAdd:
      return map(x, y, out, n, [](float a, float b) { return a + b; });
    case Code::kSubtract:
      return map(x, y, out, n, [](float a, float b) { return a - b; });
    case Code::kMultiply:
      return map(x, y, out, n, [](float a, float b) { return a * b; });
    case Code::kDivide:
      return map(x, y, out, n, [](float a, float b) { return a / b; });
    case Code::kNegate:
      return map(x, y, out, n, [](float a, float) { return -a; });
    case Code::kAbs:
      return map(x, y, out, n, [](float a, float) { return std::fabs(a); });
    case Code::kRelu:
      return map(x, y, out, n, [](float a, float) { return a < 0 ? 0 : a; });
    case Code::kSigmoid:
      return map(x, y, out, n, [](float a, float) { return 1 / (1 + std::exp(-a)); });
    case Code::kTanh:
      return map(x, y, out, n, [](float a, float) { return std::tanh(a); });
    case Code::kExp:
      return map(x, y, out, n, [](float a, float) { return std::exp(a); });
    case Code::kLog:
      return map(x, y, out, n, [](float a, float) { return std::log(a); });
    case Code::kSqrt:
      return map(x, y, out, n, [](float a, float) { return std::sqrt(a); });
  }
}

// Small enough that the tiles of a few dozen values stay in the processor's first cache together.
const int kTile = 256;

// Each value of the region has a slot, which holds one tile of it at a time.
struct Instruction {
  Code code;
  int left, right, result;
};

class FusedElementwise : public CustomStatefulOp {
 public:
  // [translate-start]
  // A graph lists producers before consumers, and its variables in the order of the operator's inputs.
  explicit FusedElementwise(const Graph* graph) {
    std::unordered_map<const Node*, int> slot_of;
    for (size_t id = 0; id < graph->size(); ++id) {
      const Node* node = graph->getNode(id);
      const int slot = slot_of[node] = addSlot(0);
      if (node->op == "null") {
        input_slots_.push_back(slot);
        continue;
      }
      const Formula& formula = *formulaOf(*node);
      int left = slot_of.at(node->inputs.front().node);
      int right = slot_of.at(node->inputs.back().node);
      if (formula.scalar == Scalar::kLeft) left = addSlot(scalarOf(*node));
      if (formula.scalar == Scalar::kRight) right = addSlot(scalarOf(*node));
      program_.push_back({formula.code, left, right, slot});
    }
    for (const NodeEntry& output : graph->outputs) output_slots_.push_back(slot_of.at(output.node));
  }
  // [translate-end]

  // [forward-start]
  MXReturnValue Forward(std::vector<MXTensor>* inputs, std::vector<MXTensor>* outputs,
                        const OpResource&) override {
    std::vector<const float*> values;
    for (size_t slot = 0; slot < tiles_.size() / kTile; ++slot) values.push_back(tile(slot));

    const int64_t size = outputs->front().size();
    for (int64_t start = 0; start < size; start += kTile) {
      const int count = static_cast<int>(std::min<int64_t>(kTile, size - start));
      for (size_t i = 0; i < input_slots_.size(); ++i) {
        values[input_slots_[i]] = inputs->at(i).data<float>() + start;  // Inputs are read where they lie.
      }
      for (const Instruction& step : program_) {
        apply(step.code, values[step.left], values[step.right], tile(step.result), count);
      }
      for (size_t i = 0; i < output_slots_.size(); ++i) {
        std::copy_n(values[output_slots_[i]], count, outputs->at(i).data<float>() + start);
      }
    }
    return MX_SUCCESS;
  }
  // [forward-end]

 private:
  static float scalarOf(const Node& node) {
    return node.attrs.count("scalar") ? static_cast<float>(std::stod(node.attrs.at("scalar"))) : 1;
  }
  int addSlot(float fill) {
    tiles_.insert(tiles_.end(), kTile, fill);
    return static_cast<int>(tiles_.size() / kTile) - 1;
  }
  float* tile(size_t slot) { return &tiles_[slot * kTile]; }

  std::vector<Instruction> program_;
  std::vector<int> input_slots_, output_slots_;
  std::vector<float> tiles_;
};

MXReturnValue createState(const Attrs& attrs, const MXContext&,
                          const std::vector<std::vector<unsigned>>& shapes, const std::vector<int> dtypes,
                          CustomStatefulOp** state) {
  const std::unique_ptr<Graph> graph(Graph::fromString(attrs.at(MX_STR_SUBGRAPH_SYM_JSON)));
  // The graph may come from a file, so it is not certain to be one that this partitioner made.
  for (size_t id = 0; id < graph->size(); ++id) {
    const Node& node = *graph->getNode(id);
    if (node.op == "null" || formulaOf(node)) continue;
    MX_ERROR_MSG << "the operator " << node.op << " cannot be fused";
    return MX_FAIL;
  }
  for (size_t i = 0; i < shapes.size(); ++i) {
    if (dtypes[i] == kFloat32 && shapes[i] == shapes[0]) continue;
    MX_ERROR_MSG << "fused inputs must be float32 and of one shape. Give optimize_for the arrays, and it "
                    "will leave other dtypes alone";
    return MX_FAIL;
  }
  *state = CustomStatefulOp::create<FusedElementwise>(graph.get());
  return MX_SUCCESS;
}

REGISTER_OP(_fused_elementwise).setIsSubgraphOp().setCreateOpState(createState, "cpu");

REGISTER_PARTITIONER(fuse)
    .addStrategy("elementwise", "_fused_elementwise")
    .setSupportedOps("elementwise", supportedOps)
    .setReviewSubgraph("elementwise", reviewSubgraph);

REGISTER_PARTITIONER(fuse_limited)
    .addStrategy("elementwise", "_fused_elementwise")
    .setCreateSelector("elementwise", createSelector)
    .setReviewSubgraph("elementwise", reviewSubgraph);

MXReturnValue initialize(int) { return MX_SUCCESS; }
