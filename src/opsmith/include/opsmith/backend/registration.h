// Registration: the functions that make up an operator, gathered under its name.
#pragma once

#include <any>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "kernel.h"
#include "parameter.h"

namespace nnvm {

class Op;

/// The keywords of one use of an operator. Every callback receives them.
struct NodeAttrs {
  /// The operator.
  const Op* op = nullptr;
  /// The operator's name, for messages.
  std::string name;
  /// The keywords as text.
  std::unordered_map<std::string, std::string> dict;
  /// What the attribute parser made of them. Read it with `nnvm::get`.
  std::any parsed;
};

/// The parsed parameters: `nnvm::get<MyParam>(attrs.parsed)`. Fails the call if they are of another type.
template <typename Param>
const Param& get(const std::any& parsed) {
  const Param* param = std::any_cast<Param>(&parsed);
  if (!param) throw dmlc::Error("nnvm::get found no parameters of that type: check set_attr_parser");
  return *param;
}

/// Names the inputs. A symbol creates a variable for each one that is left out.
using FListInputNames = std::function<std::vector<std::string>(const NodeAttrs& attrs)>;
/// Names the outputs.
using FListOutputNames = FListInputNames;
/// Fills in what it can of the input and output shapes. It may be called when few are known, and again later.
/// It returns whether all are known; `false` is no error. To refuse the shapes, use a `CHECK`.
using FInferShape =
    std::function<bool(const NodeAttrs& attrs, mxnet::ShapeVector* inputs, mxnet::ShapeVector* outputs)>;
/// The same for dtypes, where -1 is unknown. Without it, all inputs and outputs share one dtype.
using FInferType =
    std::function<bool(const NodeAttrs& attrs, std::vector<int>* inputs, std::vector<int>* outputs)>;
/// Lists the (input, output) pairs that may share memory. It is a hint, which the runtime takes when safe.
using FInplaceOption = std::function<std::vector<std::pair<int, int>>(const NodeAttrs& attrs)>;
/// Marks a backward operator. It gets no Python function, and needs no inference: its shapes and dtypes
/// follow from the forward operator's.
using TIsBackward = bool;

/// Names the backward operator, and says what it needs. Make one with `ElemwiseGradUseIn` or its kin, as in
/// `ElemwiseGradUseIn{"_backward_my_op"}`. The backward operator must be in the same library. It gets the
/// forward operator's parameters, and has one output for the gradient of each of that operator's inputs.
struct FGradient {
  std::string op_name;
  bool uses_inputs;
  bool uses_outputs;
};

/// An operator being registered. Each method returns it again, so that calls can be chained.
class Op {
 public:
  /// The name given to `NNVM_REGISTER_OP`.
  std::string name;

  /// The start of the docstring.
  OPSMITH_SUPPORT Op& describe(const std::string& description);
  /// A further name for the same operator.
  OPSMITH_SUPPORT Op& add_alias(const std::string& alias);
  /// The function that turns `attrs.dict` into `attrs.parsed`; usually `ParamParser<MyParam>`.
  /// An operator without one refuses every keyword.
  OPSMITH_SUPPORT Op& set_attr_parser(std::function<void(NodeAttrs* attrs)> parser);
  /// The number of inputs, 1 by default.
  OPSMITH_SUPPORT Op& set_num_inputs(uint32_t count);
  /// The number of inputs, when it depends on the parameters.
  OPSMITH_SUPPORT Op& set_num_inputs(std::function<uint32_t(const NodeAttrs& attrs)> count);
  /// The number of outputs, 1 by default.
  OPSMITH_SUPPORT Op& set_num_outputs(uint32_t count);
  /// The number of outputs, when it depends on the parameters.
  OPSMITH_SUPPORT Op& set_num_outputs(std::function<uint32_t(const NodeAttrs& attrs)> count);
  /// Adds an argument to the Python signature. The type of an input is "NDArray-or-Symbol".
  OPSMITH_SUPPORT Op& add_argument(const std::string& name, const std::string& type,
                                   const std::string& description);
  /// Adds the parameters to the Python signature: `add_arguments(MyParam::__FIELDS__())`.
  OPSMITH_SUPPORT Op& add_arguments(const std::vector<dmlc::ParamFieldInfo>& fields);

