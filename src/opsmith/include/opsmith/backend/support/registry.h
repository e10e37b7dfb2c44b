// The bodies behind registration.h: one library's table of operators.
#pragma once

#include <deque>

#include "../registration.h"

namespace nnvm {

struct Op::Parts {
  std::string description;
  std::vector<std::string> aliases;
  std::vector<dmlc::ParamFieldInfo> arguments;
  std::function<void(NodeAttrs*)> parser;
  std::function<uint32_t(const NodeAttrs&)> input_count, output_count;
  std::optional<FListInputNames> input_names, output_names;
  std::optional<FInferShape> infer_shape;
  std::optional<FInferType> infer_type;
  std::optional<FInplaceOption> inplace;
  std::optional<FGradient> gradient;
  std::optional<TIsBackward> is_backward;
  std::optional<mxnet::THasDeterministicOutput> is_deterministic;
  std::optional<mxnet::FCompute> compute, compute_on_gpu;
};

namespace detail {

struct Registry {
  // Deques, because registrations keep references to their elements.
  std::deque<Op> operators;
  std::deque<Op::Parts> parts;
  // Registration runs before main, where an exception would end the process. Loading reports this instead.
  std::string mistake;
};

// Never destroyed: Python may release an operator after the library's destructors have run.
OPSMITH_SUPPORT Registry& registry() {
  static Registry* const instance = new Registry;
  return *instance;
}

OPSMITH_SUPPORT Op* find(const std::string& name) {
  for (Op& op : registry().operators) {
    if (op.name == name) return &op;
  }
  return nullptr;
}

OPSMITH_SUPPORT Op& find_or_register(const char* name) {
  if (Op* known = find(name)) return *known;
  Op& op = registry().operators.emplace_back();
  op.name = name;
  op.parts = &registry().parts.emplace_back();
  return op.set_num_inputs(1).set_num_outputs(1);
}

// Returns what is wrong, or null.
template <typename Value>
const char* fill(std::optional<Value>* slot, const std::any& value) {
  if (*slot) return "is set twice";
  const Value* typed = std::any_cast<Value>(&value);
  if (!typed) return "is set with the wrong type in set_attr<...>";
  *slot = *typed;
  return nullptr;
}

}  // namespace detail

OPSMITH_SUPPORT Op& Op::attach(const std::string& key, std::any value) {
  const char* problem =
      "is not known; the known ones are FListInputNames, FListOutputNames, FInferShape, FInferType, "
      "FCompute<cpu>, FCompute<gpu>, FGradient, FInplaceOption, THasDeterministicOutput and TIsBackward";
  if (key == "FListInputNames") problem = detail::fill(&parts->input_names, value);
  if (key == "FListOutputNames") problem = detail::fill(&parts->output_names, value);
  if (key == "FInferShape") problem = detail::fill(&parts->infer_shape, value);
  if (key == "FInferType") problem = detail::fill(&parts->infer_type, value);
  if (key == "FCompute<cpu>") problem = detail::fill(&parts->compute, value);
  if (key == "FCompute<gpu>") problem = detail::fill(&parts->compute_on_gpu, value);
  if (key == "FGradient") problem = detail::fill(&parts->gradient, value);
  if (key == "FInplaceOption") problem = detail::fill(&parts->inplace, value);
  if (key == "TIsBackward") problem = detail::fill(&parts->is_backward, value);
  if (key == "THasDeterministicOutput") problem = detail::fill(&parts->is_deterministic, value);
  if (problem) detail::registry().mistake = "the attribute '" + key + "' of " + name + " " + problem;
  return *this;
}

OPSMITH_SUPPORT Op& Op::describe(const std::string& description) {
  parts->description = description;
  return *this;
}

OPSMITH_SUPPORT Op& Op::add_alias(const std::string& alias) {
  parts->aliases.push_back(alias);
  return *this;
}

OPSMITH_SUPPORT Op& Op::set_attr_parser(std::function<void(NodeAttrs*)> parser) {
  parts->parser = std::move(parser);
  return *this;
}

OPSMITH_SUPPORT Op& Op::set_num_inputs(std::function<uint32_t(const NodeAttrs&)> count) {
  parts->input_count = std::move(count);
  return *this;
}

OPSMITH_SUPPORT Op& Op::set_num_outputs(std::function<uint32_t(const NodeAttrs&)> count) {
  parts->output_count = std::move(count);
  return *this;
}

OPSMITH_SUPPORT Op& Op::set_num_inputs(uint32_t count) {
  return set_num_inputs([count](const NodeAttrs&) { return count; });
}

OPSMITH_SUPPORT Op& Op::set_num_outputs(uint32_t count) {
  return set_num_outputs([count](const NodeAttrs&) { return count; });
}

OPSMITH_SUPPORT Op& Op::add_argument(const std::string& name, const std::string& type,
                                     const std::string& description) {
  return add_arguments({{name, type, description, std::nullopt}});
}

OPSMITH_SUPPORT Op& Op::add_arguments(const std::vector<dmlc::ParamFieldInfo>& fields) {
  parts->arguments.insert(parts->arguments.end(), fields.begin(), fields.end());
  return *this;
}

}  // namespace nnvm
