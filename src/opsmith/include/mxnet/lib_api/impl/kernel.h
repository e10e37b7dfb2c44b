// Finds the arrays and attributes that a short-form kernel asks for.
#pragma once

#include <limits.h>

#include "../kernel.h"
#include "declaration.h"

namespace opsmith {
namespace internal {

// One call of a kernel. The tensors are in the ABI's order; see fcomp_t.
struct PRIVATE_SYMBOL Frame {
  const Declaration& declared;
  const std::vector<AttrValue>& attrs;
  std::vector<mxnet::ext::MXTensor>& inputs;
  std::vector<mxnet::ext::MXTensor>& outputs;
  const mxnet::ext::OpResource& resource;
  bool is_backward;
  const char* device;
  bool has_workspace;
};

OPSMITH_LOCAL int forwardInputCount(const Frame& frame) {
  return static_cast<int>(frame.is_backward ? frame.outputs.size() : frame.inputs.size());
}

OPSMITH_LOCAL int forwardOutputCount(const Frame& frame) {
  return static_cast<int>(frame.is_backward ? (frame.inputs.size() - frame.outputs.size()) / 2
                                            : frame.outputs.size());
}

// "input(1)", as the kernel wrote it.
OPSMITH_LOCAL std::string requestText(Role role, int index) {
  static const char* const methods[] = {"input", "mutableInput", "output", "outputGrad", "inputGrad"};
  return concat(methods[static_cast<int>(role)], "(", index, ")");
}

// The wording of a refusal is kept apart, so that the checks themselves stay a few instructions long.
__attribute__((cold, noreturn)) OPSMITH_LOCAL void refuseIndex(Role role, int index, int count,
                                                               bool of_output) {
  throw std::out_of_range(concat("the kernel asked for ", requestText(role, index), ", but the operator has ",
                                 count, of_output ? " output" : " input", count == 1 ? "" : "s"));
}

__attribute__((cold, noreturn)) OPSMITH_LOCAL void refuseView(const mxnet::ext::MXTensor& tensor, Role role,
                                                              int index, int dtype) {
  if (tensor.stype != mxnet::ext::kDefaultStorage) {
    throw std::invalid_argument(requestText(role, index) + " is sparse, but the kernel reads it as dense");
  }
  if (tensor.dtype != dtype) {
    throw std::invalid_argument(concat(requestText(role, index), " is ", dtypeName(tensor.dtype),
                                       ", but the kernel reads it as ", dtypeName(dtype)));
  }
  throw std::invalid_argument(concat("input ", index, " was not declared with mutableInput"));
}

OPSMITH_LOCAL mxnet::ext::MXTensor& tensorAt(const Frame& frame, Role role, int index) {
  const int input_count = forwardInputCount(frame);
  const int output_count = forwardOutputCount(frame);
  const bool of_output = role == Role::kOutput || role == Role::kOutputGrad;
  const int count = of_output ? output_count : input_count;
  if (index < 0 || index >= count) refuseIndex(role, index, count, of_output);
  if (!frame.is_backward) return of_output ? frame.outputs[index] : frame.inputs[index];
  if (role == Role::kInputGrad) return frame.outputs[index];
  if (role == Role::kOutputGrad) return frame.inputs[index];
  return frame.inputs[output_count + (of_output ? input_count : 0) + index];
}

OPSMITH_LOCAL const mxnet::ext::MXTensor& denseAt(const Frame& frame, Role role, int index, int dtype) {
  const mxnet::ext::MXTensor& tensor = tensorAt(frame, role, index);
  const std::vector<InputSpec>& specs = frame.declared.inputs;
  const bool is_allowed =
      role != Role::kMutableInput || (static_cast<size_t>(index) < specs.size() && specs[index].is_mutable);
  if (tensor.stype != mxnet::ext::kDefaultStorage || tensor.dtype != dtype || !is_allowed) {
    refuseView(tensor, role, index, dtype);
  }
  return tensor;
}

OPSMITH_LOCAL int64_t dimAt(const mxnet::ext::MXTensor& tensor, int axis) {
  const int rank = static_cast<int>(tensor.shape.size());
  if (axis < -rank || axis >= rank) {
    throw std::out_of_range(concat("an array of shape ", shapeText(tensor.shape), " has no axis ", axis));
  }
  return tensor.shape[axis < 0 ? axis + rank : axis];
}

OPSMITH_LOCAL const AttrValue& attrAt(const Frame& frame, const char* name, AttrType type) {
  for (size_t i = 0; i < frame.attrs.size(); ++i) {
    const AttrSpec& spec = frame.declared.attrs[i];
    if (spec.type == type && spec.name == name) return frame.attrs[i];
  }
  throw std::invalid_argument(concat("the kernel asked for the ", typeName(type), " attribute '", name,
                                     "', which the operator does not declare"));
}

OPSMITH_LOCAL double floatAt(const Frame& frame, const char* name) {
  return attrAt(frame, name, AttrType::kFloat).real;
}

OPSMITH_LOCAL void* workspaceOf(Frame& frame, int64_t count, size_t element_size) {
  // MXNet would answer a second request with the memory of the first.
  if (frame.has_workspace) throw std::logic_error("a kernel may ask for a workspace only once per call");
  if (count < 0 || static_cast<uint64_t>(count) > INT_MAX / element_size) {
    throw std::length_error(concat("a workspace of ", count, " elements is not between 0 and 2 GiB"));
  }
  frame.has_workspace = true;
  const int bytes = static_cast<int>(count * element_size);
  return strcmp(frame.device, "gpu") == 0 ? frame.resource.alloc_gpu(bytes) : frame.resource.alloc_cpu(bytes);
}

OPSMITH_LOCAL void runTypedKernel(Frame& frame) {
  const Role decisive = forwardInputCount(frame) > 0 ? Role::kInput : Role::kOutput;
  const int dtype = tensorAt(frame, decisive, 0).dtype;
  const TypedKernel& kernel = findKernel(frame.declared, frame.is_backward, frame.device, dtype);
  kernel.run(kernel.function, frame);
}

}  // namespace internal

OPSMITH_LOCAL int64_t UntypedCall::intAttr(const char* name) const {
  return internal::attrAt(*frame_, name, internal::AttrType::kInt).integer;
}

OPSMITH_LOCAL bool UntypedCall::boolAttr(const char* name) const {
  return internal::attrAt(*frame_, name, internal::AttrType::kBool).flag;
}

OPSMITH_LOCAL const std::string& UntypedCall::stringAttr(const char* name) const {
  return internal::attrAt(*frame_, name, internal::AttrType::kString).text;
}

OPSMITH_LOCAL const std::vector<int64_t>& UntypedCall::shapeAttr(const char* name) const {
  return internal::attrAt(*frame_, name, internal::AttrType::kShape).shape;
}

OPSMITH_LOCAL mxnet::ext::MXTensor& UntypedCall::inputTensor(int index) const {
  return internal::tensorAt(*frame_, internal::Role::kInput, index);
}

OPSMITH_LOCAL mxnet::ext::MXTensor& UntypedCall::outputTensor(int index) const {
  return internal::tensorAt(*frame_, internal::Role::kOutput, index);
}

OPSMITH_LOCAL const mxnet::ext::OpResource& UntypedCall::resource() const { return frame_->resource; }

}  // namespace opsmith
