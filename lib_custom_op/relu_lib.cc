// Three rectifiers for float32 arrays of any shape, written with MXNet's own API.
//
//   my_relu(x)         max(x, 0)
//   my_state_relu(x)   the same, with a state in which forward leaves a note for backward
//   my_noisy_relu(x)   max(x + noise, 0), where the noise is drawn from a standard normal distribution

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
    MX_ERROR_MSG << "the input must be float32";
    return MX_FAIL;
  }
  inputs->at(0) = outputs->at(0) = kFloat32;
  return MX_SUCCESS;
}

MXReturnValue inferShape(const Attributes&, std::vector<Shape>* inputs, std::vector<Shape>* outputs) {
  outputs->at(0) = inputs->at(0);
  return MX_SUCCESS;
}

// Written this way round, a NaN stays a NaN instead of turning into 0.
float rectify(float value) { return value < 0 ? 0 : value; }

MXReturnValue forward(const Attributes&, std::vector<MXTensor>* inputs, std::vector<MXTensor>* outputs,
                      const OpResource&) {
  const int64_t size = inputs->at(0).size();
  const float* x = inputs->at(0).data<float>();
  float* y = outputs->at(0).data<float>();
  for (int64_t i = 0; i < size; ++i) y[i] = rectify(x[i]);
  return MX_SUCCESS;
}

// The inputs are dy, x and y. Looking at y rather than x makes this right for the noisy variant too.
MXReturnValue backward(const Attributes&, std::vector<MXTensor>* inputs, std::vector<MXTensor>* outputs,
                       const OpResource&) {
  const int64_t size = inputs->at(0).size();
  const float* dy = inputs->at(0).data<float>();
  const float* y = inputs->at(2).data<float>();
  float* dx = outputs->at(0).data<float>();
  for (int64_t i = 0; i < size; ++i) dx[i] = y[i] > 0 ? dy[i] : 0;
  return MX_SUCCESS;
}

REGISTER_OP(my_relu)
    .setParseAttrs(parseAttrs)
    .setInferType(inferType)
    .setInferShape(inferShape)
    .setForward(forward, "cpu")
    .setBackward(backward, "cpu");

// [state-start]
// Backward is called on the same state as the forward that it belongs to.
class ReluState : public CustomStatefulOp {
 public:
  MXReturnValue Forward(std::vector<MXTensor>* inputs, std::vector<MXTensor>* outputs,
                        const OpResource&) override {
    const float* x = inputs->at(0).data<float>();
    float* y = outputs->at(0).data<float>();
    was_positive_.resize(inputs->at(0).size());
    for (size_t i = 0; i < was_positive_.size(); ++i) {
      was_positive_[i] = x[i] > 0;
      y[i] = rectify(x[i]);
    }
    return MX_SUCCESS;
  }

  MXReturnValue Backward(std::vector<MXTensor>* inputs, std::vector<MXTensor>* outputs,
                         const OpResource&) override {
    if (static_cast<int64_t>(was_positive_.size()) != inputs->at(0).size()) {
      MX_ERROR_MSG << "backward needs a forward of the same size before it";
      return MX_FAIL;
    }
    const float* dy = inputs->at(0).data<float>();
    float* dx = outputs->at(0).data<float>();
    for (size_t i = 0; i < was_positive_.size(); ++i) dx[i] = was_positive_[i] ? dy[i] : 0;
    return MX_SUCCESS;
  }

 private:
  std::vector<bool> was_positive_;
};

MXReturnValue createState(const Attributes&, const MXContext&, const std::vector<Shape>&, std::vector<int>,
                          CustomStatefulOp** state) {
  *state = CustomStatefulOp::create<ReluState>();
  return MX_SUCCESS;
}

REGISTER_OP(my_state_relu)
    .setParseAttrs(parseAttrs)
    .setInferType(inferType)
    .setInferShape(inferShape)
    .setCreateOpState(createState, "cpu");
// [state-end]

// [noisy-start]
MXReturnValue noisyForward(const Attributes&, std::vector<MXTensor>* inputs, std::vector<MXTensor>* outputs,
                           const OpResource& resource) {
  // The generators belong to the host, so mx.random.seed makes the noise repeatable. Take a reference:
  // a copy would not advance the original, and every call would draw the same numbers.
  mx_cpu_rand_t& generator = resource.get_cpu_rand_states()[0];
  std::normal_distribution<float> noise;

  const int64_t size = inputs->at(0).size();
  const float* x = inputs->at(0).data<float>();
  float* y = outputs->at(0).data<float>();
  for (int64_t i = 0; i < size; ++i) y[i] = rectify(x[i] + noise(generator));
  return MX_SUCCESS;
}

REGISTER_OP(my_noisy_relu)
    .setParseAttrs(parseAttrs)
    .setInferType(inferType)
    .setInferShape(inferShape)
    .setForward(noisyForward, "cpu")
    .setBackward(backward, "cpu");
// [noisy-end]

MXReturnValue initialize(int) { return MX_SUCCESS; }
