// The builder that REGISTER_OP returns.
#pragma once

#include "callbacks.h"
#include "kernel.h"

namespace opsmith {

/// The type of `required`.
struct Required {
  explicit constexpr Required(int) {}  // Takes an argument, so that `{}` can only mean an empty shape.
};
/// Stands in place of an attribute's default to say that callers must give it.
constexpr Required required{0};

namespace internal {
struct PRIVATE_SYMBOL AttrSpec;
struct PRIVATE_SYMBOL Declaration;
}  // namespace internal

}  // namespace opsmith

namespace mxnet {
namespace ext {
inline namespace opsmith_abi11 {

// The class points to a hidden one, which GCC warns about; nothing outside the library follows that pointer.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wattributes"

/// An operator under construction. Each method returns the operator, so that calls can be chained.
///
/// The methods whose names begin with `set` are MXNet's. The others are the *short form*, which needs this
/// header to compile but not to run: the library works in MXNet too. The two can be mixed. Once an operator
/// uses any of the short form:
///
/// - the library refuses attributes that were not declared or are of the wrong type, and fills in defaults;
/// - without `setParseAttrs`, the operator has the declared inputs and one output;
/// - without `setInferShape`, all its arrays have one shape, and without `setInferType`, one dtype.
///
/// An operator that uses none of it needs `setParseAttrs`, `setInferType`, `setInferShape`, and `setForward`
/// or `setCreateOpState`.
///
/// A contradictory declaration makes loading the library fail with a message. So does an input or an
/// attribute called `name` or `out`, since the operator's Python function has those keywords already.
class CustomOp {
 public:
  explicit CustomOp(const char* op_name);

  /// Says what the operator does. This becomes its docstring.
  CustomOp& describe(const char* description);
  /// Adds an input, which callers may then also pass by name.
  CustomOp& input(const char* input_name, const char* description = "");
  /// Adds an input that forward writes to. In a symbol it is an auxiliary state.
  CustomOp& mutableInput(const char* input_name, const char* description = "");
  /// Sets the number of outputs, if that is not one.
  CustomOp& outputs(int count);
  /// Promises that the results depend on the arguments alone, and that calls may overlap: the kernels keep
  /// nothing in a global or a static, and draw no random numbers. They then run without the runtime's lock,
  /// and PyTorch's and JAX's compilers may drop, merge or repeat a call. This alone does not turn on the
  /// short form's defaults.
  CustomOp& pure();

  /// Adds an attribute that is a real number, with a default or `opsmith::required`.
  CustomOp& floatAttr(const char* attr_name, double default_value, const char* description);
  CustomOp& floatAttr(const char* attr_name, opsmith::Required, const char* description);
  /// Adds an attribute that is a whole number.
  CustomOp& intAttr(const char* attr_name, int64_t default_value, const char* description);
  CustomOp& intAttr(const char* attr_name, opsmith::Required, const char* description);
  /// Adds an attribute that is true or false.
  CustomOp& boolAttr(const char* attr_name, bool default_value, const char* description);
  CustomOp& boolAttr(const char* attr_name, opsmith::Required, const char* description);
  /// Adds an attribute that is text.
  CustomOp& stringAttr(const char* attr_name, const char* default_value, const char* description);
  CustomOp& stringAttr(const char* attr_name, opsmith::Required, const char* description);
  /// Adds an attribute that is a tuple of whole numbers.
  CustomOp& shapeAttr(const char* attr_name, std::initializer_list<int64_t> default_value,
                      const char* description);
  CustomOp& shapeAttr(const char* attr_name, opsmith::Required, const char* description);

  /// Adds a forward kernel: a function of an `opsmith::ForwardCall<T>`, usually `[](auto call) {...}`.
  ///
  /// It is compiled for each listed element type, as in `forward<float, double>(...)`, or for `float` if none
  /// is listed. The dtype of the first input (with no inputs, of the first output) picks one, and any other
  /// dtype is refused. The kernel returns nothing, and fails by throwing. `ctx` is `"cpu"` or `"gpu"`.
  template <typename First = float, typename... Others, typename Function>
  PRIVATE_SYMBOL CustomOp& forward(Function kernel, const char* ctx = "cpu") {
    return addKernels<opsmith::ForwardCall, Function, First, Others...>(false, kernel, ctx);
  }
  /// Adds a backward kernel: a function of an `opsmith::BackwardCall<T>`. Otherwise it is like `forward`.
  template <typename First = float, typename... Others, typename Function>
  PRIVATE_SYMBOL CustomOp& backward(Function kernel, const char* ctx = "cpu") {
    return addKernels<opsmith::BackwardCall, Function, First, Others...>(true, kernel, ctx);
  }

  /// Sets the callback that counts inputs and outputs.
  CustomOp& setParseAttrs(parseAttrs_t callback);
  /// Sets the callback that infers dtypes.
  CustomOp& setInferType(inferType_t callback);
  /// Sets the callback that infers storage types.
  CustomOp& setInferSType(inferSType_t callback);
  /// Sets the callback that infers shapes.
  CustomOp& setInferShape(inferShape_t callback);
  /// Sets the callback that lists mutable inputs.
  CustomOp& setMutateInputs(mutateInputs_t callback);
  /// Sets forward for the device type `ctx`: `"cpu"` or `"gpu"`.
  CustomOp& setForward(fcomp_t callback, const char* ctx);
  /// Sets backward for the device type `ctx`. Differentiating an operator that has none is an error.
  CustomOp& setBackward(fcomp_t callback, const char* ctx);
  /// Makes the operator stateful on the device type `ctx`. The state's methods replace forward and backward.
  CustomOp& setCreateOpState(createOpState_t callback, const char* ctx);
  /// Marks an operator that runs a partitioner's subgraphs. It needs only `setCreateOpState`.
  CustomOp& setIsSubgraphOp();

  // MXNet's header makes the rest public, so sources may use it. The vectors are always up to date.
  void mapToVector() {}
  const char* name;
  parseAttrs_t parse_attrs = nullptr;
  inferType_t infer_type = nullptr;
  inferSType_t infer_storage_type = nullptr;
  inferShape_t infer_shape = nullptr;
  mutateInputs_t mutate_inputs = nullptr;
  bool isSGop = false;
  std::vector<const char*> forward_ctx_cstr;
  std::vector<fcomp_t> forward_fp;
  std::vector<const char*> backward_ctx_cstr;
  std::vector<fcomp_t> backward_fp;
  std::vector<const char*> create_op_ctx_cstr;
  std::vector<createOpState_t> create_op_fp;

 private:
  friend struct opsmith::internal::Declaration;

  template <template <typename> class TypedCall, typename Function, typename... Elements>
  PRIVATE_SYMBOL CustomOp& addKernels(bool is_backward, const Function& kernel, const char* ctx) {
    const Function* kept = new Function(kernel);  // It lives as long as the library does.
    const opsmith::internal::TypedKernel kernels[] = {
        {opsmith::internal::dtypeOf<Elements>(), &opsmith::internal::runKernel<TypedCall<Elements>, Function>,
         kept}...};
    return addTypedKernels(is_backward, ctx, kernels, sizeof...(Elements));
  }
  CustomOp& addTypedKernels(bool is_backward, const char* ctx, const opsmith::internal::TypedKernel* kernels,
                            size_t count);
  CustomOp& addAttr(const opsmith::internal::AttrSpec& spec);
  opsmith::internal::Declaration& declaration();

  opsmith::internal::Declaration* declaration_ = nullptr;  // Null until the short form is used.
  bool is_pure_ = false;
};

#pragma GCC diagnostic pop

}  // namespace opsmith_abi11
}  // namespace ext
}  // namespace mxnet
