// Operators with one mistake each, and correct ones that a careless checker would accuse.
// Only MXNet's own API is used, so the file builds with either header.
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "mxnet/lib_api.h"

using namespace mxnet::ext;

using Attributes = std::unordered_map<std::string, std::string>;
using Shapes = std::vector<std::vector<unsigned int>>;
using Tensors = std::vector<MXTensor>;

template <int kInputs>
MXReturnValue counts(const Attributes&, int* inputs, int* outputs) {
  *inputs = kInputs;
  *outputs = 1;
  return MX_SUCCESS;
}

MXReturnValue onlyFloat32(const Attributes&, std::vector<int>* inputs, std::vector<int>* outputs) {
  outputs->at(0) = kFloat32;
  const bool accepted = std::count(inputs->begin(), inputs->end(), kFloat32) == int(inputs->size());
  return accepted ? MX_SUCCESS : MX_FAIL;
}

template <int kFirst, int kSecond>
MXReturnValue eitherType(const Attributes&, std::vector<int>* inputs, std::vector<int>* outputs) {
  outputs->at(0) = inputs->at(0);
  return inputs->at(0) == kFirst || inputs->at(0) == kSecond ? MX_SUCCESS : MX_FAIL;
}

MXReturnValue likeFirst(const Attributes&, Shapes* inputs, Shapes* outputs) {
  outputs->at(0) = inputs->at(0);
  return MX_SUCCESS;
}

// The arguments of a kernel under short names. In backward, `x` is the second input.
struct Arrays {
  int64_t n;
  float *dy, *x, *out;
  const OpResource& resource;
  Tensors& inputs;
  Tensors& outputs;

  float* workspace(int64_t bytes) const { return static_cast<float*>(resource.alloc_cpu(int(bytes))); }
};

template <void (*kKernel)(Arrays)>
MXReturnValue run(const Attributes&, Tensors* inputs, Tensors* outputs, const OpResource& resource) {
  const auto floats = [](MXTensor& tensor) { return static_cast<float*>(tensor.data_ptr); };
  kKernel({inputs->at(0).size(), floats(inputs->at(0)), floats(inputs->at(inputs->size() > 1)),
           floats(outputs->at(0)), resource, *inputs, *outputs});
  return MX_SUCCESS;
}

#define EACH for (int64_t i = 0; i < a.n; ++i)
#define DECLARE(name) REGISTER_OP(ck_##name).setParseAttrs(counts<1>)
#define FORWARD(name, kernel) \
  DECLARE(name).setInferType(onlyFloat32).setInferShape(likeFirst).setForward(run<kernel>, "cpu")
#define BACKWARD(name, kernel) FORWARD(name, square).setBackward(run<kernel>, "cpu")
#define TYPED(name, types, kernel) \
  DECLARE(name).setInferType(types).setInferShape(likeFirst).setForward(run<kernel>, "cpu")

void square(Arrays a) { EACH a.out[i] = a.x[i] * a.x[i]; }
void squareGradient(Arrays a) { EACH a.out[i] = 2 * a.x[i] * a.dy[i]; }
BACKWARD(correct, squareGradient);
FORWARD(no_backward, square);

DECLARE(gpu_only).setInferType(onlyFloat32).setInferShape(likeFirst).setForward(run<square>, "gpu");

// Bounds

template <void (*kCorrect)(Arrays), int kOffset>
void alsoWrite(Arrays a) {
  kCorrect(a);
  a.out[kOffset < 0 ? kOffset : a.n + kOffset] = 0;
}
void writeAfter(Arrays a) { alsoWrite<square, 0>(a); }
void writeBefore(Arrays a) { alsoWrite<square, -1>(a); }
void gradientAfter(Arrays a) { alsoWrite<squareGradient, 0>(a); }
FORWARD(write_after, writeAfter);
FORWARD(write_before, writeBefore);
BACKWARD(gradient_after, gradientAfter);

