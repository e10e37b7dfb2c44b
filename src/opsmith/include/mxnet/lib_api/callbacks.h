// The functions that make up an operator, and the base class of its state.
#pragma once

#include "errors.h"
#include "resources.h"

namespace opsmith {

/// An operator's attributes by name. Each value is the text that Python's `str()` made of it.
using Attrs = std::unordered_map<std::string, std::string>;
/// The shapes of all inputs, or of all outputs, during inference. A shape of unknown rank is empty.
using Shapes = std::vector<std::vector<unsigned int>>;
/// Stands in a shape for a dimension that is not known yet.
constexpr unsigned int unknown_dim = 0xFFFFFFFFu;

}  // namespace opsmith

namespace mxnet {
namespace ext {
inline namespace opsmith_abi11 {

/// An operator that remembers something between calls, such as from its forward to its backward.
class CustomStatefulOp {
 public:
  CustomStatefulOp();
  virtual ~CustomStatefulOp();

  /// Makes a `State` from the arguments. Plain `new` does as well: the library deletes the state either way.
  template <class State, typename... Arguments>
  static CustomStatefulOp* create(Arguments... arguments) {
    CustomStatefulOp* state = new State(arguments...);
    state->created_ = true;
    return state;
  }
  /// Whether `create` made this state.
  bool wasCreated() { return created_; }

  /// Computes the outputs, as an `fcomp_t` does.
  virtual MXReturnValue Forward(std::vector<MXTensor>* inputs, std::vector<MXTensor>* outputs,
                                const OpResource& resource) = 0;
  /// Computes the gradients, as an `fcomp_t` does. It fails unless it is overridden.
  virtual MXReturnValue Backward(std::vector<MXTensor>* inputs, std::vector<MXTensor>* outputs,
                                 const OpResource& resource);

  // MXNet reads the two bytes after the vtable pointer and warns if both are zero, so these come first.
  bool ignore_warn = true;

 private:
  bool created_ = false;
};

/// Checks the attributes and sets the numbers of inputs and outputs. It is called often: keep it pure.
using parseAttrs_t = MXReturnValue (*)(const opsmith::Attrs& attrs, int* num_inputs, int* num_outputs);

/// Sets each output's `MXDType` from the inputs'. It may also fill in an input's that is still -1.
using inferType_t = MXReturnValue (*)(const opsmith::Attrs& attrs, std::vector<int>* input_types,
                                      std::vector<int>* output_types);

/// Sets each output's `MXStorageType`. It is asked about backward too, with backward's inputs and outputs.
/// An operator without one takes and gives only dense arrays.
using inferSType_t = MXReturnValue (*)(const opsmith::Attrs& attrs, std::vector<int>* input_storage,
                                       std::vector<int>* output_storage);

/// Sets the outputs' shapes from the inputs'. It may also fill in an input's that is still unknown.
///
/// Both lists have their lengths already, so assign to their entries. In a symbol it may be called while an
/// input's shape is still empty or holds `opsmith::unknown_dim`, and again when more is known.
using inferShape_t = MXReturnValue (*)(const opsmith::Attrs& attrs, opsmith::Shapes* input_shapes,
                                       opsmith::Shapes* output_shapes);

/// Lists the inputs that forward writes to. In a symbol they become auxiliary states.
using mutateInputs_t = MXReturnValue (*)(const opsmith::Attrs& attrs, std::vector<int>* input_indices);

/// A forward or a backward, which must write every element of its outputs. Backward's inputs are the
/// outputs' gradients, then forward's inputs, then forward's outputs; its outputs are the inputs' gradients.
using fcomp_t = MXReturnValue (*)(const opsmith::Attrs& attrs, std::vector<MXTensor>* inputs,
                                  std::vector<MXTensor>* outputs, const OpResource& resource);

/// Makes the state for inputs of these shapes and dtypes, and stores it in `*state`. An eager call has a
/// state of its own, kept until backward if the call is recorded. An executor keeps one for each node.
using createOpState_t = MXReturnValue (*)(const opsmith::Attrs& attrs, const MXContext& ctx,
                                          const opsmith::Shapes& input_shapes, std::vector<int> input_types,
                                          CustomStatefulOp** state);

}  // namespace opsmith_abi11
}  // namespace ext
}  // namespace mxnet
