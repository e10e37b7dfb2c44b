// A graph pass that folds each BatchNorm into the Convolution before it, for inference.
//
//   folded = symbol.optimize_for("fold_batchnorm", args, aux)
//
// With scale = gamma / sqrt(moving_var + eps) for each filter, the two operators are one convolution:
//
//   weight' = weight * scale,     bias' = (bias - moving_mean) * scale + beta
//
// The new parameters are added to `args`, and those that they replace are removed from `args` and `aux`.

#include <algorithm>
#include <cmath>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "mxnet/lib_api.h"

using namespace mxnet::ext;
using Attrs = std::unordered_map<std::string, std::string>;

// A graph holds only the attributes that were given, so a pass has to know each default.
std::string attr(const Node& node, const std::string& key, const std::string& fallback) {
  const auto found = node.attrs.find(key);
  return found == node.attrs.end() ? fallback : found->second;
}

bool isTrue(const std::string& text) { return text[0] == 'T' || text[0] == 't' || text == "1"; }

// [match-start]
// Whether every input after the first is a float32 parameter whose values the pass was given.
bool hasParameters(const Node& node) {
  for (size_t i = 1; i < node.inputs.size(); ++i) {
    const MXTensor* tensor = node.inputs[i].node->tensor;
    if (!tensor || tensor->dtype != kFloat32) return false;
  }
  return true;
}

bool canFold(const Node& norm, const std::unordered_set<const Node*>& graph_outputs) {
  if (norm.op != "BatchNorm" || attr(norm, "axis", "1") != "1") return false;
  if (isTrue(attr(norm, "output_mean_var", "False"))) return false;
  const Node& conv = *norm.inputs[0].node;
  const bool channels_are_last = attr(conv, "layout", "").find("WC") != std::string::npos;
  if (conv.op != "Convolution" || channels_are_last) return false;
  // If anything else reads the convolution, it has to stay, and folding would compute it twice.
  if (conv.outputs.size() != 1 || graph_outputs.count(&conv)) return false;
  return hasParameters(conv) && hasParameters(norm);
}
// [match-end]

// [arithmetic-start]
const float* values(const Node& node, int input) { return node.inputs[input].node->tensor->data<float>(); }

void foldParameters(const Node& conv, const Node& norm, MXTensor* new_weight, MXTensor* new_bias) {
  const float *weight = values(conv, 1), *bias = conv.inputs.size() > 2 ? values(conv, 2) : nullptr;
  const float *gamma = values(norm, 1), *beta = values(norm, 2);
  const float *mean = values(norm, 3), *variance = values(norm, 4);
  const double eps = std::stod(attr(norm, "eps", "0.001"));
  const bool fix_gamma = isTrue(attr(norm, "fix_gamma", "True"));

  const int64_t filters = new_bias->size(), filter_size = new_weight->size() / filters;
  for (int64_t f = 0; f < filters; ++f) {
    const double scale = (fix_gamma ? 1 : gamma[f]) / std::sqrt(variance[f] + eps);
    for (int64_t i = f * filter_size; i < (f + 1) * filter_size; ++i) {
      new_weight->data<float>()[i] = static_cast<float>(weight[i] * scale);
    }
    new_bias->data<float>()[f] = static_cast<float>(((bias ? bias[f] : 0) - mean[f]) * scale + beta[f]);
  }
}
// [arithmetic-end]

// [parameter-start]
// Always a new parameter: the old weight is the caller's own memory, and other layers may share it.
Node* addParameter(Graph* graph, std::string name, const std::vector<int64_t>& shape,
                   std::unordered_set<std::string>* names) {
  while (!names->insert(name).second) name += "_";  // Variables of one name would be one array.
  Node* variable = graph->addNode(name, "null");
  variable->alloc_arg(shape, MXContext::CPU(), kFloat32);
  graph->inputs.push_back(variable);
  return variable;
}
// [parameter-end]

// Only the shapes that inference has checked are certain, and skip_infer turns that off.
bool sizesAgree(const Node& conv, const Node& norm) {
  const std::vector<int64_t>& shape = conv.inputs[1].node->tensor->shape;
  const auto is_per_filter = [&](const NodeEntry& input) { return input.node->tensor->size() == shape[0]; };
  return !shape.empty() && shape[0] > 0 &&
         std::all_of(conv.inputs.begin() + 2, conv.inputs.end(), is_per_filter) &&
         std::all_of(norm.inputs.begin() + 1, norm.inputs.end(), is_per_filter);
}

// [pass-start]
// The BatchNorm node itself becomes the new convolution, so its consumers need no change. Nothing reads the
// old convolution or the old parameters any more, and the host drops them.
void becomeConvolution(Node* norm, const Node& conv, Node* weight, Node* bias) {
  norm->op = conv.op;
  norm->attrs = conv.attrs;
  norm->attrs["no_bias"] = "False";
  norm->inputs = {conv.inputs[0], {weight, 0}, {bias, 0}};
  for (int i = 0; i < 3; ++i) norm->inputs[i].node->outputs.push_back({norm, i});
}

MXReturnValue foldBatchNorm(Graph* graph, const Attrs&) {
  std::unordered_set<std::string> names;
  for (size_t id = 0; id < graph->size(); ++id) names.insert(graph->getNode(id)->name);
  std::unordered_set<const Node*> graph_outputs;
  for (const NodeEntry& output : graph->outputs) graph_outputs.insert(output.node);

  for (size_t id = 0; id < graph->size(); ++id) {
    Node* norm = graph->getNode(id);
    if (!canFold(*norm, graph_outputs)) continue;
    const Node& conv = *norm->inputs[0].node;
    if (!sizesAgree(conv, *norm)) {
      MX_ERROR_MSG << "the parameters of " << norm->name << " do not match the filters of " << conv.name;
      return MX_FAIL;
    }
    const std::vector<int64_t> shape = conv.inputs[1].node->tensor->shape;
    Node* weight = addParameter(graph, norm->name + "_folded_weight", shape, &names);
    Node* bias = addParameter(graph, norm->name + "_folded_bias", {shape[0]}, &names);
    foldParameters(conv, *norm, weight->tensor, bias->tensor);
    becomeConvolution(norm, conv, weight, bias);
  }
  return MX_SUCCESS;
}

REGISTER_PASS(fold_batchnorm).setBody(foldBatchNorm);
// [pass-end]

MXReturnValue initialize(int) { return MX_SUCCESS; }