void readAfter(Arrays a) { EACH a.out[i] = a.x[i + 1] - a.x[i]; }
void readBefore(Arrays a) { EACH a.out[i] = a.x[i] - a.x[i - 1]; }
void readGradientBefore(Arrays a) { EACH a.out[i] = 2 * a.x[i] * (a.dy[i] + 0 * a.dy[i - 1]); }
FORWARD(read_after, readAfter);
FORWARD(read_before, readBefore);
BACKWARD(read_gradient_before, readGradientBefore);

void copyTooMuch(Arrays a) { std::memcpy(a.out, a.x, (a.n + 1) * sizeof(float)); }
FORWARD(copy_too_much, copyTooMuch);

void runAway(Arrays a) {
  for (volatile float* at = a.out;; ++at) *at = 0;
}
FORWARD(run_away, runAway);

void smallWorkspace(Arrays a) {
  volatile float* scratch = a.workspace(a.n * sizeof(float) - sizeof(float) * (a.n > 0));
  EACH scratch[i] = a.x[i];
  EACH a.out[i] = scratch[i];
}
FORWARD(small_workspace, smallWorkspace);

void readPastWorkspace(Arrays a) {
  volatile float* scratch = a.workspace(a.n * sizeof(float));
  EACH scratch[i] = a.x[i];
  EACH a.out[i] = scratch[i + 1];
}
FORWARD(reads_past_workspace, readPastWorkspace);

void largeOnly(Arrays a) {
  square(a);
  if (a.n > 4096) a.out[a.n] = 0;
}
FORWARD(large_only, largeOnly);

void add(Arrays a) { EACH a.out[i] = a.dy[i] + a.x[i]; }
REGISTER_OP(ck_shapes_not_compared)
    .setParseAttrs(counts<2>)
    .setInferType(onlyFloat32)
    .setInferShape(likeFirst)
    .setForward(run<add>, "cpu");

// Outputs and inputs

void skipTail(Arrays a) {
  a.n -= a.n % 4;
  square(a);
}
void skipNegatives(Arrays a) { EACH if (a.x[i] > 0) a.out[i] = a.x[i]; }
void accumulate(Arrays a) { EACH a.out[i] += a.x[i]; }
void scaleByZero(Arrays a) { EACH a.out[i] = 0 * a.out[i] + a.x[i]; }
void accumulateGradient(Arrays a) { EACH a.out[i] += 2 * a.x[i] * a.dy[i]; }
void nothing(Arrays) {}
FORWARD(skip_tail, skipTail);
FORWARD(skip_negatives, skipNegatives);
FORWARD(accumulate, accumulate);
FORWARD(scale_by_zero, scaleByZero);
BACKWARD(accumulate_gradient, accumulateGradient);
BACKWARD(empty_backward, nothing);

MXReturnValue scalar(const Attributes&, Shapes*, Shapes*) { return MX_SUCCESS; }
void sumWithoutClearing(Arrays a) { EACH a.out[0] += a.x[i]; }
DECLARE(scalar_sum)
    .setInferType(onlyFloat32)
    .setInferShape(scalar)
    .setForward(run<sumWithoutClearing>, "cpu");

void changeInput(Arrays a) { EACH a.out[i] = a.x[i] = std::max(a.x[i], 0.0f); }
void changeGradient(Arrays a) { EACH a.out[i] = a.dy[i] *= 2 * a.x[i]; }
FORWARD(change_input, changeInput);
BACKWARD(change_gradient, changeGradient);

// Gradients

