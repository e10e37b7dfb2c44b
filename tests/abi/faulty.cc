// Operators that break the ABI's rules when asked to. MXNet would crash on several of them.
#include "probes.h"

// faulty_mutate(x, index) says that it writes to the input of that number
MXReturnValue mutateByAttribute(const Attrs& attrs, Codes* indices) {
  indices->push_back(number(attrs, "index"));
  return MX_SUCCESS;
}
REGISTER_ELEMENTWISE(faulty_mutate).setMutateInputs(mutateByAttribute).setForward(times<1>, "cpu");

// faulty_sparse(x, storage, output, indptr, column): a matrix of x's shape whose first row holds one 1
MXReturnValue storageByAttribute(const Attrs& attrs, Codes*, Codes* outputs) {
  outputs->at(0) = attrs.at("storage") == "compressed sparse rows, spelled out at length" ? kCSRStorage : 0;
  return MX_SUCCESS;
}

MXReturnValue oneValue(const Attrs& attrs, Tensors*, Tensors* outputs, const OpResource& resource) {
  MXSparse parts;
  const int indptr_length = number(attrs, "indptr");
  resource.alloc_sparse(&parts, number(attrs, "output"), 1, indptr_length);
  static_cast<float*>(parts.data)[0] = 1;
  parts.indices[0] = number(attrs, "column");
  std::fill_n(parts.indptr, outputs->at(0).shape[0] + 1, 1);
  parts.indptr[0] = 0;
  return MX_SUCCESS;
}
REGISTER_ELEMENTWISE(faulty_sparse).setInferSType(storageByAttribute).setForward(oneValue, "cpu");

// faulty_unknown_length(x) never works out the length of its output
REGISTER_ELEMENTWISE(faulty_unknown_length).setInferShape(vectorOf<kUnknownDim>).setForward(times<1>, "cpu");

// faulty_no_shape(x) forgets its output's shape, and then writes x there, `times` times over
MXReturnValue copyAll(const Attrs& attrs, Tensors* inputs, Tensors* outputs, const OpResource&) {
  float* next = outputs->at(0).data<float>();
  for (int i = attrs.count("times") ? number(attrs, "times") : 1; i > 0; --i) {
    next = std::copy_n(inputs->at(0).data<float>(), inputs->at(0).size(), next);
  }
  return MX_SUCCESS;
}
REGISTER_ELEMENTWISE(faulty_no_shape)
    .setInferShape([](const Attrs&, Shapes*, Shapes*) { return MX_SUCCESS; })
    .setForward(copyAll, "cpu");

// faulty_padded(x) adds 3 to a length, without asking whether that is known
MXReturnValue paddedShape(const Attrs&, Shapes* inputs, Shapes* outputs) {
  outputs->at(0) = inputs->at(0);
  for (unsigned int& length : outputs->at(0)) length += 3;
  return MX_SUCCESS;
}
REGISTER_ELEMENTWISE(faulty_padded).setInferShape(paddedShape).setForward(times<1>, "cpu");

// faulty_no_state(x) claims to have made a state
REGISTER_ELEMENTWISE(faulty_no_state)
    .setCreateOpState([](const Attrs&, const MXContext&, const Shapes&, Codes,
                         CustomStatefulOp**) { return MX_SUCCESS; },
                      "cpu");

// faulty_gpu_only(x) has no kernel for the CPU
REGISTER_ELEMENTWISE(faulty_gpu_only).setForward(times<1>, "gpu");

MXReturnValue initialize(int) { return MX_SUCCESS; }
