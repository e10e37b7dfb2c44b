// rms_norm(data, gamma, eps=1e-5): root-mean-square normalisation over the last axis.
//
//   y = gamma * x * scale,   where   scale = 1 / sqrt(mean(x^2) + eps)   for each row x
//
// It is declared in the short form, with one hand-written callback, and needs C++17.

#include <algorithm>
#include <cmath>

#include "mxnet/lib_api.h"

using namespace mxnet::ext;

// [infer-shape-start]
// Filling in gamma's shape is what lets a symbol create the parameter by itself.
MXReturnValue inferShape(const opsmith::Attrs& attrs, opsmith::Shapes* inputs, opsmith::Shapes* outputs) {
  if (!(opsmith::floatAttr(attrs, "eps") >= 0)) {
    MX_ERROR_MSG << "eps must be zero or positive, got " << attrs.at("eps");
    return MX_FAIL;
  }
  auto& data = inputs->at(0);
  auto& gamma = inputs->at(1);
  if (data.empty()) return MX_SUCCESS;  // Not known yet.

  if (gamma.empty()) gamma = {opsmith::unknown_dim};
  if (gamma[0] == opsmith::unknown_dim) gamma[0] = data.back();
  if (data.back() == opsmith::unknown_dim) data.back() = gamma[0];
  if (gamma.size() != 1 || gamma[0] != data.back()) {
    MX_ERROR_MSG << "gamma must be a vector as long as the last axis of data, but data is "
                 << opsmith::shapeText(data) << " and gamma is " << opsmith::shapeText(gamma);
    return MX_FAIL;
  }
  outputs->at(0) = data;
  return MX_SUCCESS;
}
// [infer-shape-end]

// [forward-start]
// Sums are kept in double: in float, a long row would lose digits and a large value's square overflow.
template <typename T>
double rowScale(const T* row, int64_t width, double eps) {
  double squares = 0;
  for (int64_t i = 0; i < width; ++i) squares += static_cast<double>(row[i]) * row[i];
  return 1 / std::sqrt(squares / width + eps);
}

template <typename T>
void normalize(opsmith::ForwardCall<T> call) {
  const auto x = call.input(0);
  const auto gamma = call.input(1);
  const auto y = call.output(0);
  const double eps = call.floatAttr("eps");
  const int64_t width = x.dim(-1);

  for (int64_t row = 0; row < x.size(); row += width) {
    const double scale = rowScale(&x[row], width, eps);
    for (int64_t i = 0; i < width; ++i) y[row + i] = gamma[i] * (x[row + i] * scale);
  }
}
// [forward-end]

// [backward-start]
// With u = x * scale and g = dy * gamma:   dx = scale * (g - u * mean(g * u)),   dgamma = sum of dy * u.
template <typename T>
void differentiate(opsmith::BackwardCall<T> call) {
  const auto x = call.input(0);
  const auto gamma = call.input(1);
  const auto dy = call.outputGrad(0);
  const auto dx = call.inputGrad(0);
  const auto dgamma = call.inputGrad(1);
  const double eps = call.floatAttr("eps");
  const int64_t width = x.dim(-1);

  std::vector<double> dgamma_sums(width);
  for (int64_t row = 0; row < x.size(); row += width) {
    const double scale = rowScale(&x[row], width, eps);
    double projection = 0;
    for (int64_t i = 0; i < width; ++i) projection += x[row + i] * scale * dy[row + i] * gamma[i];
    projection /= width;
    for (int64_t i = 0; i < width; ++i) {
      const double u = x[row + i] * scale;
      const double g = static_cast<double>(dy[row + i]) * gamma[i];
      dgamma_sums[i] += dy[row + i] * u;
      dx[row + i] = scale * (g - u * projection);
    }
  }
  std::copy(dgamma_sums.begin(), dgamma_sums.end(), dgamma.begin());
}
// [backward-end]

// [register-start]
REGISTER_OP(rms_norm)
    .describe("Divides each row by its root mean square, and multiplies it by gamma.")
    .input("data", "An array whose last axis is normalised.")
    .input("gamma", "One factor for each position along that axis.")
    .floatAttr("eps", 1e-5, "Added to the mean square, so that a row of zeros stays finite.")
    .pure()
    .setInferShape(inferShape)
    .forward<float, double>([](auto call) { normalize(call); })
    .backward<float, double>([](auto call) { differentiate(call); });
// [register-end]
