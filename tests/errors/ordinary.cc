// Operators that go wrong in ordinary ways. Only MXNet's own API is used, so either header builds the file.
#include <cstdlib>
#include <stdexcept>

#include "mxnet/lib_api.h"

using namespace mxnet::ext;

using Attributes = std::unordered_map<std::string, std::string>;
using Shapes = std::vector<std::vector<unsigned int>>;
using Tensors = std::vector<MXTensor>;

bool is(const Attributes& attrs, const char* key, const std::string& value) {
  return attrs.count(key) && attrs.at(key) == value;
}

// The attribute `at` names a callback, and `how` the way in which it goes wrong.
MXReturnValue finish(const Attributes& attrs, const char* callback) {
  if (!is(attrs, "at", callback)) return MX_SUCCESS;
  const std::string message = std::string("trouble in ") + callback + " by " + attrs.at("how");
  if (is(attrs, "how", "exception")) throw std::runtime_error(message);
  if (is(attrs, "how", "int")) throw 7;
  if (is(attrs, "how", "bad_alloc")) throw std::bad_alloc();
  if (is(attrs, "how", "message") || is(attrs, "how", "chatter")) MX_ERROR_MSG << message;
  return is(attrs, "how", "chatter") ? MX_SUCCESS : MX_FAIL;
}

MXReturnValue parseAttrs(const Attributes& attrs, int* inputs, int* outputs) {
  *inputs = *outputs = 1;
  return finish(attrs, "parseAttrs");
}

MXReturnValue mutateInputs(const Attributes& attrs, std::vector<int>*) {
  return finish(attrs, "mutateInputs");
}

MXReturnValue inferType(const Attributes& attrs, std::vector<int>* inputs, std::vector<int>* outputs) {
  if (!is(attrs, "unset", "dtype")) outputs->at(0) = inputs->at(0);
  return finish(attrs, "inferType");
}

MXReturnValue inferShape(const Attributes& attrs, Shapes* inputs, Shapes* outputs) {
  if (!is(attrs, "unset", "shape")) outputs->at(0) = inputs->at(0);
  if (attrs.count("side")) outputs->at(0).assign(2, std::stoul(attrs.at("side")));
  return finish(attrs, "inferShape");
}

MXReturnValue inferStorage(const Attributes& attrs, std::vector<int>*, std::vector<int>* outputs) {
  outputs->at(0) = kDefaultStorage;
  return finish(attrs, "inferSType");
}

// y[i] = x[n - 1 - i] squared, which comes out wrong if y is written over x.
MXReturnValue forward(const Attributes& attrs, Tensors* inputs, Tensors* outputs,
                      const OpResource& resource) {
  resource.alloc_cpu(attrs.count("workspace") ? std::stoi(attrs.at("workspace")) : 256);
  const int64_t n = inputs->at(0).size();
  const float* x = inputs->at(0).data<float>();
  for (int64_t i = 0; i < n; ++i) outputs->at(0).data<float>()[i] = x[n - 1 - i] * x[n - 1 - i];
  return finish(attrs, "forward");
}

MXReturnValue backward(const Attributes& attrs, Tensors* inputs, Tensors* outputs, const OpResource&) {
  const int64_t n = inputs->at(0).size();
  const float *dy = inputs->at(0).data<float>(), *x = inputs->at(1).data<float>();
  for (int64_t i = 0; i < n; ++i) outputs->at(0).data<float>()[i] = 2 * x[i] * dy[n - 1 - i];
  return finish(attrs, "backward");
}

struct ForwardOnly : CustomStatefulOp {
  explicit ForwardOnly(const Attributes& attrs) : attrs(attrs) {}
  MXReturnValue Forward(Tensors* inputs, Tensors* outputs, const OpResource& resource) override {
    return forward(attrs, inputs, outputs, resource);
  }
  Attributes attrs;
};

struct BothWays : ForwardOnly {
  using ForwardOnly::ForwardOnly;
  MXReturnValue Backward(Tensors* inputs, Tensors* outputs, const OpResource& resource) override {
    return backward(attrs, inputs, outputs, resource);
  }
};

template <typename State>
MXReturnValue createState(const Attributes& attrs, const MXContext&, const Shapes&, std::vector<int>,
                          CustomStatefulOp** state) {
  if (finish(attrs, "createOpState") == MX_FAIL) return MX_FAIL;
  *state = CustomStatefulOp::create<State>(attrs);
  return MX_SUCCESS;
}

// As attributes are so often read: with no thought for one that is missing or is no number.
MXReturnValue parseCarelessly(const Attributes& attrs, int* inputs, int* outputs) {
  std::stoi(attrs.at("count"));
  return parseAttrs(attrs, inputs, outputs);
}

#define DECLARE(name, parse)         \
  REGISTER_OP(name)                  \
      .setParseAttrs(parse)          \
      .setMutateInputs(mutateInputs) \
      .setInferType(inferType)       \
      .setInferShape(inferShape)     \
      .setInferSType(inferStorage)

DECLARE(stateless, parseAttrs).setForward(forward, "cpu").setBackward(backward, "cpu");
DECLARE(stateful, parseAttrs).setCreateOpState(createState<BothWays>, "cpu");
DECLARE(stateless_forward_only, parseAttrs).setForward(forward, "cpu");
DECLARE(stateful_forward_only, parseAttrs).setCreateOpState(createState<ForwardOnly>, "cpu");
DECLARE(careless, parseCarelessly).setForward(forward, "cpu");

MXReturnValue initialize(int) {
  const char* how = std::getenv("ORDINARY_INITIALIZE");
  return how ? finish({{"at", "initialize"}, {"how", how}}, "initialize") : MX_SUCCESS;
}
