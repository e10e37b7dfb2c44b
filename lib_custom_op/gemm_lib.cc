// Matrix multiplication, C = A B, written callback by callback with MXNet's own API.
//
//   my_gemm(a, b)      a stateless operator
//   state_gemm(a, b)   the same as a stateful one, which keeps its scratch memory between calls
//
// A is (m, k), B is (k, n) and C is (m, n). All three are float32, or all are float64.

// [includes-start]
#include <algorithm>
#include <climits>

#include "mxnet/lib_api.h"

using namespace mxnet::ext;

using Attributes = std::unordered_map<std::string, std::string>;
using Shape = std::vector<unsigned int>;
// [includes-end]

// [kernel-start]
// c (m, n) = a (m, k) times b (k, n). The innermost loop runs along rows, as the elements lie in memory.
template <typename T>
void gemm(const T* a, const T* b, T* c, int64_t m, int64_t k, int64_t n) {
  std::fill(c, c + m * n, T(0));  // An output starts with whatever its memory held before.
  for (int64_t row = 0; row < m; ++row) {
    for (int64_t inner = 0; inner < k; ++inner) {
      const T factor = a[row * k + inner];
      for (int64_t column = 0; column < n; ++column) {
        c[row * n + column] += factor * b[inner * n + column];
      }
    }
  }
}
// [kernel-end]

// [parse-attrs-start]
MXReturnValue parseAttrs(const Attributes&, int* num_inputs, int* num_outputs) {
  *num_inputs = 2;
  *num_outputs = 1;
  return MX_SUCCESS;
}
// [parse-attrs-end]

// [infer-type-start]
MXReturnValue inferType(const Attributes&, std::vector<int>* inputs, std::vector<int>* outputs) {
  const int unknown = -1;  // In a graph, a dtype may not be known yet.
  const int dtype = inputs->at(0) != unknown ? inputs->at(0) : inputs->at(1);
  if (dtype == unknown) return MX_SUCCESS;
  if (dtype != kFloat32 && dtype != kFloat64) {
    MX_ERROR_MSG << "the inputs must be float32 or float64";
    return MX_FAIL;
  }
  if (inputs->at(1) != unknown && inputs->at(1) != dtype) {
    MX_ERROR_MSG << "both inputs must have the same dtype";
    return MX_FAIL;
  }
  inputs->at(0) = inputs->at(1) = outputs->at(0) = dtype;
  return MX_SUCCESS;
}
// [infer-type-end]

// [infer-shape-start]
MXReturnValue inferShape(const Attributes&, std::vector<Shape>* inputs, std::vector<Shape>* outputs) {
  const unsigned int unknown = UINT_MAX;  // In a graph, a dimension may not be known yet.
  for (Shape& shape : *inputs) {
    if (shape.empty()) shape = {unknown, unknown};  // Not even its rank is known, but it must be 2.
    if (shape.size() != 2) {
      MX_ERROR_MSG << "the inputs must be matrices, got an array with " << shape.size() << " dimension(s)";
      return MX_FAIL;
    }
  }
  Shape& a = inputs->at(0);
  Shape& b = inputs->at(1);
  if (a[1] == unknown) a[1] = b[0];
  if (b[0] == unknown) b[0] = a[1];
  if (a[1] != b[0]) {
    MX_ERROR_MSG << "inner sizes must match, but A has " << a[1] << " columns and B has " << b[0] << " rows";
    return MX_FAIL;
  }
  outputs->at(0) = {a[0], b[1]};
  return MX_SUCCESS;
}
// [infer-shape-end]

// [forward-start]
template <typename T>
void multiply(MXTensor& a, MXTensor& b, MXTensor& c) {
  gemm(a.data<T>(), b.data<T>(), c.data<T>(), a.shape[0], a.shape[1], b.shape[1]);
}

MXReturnValue forward(const Attributes&, std::vector<MXTensor>* inputs, std::vector<MXTensor>* outputs,
                      const OpResource&) {
  if (inputs->at(0).dtype == kFloat32) {
    multiply<float>(inputs->at(0), inputs->at(1), outputs->at(0));
  } else {
    multiply<double>(inputs->at(0), inputs->at(1), outputs->at(0));
  }
  return MX_SUCCESS;
}
// [forward-end]

