// Operators that show what the host gives a library, and that behave the same in MXNet.
#include "probes.h"

#include <atomic>
#include <chrono>
#include <thread>

// probe_tallies() = [states alive, states created, calls of probe_split's backward, most computes at once]
std::atomic<int> states_alive, states_created, backward_calls, computing, most_computing;

MXReturnValue tallies(const Attrs&, Tensors*, Tensors* outputs, const OpResource&) {
  return report(outputs, {states_alive, states_created, backward_calls, most_computing});
}
REGISTER_SOURCE(probe_tallies, 4).setForward(tallies, "cpu");

// probe_times_seven(x), under each kind of name
REGISTER_ELEMENTWISE(probe_times_seven).setForward(times<7>, "cpu").setBackward(times<7>, "cpu");
REGISTER_ELEMENTWISE(_contrib_probe_times_seven).setForward(times<7>, "cpu");
REGISTER_ELEMENTWISE(_probe_times_seven).setForward(times<7>, "cpu");

// probe_split(x) = x + 1, x * x. Backward reads all five of its inputs, so their order matters.
MXReturnValue split(const Attrs&, Tensors* inputs, Tensors* outputs, const OpResource&) {
  const float* x = inputs->at(0).data<float>();
  for (int64_t i = 0; i < inputs->at(0).size(); ++i) {
    outputs->at(0).data<float>()[i] = x[i] + 1;
    outputs->at(1).data<float>()[i] = x[i] * x[i];
  }
  return MX_SUCCESS;
}

MXReturnValue splitBackward(const Attrs&, Tensors* inputs, Tensors* outputs, const OpResource&) {
  ++backward_calls;
  for (int64_t i = 0; i < outputs->at(0).size(); ++i) {
    const auto at = [&](int input) { return inputs->at(input).data<float>()[i]; };
    const float x = at(2), one = at(3) - x, zero = at(4) - x * x;
    outputs->at(0).data<float>()[i] = at(0) * one + at(1) * 2 * x + zero;
  }
  return MX_SUCCESS;
}
REGISTER_ELEMENTWISE(probe_split)
    .setParseAttrs(counts<1, 2>)
    .setForward(split, "cpu")
    .setBackward(splitBackward, "cpu");

// probe_counter(x) = x times the number of calls that its state has seen
class Counter : public CustomStatefulOp {
 public:
  Counter() { ++states_alive, ++states_created; }
  ~Counter() override { --states_alive; }

  MXReturnValue Forward(Tensors* inputs, Tensors* outputs, const OpResource& resource) override {
    ++calls_;
    return Backward(inputs, outputs, resource);
  }
  MXReturnValue Backward(Tensors* inputs, Tensors* outputs, const OpResource&) override {
    const float* x = inputs->at(0).data<float>();
    for (int64_t i = 0; i < outputs->at(0).size(); ++i) outputs->at(0).data<float>()[i] = calls_ * x[i];
    return MX_SUCCESS;
  }

 private:
  int calls_ = 0;
};

MXReturnValue createCounter(const Attrs&, const MXContext&, const Shapes&, Codes, CustomStatefulOp** state) {
  *state = CustomStatefulOp::create<Counter>();
  return MX_SUCCESS;
}
// The state wins over the plain forward.
REGISTER_ELEMENTWISE(probe_counter).setCreateOpState(createCounter, "cpu").setForward(times<0>, "cpu");

// probe_state_inputs(x) = the device, then the dtype and shape of each input, as createOpState saw them
class Recorder : public CustomStatefulOp {
 public:
  explicit Recorder(std::vector<int64_t> seen) : seen_(seen) {}
  MXReturnValue Forward(Tensors*, Tensors* outputs, const OpResource&) override {
    return report(outputs, seen_);
  }

 private:
  std::vector<int64_t> seen_;
};

