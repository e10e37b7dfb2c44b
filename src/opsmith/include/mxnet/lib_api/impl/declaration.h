// What an operator declared in the short form, and the checks that follow from it.
#ifndef MXNET_LIB_API_IMPL_DECLARATION_H_
#define MXNET_LIB_API_IMPL_DECLARATION_H_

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

// Hosts add keys of their own, such as __ext_shape__ and __lr_mult__.
OPSMITH_LOCAL bool isHostKey(const std::string& key) {
  const bool is_dunder =
      key.size() > 4 && key.compare(0, 2, "__") == 0 && key.compare(key.size() - 2, 2, "__") == 0;
  return is_dunder || key == "subgraph_sym_json";
}

OPSMITH_LOCAL void checkAttrName(const Declaration& declared, const std::string& key) {
  if (isHostKey(key)) return;
  for (const AttrSpec& spec : declared.attrs) {
    if (spec.name == key) return;
  }
  std::vector<std::string> names;
  for (const AttrSpec& spec : declared.attrs) names.push_back(spec.name);
  const std::string valid =
      names.empty() ? "the operator takes none" : "the valid ones are: " + commaList(names);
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
  unsigned int listed = 0;  // One bit for each dtype, which several devices may have a kernel for.
  for (const KernelSpec& spec : declared.kernels) {
    const unsigned int bit = 1u << spec.kernel.dtype;
    if (!applies(spec) || (listed & bit)) continue;
    listed |= bit;
    names.push_back(dtypeName(spec.kernel.dtype));
  }
  throw std::invalid_argument(concat("dtype ", dtypeName(dtype), " is not supported; the ",
                                     is_backward ? "backward" : "forward", " kernel is written for ",
                                     commaList(names)));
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
  return concat("{\"description\": ", quoteJson(declared.description), ", \"inputs\": [", commaList(inputs),
                "], \"attributes\": [", commaList(attrs), "]}");
}

}  // namespace internal
}  // namespace opsmith

#endif  // MXNET_LIB_API_IMPL_DECLARATION_H_