void halfGradient(Arrays a) { EACH a.out[i] = a.x[i] * a.dy[i]; }
void slightlyOff(Arrays a) { EACH a.out[i] = 2.02f * a.x[i] * a.dy[i]; }
void noChainRule(Arrays a) { EACH a.out[i] = 2 * a.x[i]; }
void oneWrong(Arrays a) { EACH a.out[i] = i == 7 ? 0 : 2 * a.x[i] * a.dy[i]; }
void nanGradient(Arrays a) { EACH a.out[i] = NAN; }
void twoMistakes(Arrays a) { alsoWrite<halfGradient, 0>(a); }
BACKWARD(half_gradient, halfGradient);
BACKWARD(slightly_off, slightlyOff);
BACKWARD(no_chain_rule, noChainRule);
BACKWARD(one_wrong, oneWrong);
BACKWARD(nan_gradient, nanGradient);
BACKWARD(two_mistakes, twoMistakes);

void relu(Arrays a) { EACH a.out[i] = std::max(a.x[i], 0.0f); }
void reluGradient(Arrays a) { EACH a.out[i] = a.x[i] > 0 ? a.dy[i] : 0; }
void passThrough(Arrays a) { EACH a.out[i] = a.dy[i]; }
FORWARD(relu, relu).setBackward(run<reluGradient>, "cpu");
FORWARD(wrong_relu, relu).setBackward(run<passThrough>, "cpu");

void sawtooth(Arrays a) { EACH a.out[i] = a.x[i] - std::floor(a.x[i]); }
FORWARD(sawtooth, sawtooth).setBackward(run<passThrough>, "cpu");

// Repeatability

void ownGenerator(Arrays a) { EACH a.out[i] = a.x[i] + std::rand() % 100; }
void staleWorkspace(Arrays a) {
  float* scratch = a.workspace(a.n * sizeof(float));
  EACH a.out[i] = scratch[i] += a.x[i];
}
FORWARD(own_generator, ownGenerator);
FORWARD(stale_workspace, staleWorkspace);

// Dtypes

void squareDoubles(Arrays a) {
  const double* x = static_cast<double*>(a.inputs[0].data_ptr);
  EACH static_cast<double*>(a.outputs[0].data_ptr)[i] = x[i] * x[i];
}
constexpr auto bothFloats = eitherType<kFloat32, kFloat64>;
constexpr auto floatOrHalf = eitherType<kFloat32, kFloat16>;
constexpr auto floatOrInt = eitherType<kFloat32, kInt32>;
TYPED(misreads_float64, bothFloats, square);
TYPED(misreads_float32, bothFloats, squareDoubles);
TYPED(misreads_float16, floatOrHalf, square);
TYPED(misreads_int32, floatOrInt, square);

MXReturnValue alwaysFloat32(const Attributes&, std::vector<int>* inputs, std::vector<int>* outputs) {
  outputs->at(0) = kFloat32;
  return inputs->at(0) == kFloat32 || inputs->at(0) == kFloat64 ? MX_SUCCESS : MX_FAIL;
}
TYPED(misreads_input_only, alwaysFloat32, square);

// Inference

MXReturnValue noType(const Attributes&, std::vector<int>*, std::vector<int>*) { return MX_SUCCESS; }
TYPED(unset_dtype, noType, square);
DECLARE(unset_shape).setInferType(onlyFloat32).setInferShape(scalar).setForward(run<square>, "cpu");

MXReturnValue crashOnVectors(const Attributes& attrs, Shapes* inputs, Shapes* outputs) {
  if (inputs->at(0).size() == 1) std::abort();
  return likeFirst(attrs, inputs, outputs);
}
DECLARE(inference_crash)
    .setInferType(onlyFloat32)
    .setInferShape(crashOnVectors)
    .setForward(run<square>, "cpu");

MXReturnValue onlySevenByTwo(const Attributes& attrs, Shapes* inputs, Shapes* outputs) {
  if (inputs->at(0) == std::vector<unsigned>{7, 2, 7}) return likeFirst(attrs, inputs, outputs);
  MX_ERROR_MSG << "the shape must be (7, 2, 7)";
  return MX_FAIL;
}
DECLARE(fussy).setInferType(onlyFloat32).setInferShape(onlySevenByTwo).setForward(run<square>, "cpu");