MXReturnValue createRecorder(const Attrs&, const MXContext& ctx, const Shapes& shapes, Codes dtypes,
                             CustomStatefulOp** state) {
  std::vector<int64_t> seen = {ctx.dev_type == "cpu", ctx.dev_id};
  for (size_t i = 0; i < shapes.size(); ++i) {
    seen.push_back(dtypes.at(i));
    seen.insert(seen.end(), shapes[i].begin(), shapes[i].end());
  }
  *state = CustomStatefulOp::create<Recorder>(seen);
  return MX_SUCCESS;
}
REGISTER_REPORT(probe_state_inputs, 1, 8).setCreateOpState(createRecorder, "cpu");

// probe_dltensor(x) = the fields of its DLTensor
MXReturnValue dltensor(const Attrs&, Tensors* inputs, Tensors* outputs, const OpResource&) {
  const DLTensor& t = inputs->at(0).dltensor;
  const bool is_compact_view = t.data == inputs->at(0).data_ptr && !t.strides && t.byte_offset == 0;
  std::vector<int64_t> fields = {is_compact_view, t.ctx.device_type, t.ctx.device_id, t.dtype.code,
                                 t.dtype.bits,    t.dtype.lanes,     t.ndim};
  fields.insert(fields.end(), t.shape, t.shape + t.ndim);
  return report(outputs, fields);
}
REGISTER_REPORT(probe_dltensor, 1, 9).setForward(dltensor, "cpu");

// probe_version(x) = its verID
MXReturnValue version(const Attrs&, Tensors* inputs, Tensors* outputs, const OpResource&) {
  return report(outputs, {static_cast<int64_t>(inputs->at(0).verID)});
}
REGISTER_REPORT(probe_version, 1, 1).setForward(version, "cpu");

// probe_sparse_lengths(x) = [storage type, data_len, indices_len, indptr_len]
MXReturnValue sparseLengths(const Attrs&, Tensors* inputs, Tensors* outputs, const OpResource&) {
  const MXSparse& parts = *inputs->at(0).data<MXSparse>();
  const bool is_csr = inputs->at(0).stype == kCSRStorage;
  return report(outputs,
                {inputs->at(0).stype, parts.data_len, parts.indices_len, is_csr ? parts.indptr_len : 0});
}
REGISTER_REPORT(probe_sparse_lengths, 1, 4)
    .setInferSType(always<kDefaultStorage>)
    .setForward(sparseLengths, "cpu");

// probe_draw(x, state) = the next three raw numbers of one random state of the device that holds x
MXReturnValue draw(const Attrs& attrs, Tensors*, Tensors* outputs, const OpResource& resource) {
  mx_cpu_rand_t& generator = resource.get_cpu_rand_states()[number(attrs, "state")];
  std::generate_n(outputs->at(0).data<int64_t>(), 3, std::ref(generator));
  return MX_SUCCESS;
}
REGISTER_REPORT(probe_draw, 1, 3).setForward(draw, "cpu");

// probe_text(value) = the bytes of the attribute
MXReturnValue textShape(const Attrs& attrs, Shapes*, Shapes* outputs) {
  outputs->at(0) = {static_cast<unsigned int>(attrs.at("value").size())};
  return MX_SUCCESS;
}

MXReturnValue text(const Attrs& attrs, Tensors*, Tensors* outputs, const OpResource&) {
  std::copy(attrs.at("value").begin(), attrs.at("value").end(), outputs->at(0).data<char>());
  return MX_SUCCESS;
}
REGISTER_OP(probe_text)
    .setParseAttrs(counts<0>)
    .setInferType(always<kUint8>)
    .setInferShape(textShape)
    .setInferSType(always<kDefaultStorage>)
    .setInferSType(always<kDefaultStorage>)
    .setForward(text, "cpu");

// probe_with_weight(x, weight) = x. Inference gives the weight x's dtype, and the shape (last axis of x, 2).
MXReturnValue weightShape(const Attrs&, Shapes* inputs, Shapes* outputs) {
  if (!inputs->at(0).empty()) inputs->at(1) = {inputs->at(0).back(), 2};
  outputs->at(0) = inputs->at(0);
  return MX_SUCCESS;
}

