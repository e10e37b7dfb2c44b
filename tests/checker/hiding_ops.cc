// Operators whose mistake hides at the defaults, at random points and in a single call. Each `ck_hides_`
// one has such a mistake, and each `ck_sound_` one has none.
#include <cmath>
#include <random>
#include <thread>

#include "mxnet/lib_api.h"

using namespace mxnet::ext;
using Forward = opsmith::ForwardCall<float>;
using Backward = opsmith::BackwardCall<float>;

// A function of each element `x`, and its slope. Both may use the call `c` and the index `i`.
#define EACH for (int64_t i = 0; i < c.input(0).size(); ++i)
#define VALUE(formula)                                \
  forward([](Forward c) {                             \
    EACH {                                            \
      [[maybe_unused]] const float x = c.input(0)[i]; \
      c.output(0)[i] = (formula);                     \
    }                                                 \
  })
#define SLOPE(formula)                                    \
  backward([](Backward c) {                               \
    EACH {                                                \
      [[maybe_unused]] const float x = c.input(0)[i];     \
      c.inputGrad(0)[i] = c.outputGrad(0)[i] * (formula); \
    }                                                     \
  })
#define HIDES(name) REGISTER_OP(ck_hides_##name).input("x")
#define SOUND(name) REGISTER_OP(ck_sound_##name).input("x")

// Attributes

HIDES(float).floatAttr("scale", 1, "").VALUE(c.floatAttr("scale") * x).SLOPE(1);
HIDES(epsilon).floatAttr("eps", 1e-9, "").VALUE(x / (1 + c.floatAttr("eps"))).SLOPE(1);
HIDES(int).intAttr("power", 2, "").VALUE(std::pow(x, c.intAttr("power"))).SLOPE(2 * x);
HIDES(bool).boolAttr("negate", false, "").VALUE(c.boolAttr("negate") ? -x : x).SLOPE(1);
HIDES(text)
    .stringAttr("mode", "plain", "Either 'plain' or 'twice'.")
    .VALUE(c.stringAttr("mode") == "twice" ? 2 * x : x)
    .SLOPE(1);
HIDES(shape).shapeAttr("window", {1, 1}, "").VALUE(x / c.shapeAttr("window").at(0)).SLOPE(1);
HIDES(second)
    .floatAttr("a", 1, "")
    .floatAttr("b", 1, "")
    .VALUE(c.floatAttr("a") * c.floatAttr("b") * x)
    .SLOPE(c.floatAttr("a"));
HIDES(pair)
    .boolAttr("scaled", false, "")
    .floatAttr("scale", 1, "")
    .VALUE(c.boolAttr("scaled") ? c.floatAttr("scale") * x : x)
    .SLOPE(1);
HIDES(overrun).intAttr("shift", 0, "").VALUE(c.input(0)[i + c.intAttr("shift")]);

HIDES(crash).intAttr("unused", 0, "").VALUE(c.intAttr("unused") ? (std::abort(), x) : x);

float atLeastOne(float value) {
  if (value < 1) throw std::invalid_argument("it must be at least 1");
  return value;
}
HIDES(range).floatAttr("scale", 1, "").VALUE(atLeastOne(c.floatAttr("scale")) * x).SLOPE(1);
SOUND(range)
    .floatAttr("scale", 1, "")
    .VALUE(atLeastOne(c.floatAttr("scale")) * x)
    .SLOPE(c.floatAttr("scale"));
// A fraction as the power takes away the negative inputs, and below 1 the finite slope at 0.
SOUND(power)
    .floatAttr("p", 1, "")
    .VALUE(std::pow(x, c.floatAttr("p")))
    .SLOPE(c.floatAttr("p") * std::pow(x, c.floatAttr("p") - 1));
SOUND(label).stringAttr("label", "", "Any text.").VALUE(x).SLOPE(1);