// [gradients-start]
template <typename T>
void transpose(const T* matrix, T* transposed, int64_t rows, int64_t columns) {
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t column = 0; column < columns; ++column) {
      transposed[column * rows + row] = matrix[row * columns + column];
    }
  }
}

// dA = dC B^T and dB = A^T dC. The scratch memory holds first one transpose and then the other.
template <typename T>
void gradients(std::vector<MXTensor>& inputs, std::vector<MXTensor>& outputs, T* scratch) {
  // Backward's inputs are the output's gradient, then forward's inputs, then forward's output.
  MXTensor& c_grad = inputs[0];
  MXTensor& a = inputs[1];
  MXTensor& b = inputs[2];
  MXTensor& a_grad = outputs[0];
  MXTensor& b_grad = outputs[1];
  const int64_t m = a.shape[0], k = a.shape[1], n = b.shape[1];

  transpose(b.data<T>(), scratch, k, n);
  gemm(c_grad.data<T>(), scratch, a_grad.data<T>(), m, n, k);
  transpose(a.data<T>(), scratch, m, k);
  gemm(scratch, c_grad.data<T>(), b_grad.data<T>(), k, m, n);
}
// [gradients-end]

// [backward-start]
// Room for the larger of A and B.
int64_t scratchBytes(const std::vector<MXTensor>& inputs) {
  const int64_t element_size = inputs[1].dtype == kFloat32 ? sizeof(float) : sizeof(double);
  return element_size * std::max(inputs[1].size(), inputs[2].size());
}

void computeGradients(std::vector<MXTensor>& inputs, std::vector<MXTensor>& outputs, void* scratch) {
  if (inputs[1].dtype == kFloat32) {
    gradients(inputs, outputs, static_cast<float*>(scratch));
  } else {
    gradients(inputs, outputs, static_cast<double*>(scratch));
  }
}

MXReturnValue backward(const Attributes&, std::vector<MXTensor>* inputs, std::vector<MXTensor>* outputs,
                       const OpResource& resource) {
  const int64_t bytes = scratchBytes(*inputs);
  if (bytes > INT_MAX) {  // alloc_cpu takes an int.
    MX_ERROR_MSG << "backward needs a workspace of " << bytes << " bytes, and the limit is 2 GiB";
    return MX_FAIL;
  }
  computeGradients(*inputs, *outputs, resource.alloc_cpu(static_cast<int>(bytes)));
  return MX_SUCCESS;
}
// [backward-end]

// [register-start]
REGISTER_OP(my_gemm)
    .setParseAttrs(parseAttrs)
    .setInferType(inferType)
    .setInferShape(inferShape)
    .setForward(forward, "cpu")
    .setBackward(backward, "cpu");
// [register-end]

// [state-start]
// A workspace lasts for one call. A state's memory lasts as long as the state, and has no limit of 2 GiB.
class GemmState : public CustomStatefulOp {
 public:
  MXReturnValue Forward(std::vector<MXTensor>* inputs, std::vector<MXTensor>* outputs,
                        const OpResource& resource) override {
    return forward({}, inputs, outputs, resource);
  }

  MXReturnValue Backward(std::vector<MXTensor>* inputs, std::vector<MXTensor>* outputs,
                         const OpResource&) override {
    scratch_.resize(scratchBytes(*inputs));
    computeGradients(*inputs, *outputs, scratch_.data());
    return MX_SUCCESS;
  }

 private:
  std::vector<unsigned char> scratch_;
};

MXReturnValue createState(const Attributes&, const MXContext&, const std::vector<Shape>&, std::vector<int>,
                          CustomStatefulOp** state) {
  *state = CustomStatefulOp::create<GemmState>();
  return MX_SUCCESS;
}

REGISTER_OP(state_gemm)
    .setParseAttrs(parseAttrs)
    .setInferType(inferType)
    .setInferShape(inferShape)
    .setCreateOpState(createState, "cpu");
// [state-end]

// [initialize-start]
// Called when the library is loaded, with the host's version: 10901 stands for MXNet 1.9.1.
MXReturnValue initialize(int version) {
  if (version < 10900) {
    MX_ERROR_MSG << "this library needs the interface of MXNet 1.9 or later, but the host has " << version;
    return MX_FAIL;
  }
  return MX_SUCCESS;
}
// [initialize-end]