MXReturnValue weightType(const Attrs&, Codes* inputs, Codes* outputs) {
  outputs->at(0) = inputs->at(1) = inputs->at(0);
  return MX_SUCCESS;
}
REGISTER_OP(probe_with_weight)
    .setParseAttrs(counts<2>)
    .setInferType(weightType)
    .setInferShape(weightShape)
    .setForward(times<1>, "cpu");

// probe_reverse(x) = x backwards, which goes wrong if the output is the input's memory
MXReturnValue reverse(const Attrs&, Tensors* inputs, Tensors* outputs, const OpResource&) {
  const int64_t size = inputs->at(0).size();
  for (int64_t i = 0; i < size; ++i) {
    outputs->at(0).data<float>()[i] = inputs->at(0).data<float>()[size - 1 - i];
  }
  return MX_SUCCESS;
}
REGISTER_ELEMENTWISE(probe_reverse).setForward(reverse, "cpu");

// probe_workspaces(second) = [whether the first block survived a second request, its address modulo 64]
MXReturnValue workspaces(const Attrs& attrs, Tensors*, Tensors* outputs, const OpResource& resource) {
  char* first = static_cast<char*>(resource.alloc_cpu(256));
  std::fill_n(first, 256, 1);
  std::fill_n(static_cast<char*>(resource.alloc_cpu(number(attrs, "second"))), number(attrs, "second"), 2);
  return report(outputs, {std::count(first, first + 256, 1) == 256, reinterpret_cast<intptr_t>(first) % 64});
}
REGISTER_SOURCE(probe_workspaces, 2).setForward(workspaces, "cpu");

// probe_linger(x) = x, slowly
MXReturnValue linger(const Attrs& attrs, Tensors* inputs, Tensors* outputs, const OpResource& resource) {
  most_computing = std::max<int>(most_computing, ++computing);
  std::this_thread::sleep_for(std::chrono::milliseconds(5));
  --computing;
  return times<1>(attrs, inputs, outputs, resource);
}
REGISTER_ELEMENTWISE(probe_linger).setForward(linger, "cpu");

// probe_fail(x, step, message, throws) fails in the named step
MXReturnValue failIn(const char* step, const Attrs& attrs) {
  if (attrs.at("step") != step) return MX_SUCCESS;
  if (attrs.count("throws")) throw std::runtime_error(attrs.at("message"));
  MX_ERROR_MSG << attrs.at("message");
  return MX_FAIL;
}

REGISTER_OP(probe_fail)
    .setParseAttrs([](const Attrs& attrs, int* inputs, int* outputs) {
      counts<1>(attrs, inputs, outputs);
      return failIn("parseAttrs", attrs);
    })
    .setInferShape([](const Attrs& attrs, Shapes* inputs, Shapes* outputs) {
      likeFirst(attrs, inputs, outputs);
      return failIn("inferShape", attrs);
    })
    .setInferType([](const Attrs& attrs, Codes* inputs, Codes* outputs) {
      likeFirst(attrs, inputs, outputs);
      return failIn("inferType", attrs);
    })
    .setInferSType([](const Attrs& attrs, Codes* inputs, Codes* outputs) {
      likeFirst(attrs, inputs, outputs);
      return failIn("inferSType", attrs);
    })
    .setMutateInputs([](const Attrs& attrs, Codes*) { return failIn("mutateInputs", attrs); })
    .setForward([](const Attrs& attrs, Tensors*, Tensors*,
                   const OpResource&) { return failIn("forward", attrs); },
                "cpu")
    .setBackward([](const Attrs& attrs, Tensors*, Tensors*,
                    const OpResource&) { return failIn("backward", attrs); },
                 "cpu");

MXReturnValue initialize(int) { return MX_SUCCESS; }