  /// Attaches a callback, as in `set_attr<FCompute>("FCompute<cpu>", Forward<cpu>)`. A key that is
  /// unknown, repeated or paired with the wrong type keeps the library from loading.
  ///
  /// | Key | `Value` | Needed |
  /// |---|---|---|
  /// | `"FCompute<cpu>"`, `"FCompute<gpu>"` | `mxnet::FCompute` | For each device that it runs on |
  /// | `"FInferShape"` | `nnvm::FInferShape` | Except in a backward operator |
  /// | `"FInferType"` | `nnvm::FInferType` | If the dtypes differ |
  /// | `"FGradient"` | `nnvm::FGradient` | To be differentiated |
  /// | `"TIsBackward"` | `nnvm::TIsBackward` | In a backward operator |
  /// | `"THasDeterministicOutput"` | `mxnet::THasDeterministicOutput` | To count as pure |
  /// | `"FListInputNames"` | `nnvm::FListInputNames` | No |
  /// | `"FListOutputNames"` | `nnvm::FListOutputNames` | No |
  /// | `"FInplaceOption"` | `nnvm::FInplaceOption` | No |
  template <typename Value>
  Op& set_attr(const std::string& key, const Value& value) {
    return attach(key, value);
  }

  // What the calls above have gathered. It is defined in the support code, to keep builds quick.
  struct Parts;
  Parts* parts;

 private:
  OPSMITH_SUPPORT Op& attach(const std::string& key, std::any value);
};

namespace detail {
OPSMITH_SUPPORT Op& find_or_register(const char* name);
}

}  // namespace nnvm

namespace mxnet {

using nnvm::FInferShape;
using nnvm::NodeAttrs;

/// Computes the outputs, treating each as its request says. Register it as "FCompute<cpu>", or as
/// "FCompute<gpu>". All the arrays are dense: a sparse input is converted first.
using FCompute =
    std::function<void(const NodeAttrs& attrs, const OpContext& ctx, const std::vector<TBlob>& inputs,
                       const std::vector<OpReqType>& req, const std::vector<TBlob>& outputs)>;
/// Says that the results depend on the inputs and the parameters alone: not on earlier calls, and not on
/// `ctx.is_train`. PyTorch's and JAX's compilers may then drop, merge or repeat a call.
using THasDeterministicOutput = bool;

namespace op {

/// The attribute parser for a `dmlc::Parameter` struct.
template <typename Param>
void ParamParser(NodeAttrs* attrs) {
  Param param{};
  param.Init(attrs->dict);
  attrs->parsed = std::move(param);
}

template <bool kUsesInputs, bool kUsesOutputs>
struct GradientThrough {
  const char* op_name;
  operator nnvm::FGradient() const { return {op_name, kUsesInputs, kUsesOutputs}; }
};

/// The backward operator receives the output gradients, then the inputs.
using ElemwiseGradUseIn = GradientThrough<true, false>;
/// The backward operator receives the output gradients, then the outputs.
using ElemwiseGradUseOut = GradientThrough<false, true>;
/// The backward operator receives the output gradients, then the inputs, then the outputs.
using ElemwiseGradUseInOut = GradientThrough<true, true>;
/// The backward operator receives the output gradients alone.
using ElemwiseGradUseNone = GradientThrough<false, false>;

}  // namespace op
}  // namespace mxnet

#define OPSMITH_JOIN_TOKENS(a, b) a##b
#define OPSMITH_JOIN(a, b) OPSMITH_JOIN_TOKENS(a, b)
#define OPSMITH_QUOTE_TOKEN(token) #token
#define OPSMITH_QUOTE(token) OPSMITH_QUOTE_TOKEN(token)

/// Starts a registration and gives its `nnvm::Op`. Naming an operator again, in any file of the library,
/// adds to it. `_contrib_x` appears in Python as `contrib.x`.
#define NNVM_REGISTER_OP(name)                                                       \
  [[maybe_unused]] static ::nnvm::Op& OPSMITH_JOIN(opsmith_operator_, __COUNTER__) = \
      ::nnvm::detail::find_or_register(#name)

/// Put this after a description to end it with the file and line.
#define ADD_FILELINE "\n\nDefined in " __FILE__ ":L" OPSMITH_QUOTE(__LINE__)
