// my_transposecsr(matrix): the transpose of a float32 matrix in compressed sparse rows (CSR), again as CSR.
// Written with MXNet's own API.

#include <algorithm>
#include <climits>

#include "mxnet/lib_api.h"

using namespace mxnet::ext;

using Attributes = std::unordered_map<std::string, std::string>;
using Shape = std::vector<unsigned int>;

MXReturnValue parseAttrs(const Attributes&, int* num_inputs, int* num_outputs) {
  *num_inputs = 1;
  *num_outputs = 1;
  return MX_SUCCESS;
}

MXReturnValue inferType(const Attributes&, std::vector<int>* inputs, std::vector<int>* outputs) {
  const int unknown = -1;
  if (inputs->at(0) != kFloat32 && inputs->at(0) != unknown) {
    MX_ERROR_MSG << "the matrix must be float32";
    return MX_FAIL;
  }
  inputs->at(0) = outputs->at(0) = kFloat32;
  return MX_SUCCESS;
}

MXReturnValue inferShape(const Attributes&, std::vector<Shape>* inputs, std::vector<Shape>* outputs) {
  const Shape& shape = inputs->at(0);
  if (shape.empty()) return MX_SUCCESS;  // Not known yet.
  if (shape.size() != 2) {
    MX_ERROR_MSG << "the input must be a matrix, got an array with " << shape.size() << " dimension(s)";
    return MX_FAIL;
  }
  outputs->at(0) = {shape[1], shape[0]};
  return MX_SUCCESS;
}

// [infer-storage-start]
// The host asks about backward too. Its inputs are the output's gradient, the input and the output.
MXReturnValue inferStorage(const Attributes&, std::vector<int>* inputs, std::vector<int>* outputs) {
  const bool is_backward = inputs->size() == 3;
  if (is_backward) {
    outputs->at(0) = kDefaultStorage;  // An element that is not stored has a gradient all the same.
    return MX_SUCCESS;
  }
  if (inputs->at(0) != kCSRStorage) {
    MX_ERROR_MSG << "the input must be a CSR matrix; convert it with tostype('csr')";
    return MX_FAIL;
  }
  outputs->at(0) = kCSRStorage;
  return MX_SUCCESS;
}
// [infer-storage-end]

// [forward-start]
// A counting sort of the stored values by column, since the input's columns are the output's rows.
MXReturnValue forward(const Attributes&, std::vector<MXTensor>* inputs, std::vector<MXTensor>* outputs,
                      const OpResource& resource) {
  if (outputs->at(0).stype != kCSRStorage) {
    MX_ERROR_MSG << "out must be a CSR matrix";
    return MX_FAIL;
  }
  const int64_t rows = inputs->at(0).shape[0];
  const int64_t columns = inputs->at(0).shape[1];
  const MXSparse& in = *inputs->at(0).data<MXSparse>();
  MXSparse& out = *outputs->at(0).data<MXSparse>();
  const int64_t stored = in.indices_len;
  if (stored > INT_MAX || columns >= INT_MAX) {  // alloc_sparse takes ints.
    MX_ERROR_MSG << "the matrix is too large: it has " << columns << " columns and " << stored << " values";
    return MX_FAIL;
  }
  resource.alloc_sparse(&out, 0, static_cast<int>(stored), static_cast<int>(columns + 1));

  // Count each column's values. The running totals say where each row of the output starts.
  std::fill(out.indptr, out.indptr + columns + 1, 0);
  if (stored == 0) return MX_SUCCESS;  // The input's arrays may be null.
  for (int64_t i = 0; i < stored; ++i) ++out.indptr[in.indices[i] + 1];
  for (int64_t column = 0; column < columns; ++column) out.indptr[column + 1] += out.indptr[column];

  // Deal the values out. Going through the rows in order leaves each output row sorted.
  const float* in_values = static_cast<const float*>(in.data);
  float* out_values = static_cast<float*>(out.data);
  std::vector<int64_t> next_free(out.indptr, out.indptr + columns);
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t i = in.indptr[row]; i < in.indptr[row + 1]; ++i) {
      const int64_t place = next_free[in.indices[i]]++;
      out.indices[place] = row;
      out_values[place] = in_values[i];
    }
  }
  return MX_SUCCESS;
}
// [forward-end]

// The gradient of a transpose is the transpose of the gradient. That arrives dense or, as it does in MXNet's
// executor, stored like the output.
MXReturnValue backward(const Attributes&, std::vector<MXTensor>* inputs, std::vector<MXTensor>* outputs,
                       const OpResource&) {
  MXTensor& output_grad = inputs->at(0);
  if (outputs->at(0).stype != kDefaultStorage) {
    MX_ERROR_MSG << "the input's gradient must be dense; use attach_grad(stype='default')";
    return MX_FAIL;
  }
  const int64_t rows = outputs->at(0).shape[0];
  const int64_t columns = outputs->at(0).shape[1];
  float* input_grad = outputs->at(0).data<float>();

  if (output_grad.stype == kDefaultStorage) {
    const float* dense = output_grad.data<float>();
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t column = 0; column < columns; ++column) {
        input_grad[row * columns + column] = dense[column * rows + row];
      }
    }
    return MX_SUCCESS;
  }
  if (output_grad.stype != kCSRStorage) {
    MX_ERROR_MSG << "the output's gradient must be dense, or stored like the output";
    return MX_FAIL;
  }
  const MXSparse& sparse = *output_grad.data<MXSparse>();
  const float* values = static_cast<const float*>(sparse.data);
  std::fill(input_grad, input_grad + rows * columns, 0.0f);
  if (sparse.indices_len == 0) return MX_SUCCESS;
  for (int64_t column = 0; column < columns; ++column) {
    for (int64_t i = sparse.indptr[column]; i < sparse.indptr[column + 1]; ++i) {
      input_grad[sparse.indices[i] * columns + column] = values[i];
    }
  }
  return MX_SUCCESS;
}

REGISTER_OP(my_transposecsr)
    .setParseAttrs(parseAttrs)
    .setInferType(inferType)
    .setInferShape(inferShape)
    .setInferSType(inferStorage)
    .setForward(forward, "cpu")
    .setBackward(backward, "cpu");

MXReturnValue initialize(int) { return MX_SUCCESS; }
