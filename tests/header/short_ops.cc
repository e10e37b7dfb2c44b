// Operators in the short form.
#include "mxnet/lib_api.h"

REGISTER_OP(scaled_product)
    .describe("Gives \"factor\" · a · b,\nand a + b.")
    .input("a", "The first.")
    .input("b")
    .outputs(2)
    .floatAttr("factor", 2, "A\\b.")
    .forward<float, double, int32_t>([](auto call) {
      auto a = call.input(0), b = call.input(1);
      auto product = call.output(0), sum = call.output(1);
      for (int64_t i = 0; i < a.size(); ++i) {
        product[i] = call.floatAttr("factor") * a[i] * b[i];
        sum[i] = a[i] + b[i];
      }
    })
    .backward<double>([](auto call) {
      auto a = call.input(0), b = call.input(1), product = call.output(0);
      auto product_grad = call.outputGrad(0), sum_grad = call.outputGrad(1);
      for (int64_t i = 0; i < a.size(); ++i) {
        call.inputGrad(0)[i] = product_grad[i] * product[i] / a[i] + sum_grad[i];
        call.inputGrad(1)[i] = product_grad[i] * product[i] / b[i] + sum_grad[i];
      }
    });

// Writes its attributes into an output of five elements.
REGISTER_OP(echo)
    .input("data")
    .floatAttr("real", 1e-5, "")
    .intAttr("whole", opsmith::required, "")
    .boolAttr("flag", true, "")
    .stringAttr("text", "abc", "")
    .shapeAttr("dims", {3}, "")
    .forward<double>([](auto call) {
      auto y = call.output(0);
      y[0] = call.floatAttr("real");
      y[1] = call.intAttr("whole");
      y[2] = call.boolAttr("flag");
      y[3] = call.stringAttr("text").size();
      y[4] = 0;
      for (int64_t dim : call.shapeAttr("dims")) y[4] = 10 * y[4] + dim;
    });

REGISTER_OP(defaults)
    .input("data")
    .floatAttr("a", 0.1, "")
    .floatAttr("b", 100000, "")
    .floatAttr("c", 1e16, "")
    .floatAttr("d", -0.0001, "")
    .floatAttr("e", 1.0 / 3, "")
    .floatAttr("f", 0, "")
    .floatAttr("g", 1.5e-300, "")
    .shapeAttr("h", {}, "")
    .shapeAttr("i", {2, -1}, "")
    .forward([](auto) {});

REGISTER_OP(accumulate).input("data").mutableInput("total").forward([](auto call) {
  auto x = call.input(0);
  auto total = call.mutableInput(1);
  float* before = call.workspace(x.size());
  for (int64_t i = 0; i < x.size(); ++i) before[i] = std::exchange(total[i], total[i] + x[i]);
  for (int64_t i = 0; i < x.size(); ++i) call.output(0)[i] = before[i];
});

REGISTER_OP(slip).input("data").stringAttr("kind", opsmith::required, "").forward([](auto call) {
  const std::string& kind = call.stringAttr("kind");
  if (kind == "input") call.input(1);
  if (kind == "attr") call.floatAttr("kind");
  if (kind == "axis") call.input(0).dim(-2);
  if (kind == "write") call.mutableInput(0);
  if (kind == "huge") call.workspace(int64_t{1} << 29);
  if (kind == "twice" && call.workspace(1)) call.workspace(1);
});

static mxnet::ext::MXReturnValue repeatShape(const opsmith::Attrs& attrs, opsmith::Shapes*,
                                             opsmith::Shapes* outputs) {
  outputs->at(0).assign(1, std::stoi(attrs.at("times")) + opsmith::intAttr(attrs, "times"));
  return mxnet::ext::MX_SUCCESS;
}

REGISTER_OP(mixed)
    .intAttr("times", 4, "")
    .setParseAttrs(opsmith::fixedCounts<3>)
    .setInferShape(repeatShape)
    .forward([](auto) {});
