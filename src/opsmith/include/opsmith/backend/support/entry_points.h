// The library's side of abi.h: C calls come in, and become calls of the registered C++ functions.
#pragma once

#include <algorithm>

#include "../../../mxnet/lib_api/common/text.h"
#include "../inference.h"
#include "registry.h"

namespace nnvm::detail {

OPSMITH_SUPPORT std::string& last_error() {
  static thread_local std::string message;
  return message;
}

// No exception may leave the library.
template <typename Body>
int32_t guarded(Body body) {
  try {
    body();
    return kOpsmithOk;
  } catch (const mxnet::op::detail::Conflict& conflict) {
    last_error() = conflict.what();
    return kOpsmithConflict;
  } catch (...) {
    last_error() = opsmith::common::thrownText("the operator");
    return kOpsmithFailed;
  }
}

OPSMITH_SUPPORT std::vector<const char*> c_strings(const std::vector<std::string>& strings) {
  std::vector<const char*> pointers;
  for (const std::string& string : strings) pointers.push_back(string.c_str());
  return pointers;
}

OPSMITH_SUPPORT int32_t list_operators(const OpsmithOperator** operators, int32_t* count) {
  static std::vector<OpsmithOperator> listing;
  static std::deque<std::vector<const char*>> all_aliases;
  static std::deque<std::vector<OpsmithArgument>> all_arguments;
  return guarded([&] {
    if (!registry().mistake.empty()) throw dmlc::Error(registry().mistake);
    for (size_t i = listing.size(); i < registry().operators.size(); ++i) {
      const Op& op = registry().operators[i];
      const Op::Parts& parts = *op.parts;
      if (parts.gradient && !find(parts.gradient->op_name)) {
        throw dmlc::Error("the FGradient of " + op.name + " names " + parts.gradient->op_name +
                          ", which the library does not register");
      }
      const auto& aliases = all_aliases.emplace_back(c_strings(parts.aliases));
      auto& arguments = all_arguments.emplace_back();
      for (const dmlc::ParamFieldInfo& field : parts.arguments) {
        arguments.push_back({field.name.c_str(), field.type.c_str(), field.description.c_str(),
                             field.default_value ? field.default_value->c_str() : nullptr});
      }
      listing.push_back({op.name.c_str(), parts.description.c_str(), aliases.data(),
                         static_cast<int32_t>(aliases.size()), arguments.data(),
                         static_cast<int32_t>(arguments.size()), parts.is_backward.value_or(false)});
    }
    *operators = listing.data();
    *count = listing.size();
  });
}

// The runtime sees the base. The members own what the base points to.
struct Node : OpsmithNode {
  NodeAttrs attrs;
  std::vector<std::string> names[2];  // of the inputs and of the outputs
  std::vector<const char*> name_pointers[2];
  std::vector<int32_t> inplace;
  std::unique_ptr<Node> backward;
};

// Whether the inference is ElemwiseShape itself, for one of these numbers of inputs. Of a function that only
// calls it, nothing is certain.
template <int... kInputs>
bool is_elemwise_shape(const FInferShape& infer) {
  using mxnet::op::ElemwiseShape;
  const auto* held = infer.target<decltype(&ElemwiseShape<1, 1>)>();
  return held && ((*held == &ElemwiseShape<kInputs, 1> || *held == &ElemwiseShape<kInputs, 2> ||
                   *held == &ElemwiseShape<kInputs, -1>) ||
                  ...);
}

OPSMITH_SUPPORT std::unique_ptr<Node> parse_node(const Op& op, NodeAttrs attrs) {
  auto node = std::make_unique<Node>();
  attrs.op = &op;
  attrs.name = op.name;
  if (op.parts->parser) op.parts->parser(&attrs);
  node->input_count = op.parts->input_count(attrs);
  node->output_count = op.parts->output_count(attrs);
  if (op.parts->inplace) {
    for (const auto& [input, output] : (*op.parts->inplace)(attrs)) {
      node->inplace.insert(node->inplace.end(), {input, output});
    }
  }
  node->inplace_pairs = node->inplace.data();
  node->inplace_pair_count = node->inplace.size() / 2;
  node->has_gpu_kernel = op.parts->compute_on_gpu.has_value();
  node->is_deterministic = op.parts->is_deterministic.value_or(false);
  node->has_one_shape = op.parts->infer_shape && is_elemwise_shape<-1, 1, 2, 3, 4>(*op.parts->infer_shape);
  node->attrs = std::move(attrs);
  return node;
}

OPSMITH_SUPPORT const char* const* list_names(Node* node, int side,
                                              const std::optional<FListInputNames>& list, size_t count) {
  if (!list) return nullptr;
  node->names[side] = (*list)(node->attrs);
  if (node->names[side].size() != count) {
    throw dmlc::Error(std::string(side == 0 ? "FListInputNames" : "FListOutputNames") + " gives " +
                      std::to_string(node->names[side].size()) + " names, but " + std::to_string(count) +
                      " are needed");
  }
  node->name_pointers[side] = c_strings(node->names[side]);
  return node->name_pointers[side].data();
}

OPSMITH_SUPPORT int32_t create_node(const char* name, const char* const* keys, const char* const* values,
                                    int32_t count, const OpsmithNode** result) {
  return guarded([&] {
    const Op& op = *find(name);
    NodeAttrs attrs;
    for (int32_t i = 0; i < count; ++i) attrs.dict[keys[i]] = values[i];
    if (!op.parts->parser) dmlc::detail::Fields().assign(attrs.dict);  // refuses any keyword
    std::unique_ptr<Node> node = parse_node(op, std::move(attrs));
    node->input_names = list_names(node.get(), 0, op.parts->input_names, node->input_count);
    node->output_names = list_names(node.get(), 1, op.parts->output_names, node->output_count);
    if (const auto& gradient = op.parts->gradient) {
      node->backward = parse_node(*find(gradient->op_name), node->attrs);
      node->gradient = node->backward.get();
      node->gradient_uses_inputs = gradient->uses_inputs;
      node->gradient_uses_outputs = gradient->uses_outputs;
    }
    *result = node.release();
  });
}

OPSMITH_SUPPORT void destroy_node(const OpsmithNode* node) { delete static_cast<const Node*>(node); }

OPSMITH_SUPPORT const NodeAttrs& attrs_of(const OpsmithNode* node) {
  return static_cast<const Node*>(node)->attrs;
}

OPSMITH_SUPPORT mxnet::ShapeVector read_shapes(const OpsmithShape* shapes, int32_t count) {
  mxnet::ShapeVector result(count);
  for (int32_t i = 0; i < count; ++i) {
    if (shapes[i].rank >= 0) result[i] = TShape(shapes[i].dims, shapes[i].dims + shapes[i].rank);
  }
  return result;
}

OPSMITH_SUPPORT void write_shapes(const mxnet::ShapeVector& shapes, OpsmithShape* result, int32_t count) {
  for (int32_t i = 0; i < count; ++i) {
    result[i].rank = shapes.at(i).ndim();
    std::copy(shapes[i].begin(), shapes[i].end(), result[i].dims);
  }
}

// An inference function also returns whether it has finished. The runtime reads that off the shapes.
OPSMITH_SUPPORT int32_t infer_shape(const OpsmithNode* node, OpsmithShape* inputs, OpsmithShape* outputs) {
  return guarded([&] {
    const NodeAttrs& attrs = attrs_of(node);
    if (!attrs.op->parts->infer_shape) throw dmlc::Error("no FInferShape is registered");
    mxnet::ShapeVector in = read_shapes(inputs, node->input_count);
    mxnet::ShapeVector out = read_shapes(outputs, node->output_count);
    (*attrs.op->parts->infer_shape)(attrs, &in, &out);
    write_shapes(in, inputs, node->input_count);
    write_shapes(out, outputs, node->output_count);
  });
}

OPSMITH_SUPPORT int32_t infer_type(const OpsmithNode* node, int32_t* inputs, int32_t* outputs) {
  return guarded([&] {
    const NodeAttrs& attrs = attrs_of(node);
    std::vector<int> in(inputs, inputs + node->input_count), out(outputs, outputs + node->output_count);
    attrs.op->parts->infer_type.value_or(mxnet::op::ElemwiseType<-1, -1>)(attrs, &in, &out);
    for (int32_t i = 0; i < node->input_count; ++i) inputs[i] = in.at(i);
    for (int32_t i = 0; i < node->output_count; ++i) outputs[i] = out.at(i);
  });
}

OPSMITH_SUPPORT std::vector<mxnet::TBlob> read_tensors(const OpsmithTensor* tensors, int32_t count) {
  std::vector<mxnet::TBlob> blobs(count);
  for (int32_t i = 0; i < count; ++i) {
    blobs[i].dptr_ = tensors[i].data;
    blobs[i].shape_ = TShape(tensors[i].dims, tensors[i].dims + tensors[i].rank);
    blobs[i].type_flag_ = tensors[i].dtype;
  }
  return blobs;
}

OPSMITH_SUPPORT int32_t compute(const OpsmithNode* node, const OpsmithCall* call) {
  return guarded([&] {
    const NodeAttrs& attrs = attrs_of(node);
    const bool on_gpu = call->cuda_stream != nullptr;
    const auto& kernel = on_gpu ? attrs.op->parts->compute_on_gpu : attrs.op->parts->compute;
    const char* key = on_gpu ? "FCompute<gpu>" : "FCompute<cpu>";
    if (!kernel) throw dmlc::Error(std::string("no ") + key + " is registered for " + attrs.name);
    std::vector<mxnet::OpReqType> requests(node->output_count);
    for (size_t i = 0; i < requests.size(); ++i) {
      requests[i] = static_cast<mxnet::OpReqType>(call->requests[i]);
    }
    mshadow::Stream<mshadow::cpu> threads{call->parallel_for};
    mshadow::Stream<mshadow::gpu> queue{call->cuda_stream};
    const mxnet::OpContext context{call->is_train != 0, on_gpu ? static_cast<void*>(&queue) : &threads};
    (*kernel)(attrs, context, read_tensors(call->inputs, node->input_count), requests,
              read_tensors(call->outputs, node->output_count));
  });
}

}  // namespace nnvm::detail

// Weak, because every file of a library may bring a copy.
extern "C" __attribute__((weak)) const OpsmithBackend* opsmith_backend() {
  using namespace nnvm::detail;
  static const OpsmithBackend backend{OPSMITH_BACKEND_VERSION,
                                      [] { return last_error().c_str(); },
                                      list_operators,
                                      create_node,
                                      destroy_node,
                                      infer_shape,
                                      infer_type,
                                      compute};
  return &backend;
}