MXReturnValue countBias(const opsmith::Attrs& attrs, int* inputs, int* outputs) {
  *inputs = 1 + opsmith::boolAttr(attrs, "bias");
  *outputs = 1;
  return MX_SUCCESS;
}
template <int kBiasSlope>
void biasGradient(Backward c) {
  EACH c.inputGrad(0)[i] = c.outputGrad(0)[i];
  if (c.boolAttr("bias")) EACH c.inputGrad(1)[i] = kBiasSlope * c.outputGrad(0)[i];
}
#define BIASED(name, slope)                                \
  REGISTER_OP(name)                                        \
      .boolAttr("bias", false, "")                         \
      .setParseAttrs(countBias)                            \
      .VALUE(x + (c.boolAttr("bias") ? c.input(1)[i] : 0)) \
      .backward([](Backward c) { biasGradient<slope>(c); })
BIASED(ck_sound_bias, 1);
BIASED(ck_hides_bias, -1);

// What forward leaves for backward

std::vector<float> saved(1 << 16);
HIDES(input).VALUE((saved[i] = x) * x).SLOPE(2 * saved[i]);
HIDES(length).VALUE(x / (saved[0] = c.input(0).size())).SLOPE(1 / saved[0]);
HIDES(saved_attribute).floatAttr("scale", 1, "").VALUE((saved[0] = c.floatAttr("scale")) * x).SLOPE(saved[0]);
SOUND(scratch).VALUE((saved[i] = x) * x).SLOPE(2 * (saved[i] = x));

float coin(const opsmith::UntypedCall& c) { return c.resource().get_cpu_rand_states()[0]() % 2; }
HIDES(mask).VALUE((saved[i] = coin(c)) * x).SLOPE(saved[i]);
SOUND(noise).VALUE(x + coin(c)).SLOPE(1 + 0 * coin(c));

// Purity

// The pause gives another thread its turn, however few cores there are.
float afterPause(const float& value, int64_t i) {
  if (i == 0) std::this_thread::sleep_for(std::chrono::milliseconds(2));
  return value;
}
HIDES(race).pure().VALUE(afterPause(saved[i] = x, i));
HIDES(generator).pure().VALUE(x + std::rand() % 100);
SOUND(pure).pure().VALUE(x* x).SLOPE(2 * x);

struct Counter : CustomStatefulOp {
  MXReturnValue Forward(std::vector<MXTensor>*, std::vector<MXTensor>* outputs, const OpResource&) override {
    std::fill_n(outputs->at(0).data<float>(), outputs->at(0).size(), ++calls);
    return MX_SUCCESS;
  }
  int calls = 0;
};
MXReturnValue createCounter(const opsmith::Attrs&, const MXContext&, const opsmith::Shapes&,
                            std::vector<int> dtypes, CustomStatefulOp** state) {
  if (dtypes[0] != kFloat32) throw std::invalid_argument("the input must be float32");
  *state = CustomStatefulOp::create<Counter>();
  return MX_SUCCESS;
}
HIDES(counts).pure().setCreateOpState(createCounter, "cpu");
SOUND(counts).setCreateOpState(createCounter, "cpu");

// Special points

HIDES(zero).VALUE(std::abs(x)).SLOPE(x / std::abs(x));
HIDES(one).VALUE(std::abs(std::log(x))).SLOPE(std::log(x) / std::abs(std::log(x)) / x);
HIDES(minus_one).VALUE(std::abs(x + 1)).SLOPE((x + 1) / std::abs(x + 1));
HIDES(smooth_zero).VALUE(std::tanh(x)).SLOPE(x == 0 ? 0 : 1 / std::pow(std::cosh(x), 2));
HIDES(flat_zero).VALUE(std::pow(std::abs(x), 1.5f)).SLOPE(1.5f * std::pow(std::abs(x), 1.5f) / x);
HIDES(tie).input("y").VALUE(std::abs(x - c.input(1)[i])).backward([](Backward c) {
  EACH {
    c.inputGrad(0)[i] = c.outputGrad(0)[i] * (c.input(0)[i] - c.input(1)[i]) / c.output(0)[i];
    c.inputGrad(1)[i] = -c.inputGrad(0)[i];
  }
});
