// my_transposerowsp(matrix): the transpose of a row-sparse float32 matrix, again row-sparse.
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

// The host asks about backward too. Its inputs are the output's gradient, the input and the output.
MXReturnValue inferStorage(const Attributes&, std::vector<int>* inputs, std::vector<int>* outputs) {
  const bool is_backward = inputs->size() == 3;
  if (is_backward) {
    outputs->at(0) = kDefaultStorage;  // An element that is not stored has a gradient all the same.
    return MX_SUCCESS;
  }
  if (inputs->at(0) != kRowSparseStorage) {
    MX_ERROR_MSG << "the input must be row-sparse; convert it with tostype('row_sparse')";
    return MX_FAIL;
  }
  outputs->at(0) = kRowSparseStorage;
  return MX_SUCCESS;
}

// [forward-start]
// The columns that hold anything but zeros, ascending. They become the output's stored rows.
std::vector<int64_t> occupiedColumns(const MXSparse& matrix, int64_t columns) {
  const float* values = static_cast<const float*>(matrix.data);
  std::vector<int64_t> occupied;
  for (int64_t column = 0; column < columns; ++column) {
    for (int64_t i = 0; i < matrix.indices_len; ++i) {
      if (values[i * columns + column] == 0) continue;
      occupied.push_back(column);
      break;
    }
  }
  return occupied;
}

MXReturnValue forward(const Attributes&, std::vector<MXTensor>* inputs, std::vector<MXTensor>* outputs,
                      const OpResource& resource) {
  if (outputs->at(0).stype != kRowSparseStorage) {
    MX_ERROR_MSG << "out must be row-sparse";
    return MX_FAIL;
  }
  const int64_t rows = inputs->at(0).shape[0];
  const int64_t columns = inputs->at(0).shape[1];
  const MXSparse& in = *inputs->at(0).data<MXSparse>();
  MXSparse& out = *outputs->at(0).data<MXSparse>();

  // An output's size is final once it is allocated, so count first.
  const std::vector<int64_t> occupied = occupiedColumns(in, columns);
  const int64_t stored_rows = occupied.size();
  if (stored_rows > INT_MAX) {  // alloc_sparse takes an int.
    MX_ERROR_MSG << "the transpose is too large: it would store " << stored_rows << " rows";
    return MX_FAIL;
  }
  resource.alloc_sparse(&out, 0, static_cast<int>(stored_rows));

  // A stored row is dense, so it has zeros where the input stored no row.
  const float* in_values = static_cast<const float*>(in.data);
  for (int64_t k = 0; k < stored_rows; ++k) {
    out.indices[k] = occupied[k];
    float* out_row = static_cast<float*>(out.data) + k * rows;
    std::fill(out_row, out_row + rows, 0.0f);
    for (int64_t i = 0; i < in.indices_len; ++i)
      out_row[in.indices[i]] = in_values[i * columns + occupied[k]];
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
  if (output_grad.stype != kRowSparseStorage) {
    MX_ERROR_MSG << "the output's gradient must be dense, or stored like the output";
    return MX_FAIL;
  }
  const MXSparse& sparse = *output_grad.data<MXSparse>();
  const float* values = static_cast<const float*>(sparse.data);
  std::fill(input_grad, input_grad + rows * columns, 0.0f);
  for (int64_t k = 0; k < sparse.indices_len; ++k) {
    for (int64_t row = 0; row < rows; ++row)
      input_grad[row * columns + sparse.indices[k]] = values[k * rows + row];
  }
  return MX_SUCCESS;
}

REGISTER_OP(my_transposerowsp)
    .setParseAttrs(parseAttrs)
    .setInferType(inferType)
    .setInferShape(inferShape)
    .setInferSType(inferStorage)
    .setForward(forward, "cpu")
    .setBackward(backward, "cpu");

MXReturnValue initialize(int) { return MX_SUCCESS; }
