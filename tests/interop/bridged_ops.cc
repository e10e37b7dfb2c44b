// Extension operators that ask more of a bridge than the examples do.
#include <algorithm>

#include "mxnet/lib_api.h"

using namespace mxnet::ext;

// For each row: scale * data[row, column[row]]^2, the row's sum, and column[row] + 1 as an integer.
REGISTER_OP(bridged_pick)
    .input("data")
    .input("column")
    .outputs(3)
    .floatAttr("scale", 1, "")
    .setInferType([](const opsmith::Attrs&, std::vector<int>* inputs, std::vector<int>* outputs) {
      inputs->at(1) = kInt32;
      *outputs = {inputs->at(0), inputs->at(0), kInt32};
      return MX_SUCCESS;
    })
    .setInferShape([](const opsmith::Attrs&, opsmith::Shapes* inputs, opsmith::Shapes* outputs) {
      inputs->at(1) = {inputs->at(0).at(0)};
      outputs->assign(3, inputs->at(1));
      return MX_SUCCESS;
    })
    .forward<float, double>([](auto call) {
      const auto data = call.input(0);
      const int32_t* column = call.inputTensor(1).template data<int32_t>();
      const int64_t width = data.dim(1);
      for (int64_t row = 0; row < data.dim(0); ++row) {
        if (column[row] >= width) throw std::invalid_argument("there is no such column");
        const auto picked = data[row * width + column[row]];
        call.output(0)[row] = call.floatAttr("scale") * picked * picked;
        call.output(1)[row] = 0;
        for (int64_t i = 0; i < width; ++i) call.output(1)[row] += data[row * width + i];
        call.outputTensor(2).template data<int32_t>()[row] = column[row] + 1;
      }
    })
    .backward<float, double>([](auto call) {
      const auto data = call.input(0);
      const auto grad = call.inputGrad(0);
      const int32_t* column = call.inputTensor(1).template data<int32_t>();
      const int64_t width = data.dim(1);
      for (int64_t row = 0; row < data.dim(0); ++row) {
        std::fill_n(&grad[row * width], width, call.outputGrad(1)[row]);
        const int64_t picked = row * width + column[row];
        grad[picked] += 2 * call.floatAttr("scale") * data[picked] * call.outputGrad(0)[row];
      }
    });

// Its output has the length of its input, except for one length that no probe tries. It has no backward.
REGISTER_OP(bridged_irregular)
    .input("data")
    .setInferShape([](const opsmith::Attrs&, opsmith::Shapes* inputs, opsmith::Shapes* outputs) {
      const unsigned length = inputs->at(0).at(0);
      outputs->at(0) = {length == 777 ? 1 : length};
      return MX_SUCCESS;
    })
    .forward([](auto call) { std::fill(call.output(0).begin(), call.output(0).end(), 1); });

// Random only for some inputs, and from the last of the states.
REGISTER_OP(bridged_sometimes_random).input("data").forward([](auto call) {
  std::copy(call.input(0).begin(), call.input(0).end(), call.output(0).begin());
  if (call.input(0)[0] < 0) call.output(0)[0] = call.resource().get_cpu_rand_states()[1023]();
});

// Multiplies by 1, 2, 3 and so on, so a result shows which call made it. After restart, it begins at 1.
REGISTER_OP(bridged_count)
    .input("data")
    .boolAttr("restart", false, "")
    .forward([](auto call) {
      static int count = 0;
      count = call.boolAttr("restart") ? 0 : count + 1;
      for (int64_t i = 0; i < call.input(0).size(); ++i) call.output(0)[i] = count * call.input(0)[i];
    })
    .backward([](auto call) {
      for (int64_t i = 0; i < call.input(0).size(); ++i) {
        call.inputGrad(0)[i] = call.outputGrad(0)[i] * call.output(0)[i] / call.input(0)[i];
      }
    });

MXReturnValue initialize(int) { return MX_SUCCESS; }
