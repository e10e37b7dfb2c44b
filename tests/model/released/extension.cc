// The source of libextension.so: an ordinary operator and a stateful one.
#include "mxnet/lib_api.h"

using namespace mxnet::ext;

REGISTER_OP(stored_scale)
    .describe("Multiplies by a factor.")
    .input("data", "The values.")
    .floatAttr("factor", 2, "The factor.")
    .forward<float>([](auto call) {
      auto x = call.input(0);
      for (int64_t i = 0; i < x.size(); ++i) call.output(0)[i] = call.floatAttr("factor") * x[i];
    })
    .backward<float>([](auto call) {
      auto grad = call.outputGrad(0);
      for (int64_t i = 0; i < grad.size(); ++i) call.inputGrad(0)[i] = call.floatAttr("factor") * grad[i];
    });

// Multiplies by the number of forward calls that this state has seen.
class Counter : public CustomStatefulOp {
 public:
  MXReturnValue Forward(std::vector<MXTensor>* inputs, std::vector<MXTensor>* outputs,
                        const OpResource&) override {
    ++calls_;
    return multiply(inputs->at(0), outputs->at(0));
  }

  MXReturnValue Backward(std::vector<MXTensor>* inputs, std::vector<MXTensor>* outputs,
                         const OpResource&) override {
    return multiply(inputs->at(0), outputs->at(0));
  }

 private:
  MXReturnValue multiply(MXTensor& from, MXTensor& to) const {
    for (int64_t i = 0; i < from.size(); ++i) to.data<float>()[i] = calls_ * from.data<float>()[i];
    return MX_SUCCESS;
  }

  int calls_ = 0;
};

REGISTER_OP(stored_counter)
    .setParseAttrs([](const auto&, int* inputs, int* outputs) {
      *inputs = *outputs = 1;
      return MX_SUCCESS;
    })
    .setInferType([](const auto&, auto* inputs, auto* outputs) {
      outputs->at(0) = inputs->at(0);
      return MX_SUCCESS;
    })
    .setInferShape([](const auto&, auto* inputs, auto* outputs) {
      outputs->at(0) = inputs->at(0);
      return MX_SUCCESS;
    })
    .setCreateOpState(
        [](const auto&, const auto&, const auto&, auto, CustomStatefulOp** state) {
          *state = CustomStatefulOp::create<Counter>();
          return MX_SUCCESS;
        },
        "cpu");