// Not returning

float* volatile null_pointer = nullptr;
void followNull(Arrays) { *null_pointer = 0; }
void giveUp(Arrays) {
  std::fputs("last words\n", stderr);
  std::abort();
}
void quit(Arrays) { std::exit(0); }
void spin(Arrays) {
  for (volatile bool forever = true; forever;) continue;
}
void recurse(Arrays a) {
  volatile char frame[256] = {};
  if (!frame[0]) recurse(a);
  frame[1] = 0;
}
void refuse(Arrays) { throw std::runtime_error("not today"); }
FORWARD(null, followNull);
FORWARD(abort, giveUp);
FORWARD(exit, quit);
FORWARD(spin, spin);
FORWARD(recurse, recurse);
FORWARD(forward_throws, refuse);
BACKWARD(backward_null, followNull);
BACKWARD(backward_throws, refuse);

// Alignment

bool isAligned(const void* address) { return reinterpret_cast<uintptr_t>(address) % 32 == 0; }
void needAlignment(Arrays a) {
  if (!isAligned(a.x) || !isAligned(a.out))
    followNull(a);  // As an aligned vector load would, on any machine.
  square(a);
}
void demandAlignment(Arrays a) {
  if (!isAligned(a.x)) throw std::runtime_error("misaligned");
  square(a);
}
void roundWorkspaceUp(Arrays a) {
  const auto address = reinterpret_cast<uintptr_t>(a.workspace(a.n * sizeof(float)));
  volatile float* scratch = reinterpret_cast<float*>((address + 31) / 32 * 32);
  EACH scratch[i] = a.x[i];
  EACH a.out[i] = scratch[i];
}
void alignedTail(Arrays a) {
  needAlignment(a);
  for (int64_t i = a.n; i % 8 != 0; ++i) a.out[i] = 0;
}
FORWARD(needs_alignment, needAlignment);
FORWARD(demands_alignment, demandAlignment);
FORWARD(rounds_workspace_up, roundWorkspaceUp);
FORWARD(aligned_tail, alignedTail);

// State and sparse outputs

struct ForwardOnly : CustomStatefulOp {
  MXReturnValue Forward(Tensors* inputs, Tensors* outputs, const OpResource& resource) override {
    return run<square>({}, inputs, outputs, resource);
  }
};
MXReturnValue createState(const Attributes&, const MXContext&, const Shapes&, std::vector<int>,
                          CustomStatefulOp** state) {
  *state = CustomStatefulOp::create<ForwardOnly>();
  return MX_SUCCESS;
}
DECLARE(state_no_backward)
    .setInferType(onlyFloat32)
    .setInferShape(likeFirst)
    .setCreateOpState(createState, "cpu");

MXReturnValue onlyCsr(const Attributes&, std::vector<int>* inputs, std::vector<int>* outputs) {
  outputs->at(0) = kCSRStorage;
  return inputs->at(0) == kCSRStorage ? MX_SUCCESS : MX_FAIL;
}

template <int kExtraValues>
void copyCsr(Arrays a) {
  const MXSparse& in = *a.inputs[0].data<MXSparse>();
  MXSparse& out = *a.outputs[0].data<MXSparse>();
  a.resource.alloc_sparse(&out, 0, int(in.indices_len), int(in.indptr_len));
  std::copy_n(in.indptr, in.indptr_len, out.indptr);
  std::copy_n(in.indices, in.indices_len, out.indices);
  std::fill_n(static_cast<float*>(out.data), std::max<int64_t>(in.indices_len + kExtraValues, 0), 1.0f);
}
FORWARD(sparse_overrun, copyCsr<1>).setInferSType(onlyCsr);
FORWARD(sparse_unwritten, copyCsr<-1>).setInferSType(onlyCsr);

MXReturnValue initialize(int) { return MX_SUCCESS; }
