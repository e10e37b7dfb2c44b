// centered, batch_mean = running_mean(data, average, momentum=0.9)
//
// An operator with two outputs and an input that it writes to, like the first half of batch normalisation.
// For float32 data of shape (rows, features), and an average of shape (features,):
//
//   batch_mean = the mean of the rows
//   centered   = data - batch_mean
//   average    = momentum * average + (1 - momentum) * batch_mean     (in place)
//
// A batch with no rows has a batch_mean of zero and leaves the average alone. Written with MXNet's own API.

#include <algorithm>
#include <climits>

#include "mxnet/lib_api.h"

using namespace mxnet::ext;

using Attributes = std::unordered_map<std::string, std::string>;
using Shape = std::vector<unsigned int>;

// Attributes arrive as text. This returns false, after saying why, if the text is no valid momentum.
bool readMomentum(const Attributes& attrs, double* momentum) {
  *momentum = 0.9;
  const auto given = attrs.find("momentum");
  if (given == attrs.end()) return true;
  std::istringstream text(given->second);
  if (text >> *momentum && text.eof() && *momentum >= 0 && *momentum <= 1) return true;
  MX_ERROR_MSG << "momentum must be a number from 0 to 1, got '" << given->second << "'";
  return false;
}

MXReturnValue parseAttrs(const Attributes& attrs, int* num_inputs, int* num_outputs) {
  for (const auto& attr : attrs) {
    const bool is_from_host = attr.first.compare(0, 2, "__") == 0;
    if (is_from_host || attr.first == "momentum") continue;
    MX_ERROR_MSG << "unknown attribute '" << attr.first << "'; the only one is momentum";
    return MX_FAIL;
  }
  *num_inputs = 2;
  *num_outputs = 2;
  double momentum;
  return readMomentum(attrs, &momentum) ? MX_SUCCESS : MX_FAIL;
}

// Declaring the write lets the host order it among other uses, and makes the input an auxiliary state.
MXReturnValue mutateInputs(const Attributes&, std::vector<int>* input_indices) {
  input_indices->push_back(1);
  return MX_SUCCESS;
}

MXReturnValue inferType(const Attributes&, std::vector<int>* inputs, std::vector<int>* outputs) {
  const int unknown = -1;
  for (int& dtype : *inputs) {
    if (dtype != kFloat32 && dtype != unknown) {
      MX_ERROR_MSG << "the data and the average must be float32";
      return MX_FAIL;
    }
    dtype = kFloat32;
  }
  outputs->at(0) = outputs->at(1) = kFloat32;
  return MX_SUCCESS;
}

MXReturnValue inferShape(const Attributes&, std::vector<Shape>* inputs, std::vector<Shape>* outputs) {
  const unsigned int unknown = UINT_MAX;
  Shape& data = inputs->at(0);
  Shape& average = inputs->at(1);
  if (data.empty()) data = {unknown, unknown};
  if (average.empty()) average = {unknown};
  if (data.size() != 2 || average.size() != 1) {
    MX_ERROR_MSG << "the data must be a matrix and the average a vector, but they have " << data.size()
                 << " and " << average.size() << " dimension(s)";
    return MX_FAIL;
  }
  if (average[0] == unknown) average[0] = data[1];
  if (data[1] == unknown) data[1] = average[0];
  if (average[0] != data[1]) {
    MX_ERROR_MSG << "the data has " << data[1] << " features, but the average has " << average[0];
    return MX_FAIL;
  }
  outputs->at(0) = data;
  outputs->at(1) = average;
  return MX_SUCCESS;
}

// Dense is the default, but without this MXNet's simple_bind fails on an auxiliary state.
MXReturnValue inferStorage(const Attributes&, std::vector<int>* inputs, std::vector<int>* outputs) {
  for (int& storage : *inputs) {
    if (storage == kRowSparseStorage || storage == kCSRStorage) {
      MX_ERROR_MSG << "the inputs must be dense; convert them with tostype('default')";
      return MX_FAIL;
    }
    storage = kDefaultStorage;
  }
  std::fill(outputs->begin(), outputs->end(), kDefaultStorage);
  return MX_SUCCESS;
}

std::vector<double> meanOfRows(const float* matrix, int64_t rows, int64_t features) {
  std::vector<double> mean(features);
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t i = 0; i < features; ++i) mean[i] += static_cast<double>(matrix[row * features + i]) / rows;
  }
  return mean;
}

MXReturnValue forward(const Attributes& attrs, std::vector<MXTensor>* inputs, std::vector<MXTensor>* outputs,
                      const OpResource&) {
  double momentum;
  if (!readMomentum(attrs, &momentum)) return MX_FAIL;
  const int64_t rows = inputs->at(0).shape[0];
  const int64_t features = inputs->at(0).shape[1];
  const float* data = inputs->at(0).data<float>();
  float* average = inputs->at(1).data<float>();
  float* centered = outputs->at(0).data<float>();
  float* batch_mean = outputs->at(1).data<float>();

  const std::vector<double> mean = meanOfRows(data, rows, features);
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t i = 0; i < features; ++i) centered[row * features + i] = data[row * features + i] - mean[i];
  }
  for (int64_t i = 0; i < features; ++i) {
    batch_mean[i] = mean[i];
    if (rows > 0) average[i] = momentum * average[i] + (1 - momentum) * mean[i];
  }
  return MX_SUCCESS;
}

// With two outputs, backward's inputs begin with two gradients.
MXReturnValue backward(const Attributes&, std::vector<MXTensor>* inputs, std::vector<MXTensor>* outputs,
                       const OpResource&) {
  const int64_t rows = inputs->at(0).shape[0];
  const int64_t features = inputs->at(0).shape[1];
  const float* centered_grad = inputs->at(0).data<float>();
  const float* mean_grad = inputs->at(1).data<float>();
  float* data_grad = outputs->at(0).data<float>();
  float* average_grad = outputs->at(1).data<float>();

  const std::vector<double> shift = meanOfRows(centered_grad, rows, features);
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t i = 0; i < features; ++i) {
      data_grad[row * features + i] = centered_grad[row * features + i] - shift[i] + mean_grad[i] / rows;
    }
  }
  std::fill(average_grad, average_grad + features, 0.0f);  // Neither output depends on the average.
  return MX_SUCCESS;
}

REGISTER_OP(running_mean)
    .setParseAttrs(parseAttrs)
    .setMutateInputs(mutateInputs)
    .setInferType(inferType)
    .setInferShape(inferShape)
    .setInferSType(inferStorage)
    .setForward(forward, "cpu")
    .setBackward(backward, "cpu");

MXReturnValue initialize(int) { return MX_SUCCESS; }
