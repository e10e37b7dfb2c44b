// What an operator declared in the short form, and the checks that follow from it.
#pragma once

#include "../operator.h"
#include "attributes.h"
#include "json.h"

namespace opsmith {
namespace internal {

struct PRIVATE_SYMBOL InputSpec {
  std::string name;
  std::string description;
  bool is_mutable;
};

struct PRIVATE_SYMBOL AttrSpec {
  std::string name;
  AttrType type;
  bool is_required;
  std::string default_text;
  std::string description;
};

struct PRIVATE_SYMBOL KernelSpec {
  bool is_backward;
  const char* device;
  TypedKernel kernel;
};

struct PRIVATE_SYMBOL Declaration {
  static const Declaration* of(const mxnet::ext::CustomOp& op) { return op.declaration_; }
  static bool isPure(const mxnet::ext::CustomOp& op) { return op.is_pure_; }

  std::string description;
  std::vector<InputSpec> inputs;
  int output_count = 1;
  std::vector<AttrSpec> attrs;
  std::vector<KernelSpec> kernels;
};

OPSMITH_LOCAL void checkAttrName(const Declaration& declared, const std::string& key) {
  if (common::isAnnotation(key) || key == "subgraph_sym_json") return;  // The host added it.
  for (const AttrSpec& spec : declared.attrs) {
    if (spec.name == key) return;
  }
  std::vector<std::string> names;
  for (const AttrSpec& spec : declared.attrs) names.push_back(spec.name);
  const std::string valid = names.empty() ? "the operator takes none" : "the valid ones are: " + join(names);
  throw std::invalid_argument("unknown attribute '" + key + "'; " + valid);
}

// Checks the attributes, adds the defaults, and returns the values in the order of declaration.
OPSMITH_LOCAL std::vector<AttrValue> completeAttrs(const Declaration& declared, Attrs* attrs) {
  for (const auto& attr : *attrs) checkAttrName(declared, attr.first);
  std::vector<AttrValue> values;
  for (const AttrSpec& spec : declared.attrs) {
    if (!spec.is_required) attrs->emplace(std::string(spec.name), std::string(spec.default_text));
    values.push_back(readAttr(*attrs, spec.name, spec.type));
  }
  return values;
}

// The kernel for a dtype, on `device` or, if that is null, on any.
OPSMITH_LOCAL const TypedKernel& findKernel(const Declaration& declared, bool is_backward, const char* device,
                                            int dtype) {
  const auto applies = [&](const KernelSpec& spec) {
    return spec.is_backward == is_backward && (!device || strcmp(spec.device, device) == 0);
  };
  for (const KernelSpec& spec : declared.kernels) {
    if (spec.kernel.dtype == dtype && applies(spec)) return spec.kernel;
  }
  std::vector<std::string> names;
  for (const KernelSpec& spec : declared.kernels) {
    const char* name = dtypeName(spec.kernel.dtype);  // Several devices may have a kernel for it.
    if (applies(spec) && std::count(names.begin(), names.end(), name) == 0) names.push_back(name);
  }
  throw std::invalid_argument(concat("dtype ", dtypeName(dtype), " is not supported; the ",
                                     is_backward ? "backward" : "forward", " kernel is written for ",
                                     join(names)));
}

OPSMITH_LOCAL std::string describeAsJson(const Declaration& declared) {
  std::vector<std::string> inputs;
  for (const InputSpec& spec : declared.inputs) {
    inputs.push_back(
        concat("{\"name\": ", quoteJson(spec.name), ", \"description\": ", quoteJson(spec.description), "}"));
  }
  std::vector<std::string> attrs;
  for (const AttrSpec& spec : declared.attrs) {
    const std::string default_json = spec.is_required ? "null" : quoteJson(spec.default_text);
    attrs.push_back(concat("{\"name\": ", quoteJson(spec.name),
                           ", \"type\": ", quoteJson(typeName(spec.type)), ", \"default\": ", default_json,
                           ", \"description\": ", quoteJson(spec.description), "}"));
  }
  return concat("{\"description\": ", quoteJson(declared.description), ", \"inputs\": [", join(inputs),
                "], \"attributes\": [", join(attrs), "]}");
}

}  // namespace internal
}  // namespace opsmith
