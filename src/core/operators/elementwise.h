// What the elementwise built-ins share. Every .cc file in this folder is compiled into the runtime, and
// uses nothing but <opsmith/backend.h>: an operator of your own can be moved here as it is.
#pragma once

#include <opsmith/backend.h>

#include <algorithm>

namespace mxnet::op {

// The type that arithmetic on a DType is done in.
template <typename DType>
using Wide = std::conditional_t<std::is_same_v<DType, mshadow::half::half_t>, float, DType>;

// The type that exp and its kin are computed in. As in MXNet, integers go through float.
template <typename T>
using Real = std::conditional_t<std::is_same_v<T, double>, double, float>;

template <typename T>
void check_divisor(T divisor) {
  if (std::is_integral_v<T> && divisor == 0) throw dmlc::Error("integer division by zero");
}

// The processor would kill the process for dividing an integer by zero, or the lowest one by -1.
template <typename X, typename Y>
auto divide(X x, Y y) -> decltype(x / y) {
  check_divisor(y);
  if constexpr (std::is_integral_v<Y> && std::is_signed_v<Y>) {
    if (y == -1) return x * y;
  }
  return x / y;
}

// An integer that overflows wraps around. C++ leaves a real number that does not fit, such as log(0),
// undefined.
template <typename DType, typename T>
DType converted(T value) {
  if constexpr (std::is_integral_v<DType> && std::is_floating_point_v<T>) {
    using Limits = std::numeric_limits<DType>;
    if (!(std::trunc(value) >= Limits::min() && value < static_cast<double>(Limits::max()) + 1)) {
      LOG(FATAL) << "the array's integer dtype cannot hold " << value;
    }
  }
  return static_cast<DType>(value);
}

template <int kRequest>
struct ApplyFormula {
  template <typename DType, typename Formula, typename... Inputs>
  MSHADOW_XINLINE static void Map(index_t i, DType* out, Formula formula, Inputs... inputs) {
    KERNEL_ASSIGN(out[i], kRequest, converted<DType>(formula(static_cast<Wide<DType>>(inputs[i])...)));
  }
};

// out[i] = formula(inputs[i]...), for one dtype.
template <typename DType, typename Formula, typename... Blobs>
void map_as(const OpContext& ctx, OpReqType request, const TBlob& out, Formula formula,
            const Blobs&... inputs) {
  MXNET_ASSIGN_REQ_SWITCH(request, kRequest, {
    mxnet_op::Kernel<ApplyFormula<kRequest>, cpu>::Launch(ctx.get_stream<cpu>(), out.Size(),
                                                          out.dptr<DType>(), formula,
                                                          inputs.template dptr<const DType>()...);
  });
}

// The same, for whichever dtype `out` has.
template <typename Formula, typename... Blobs>
void map(const OpContext& ctx, OpReqType request, const TBlob& out, Formula formula, const Blobs&... inputs) {
  MSHADOW_TYPE_SWITCH(out.type_flag_, DType, { map_as<DType>(ctx, request, out, formula, inputs...); });
}

using Blobs = std::vector<TBlob>;
using Requests = std::vector<OpReqType>;

// An FCompute that gives output `kOutput` the value formula(inputs[kInputs]...).
template <int kOutput, int... kInputs, typename Formula>
FCompute compute_with(Formula formula) {
  return [formula](const NodeAttrs&, const OpContext& ctx, const Blobs& inputs, const Requests& req,
                   const Blobs& outputs) {
    map(ctx, req[kOutput], outputs[kOutput], formula, inputs[kInputs]...);
  };
}

// Looks at every divisor before `compute` writes anything, so that a refused `x /= y` leaves x as it was.
inline FCompute dividing_by_last_input(FCompute compute) {
  return [compute](const NodeAttrs& attrs, const OpContext& ctx, const Blobs& inputs, const Requests& req,
                   const Blobs& outputs) {
    MSHADOW_TYPE_SWITCH(inputs.back().type_flag_, DType, {
      if constexpr (std::is_integral_v<DType>) {
        std::for_each_n(inputs.back().dptr<const DType>(), inputs.back().Size(), check_divisor<DType>);
      }
    });
    compute(attrs, ctx, inputs, req, outputs);
  };
}

inline std::vector<std::pair<int, int>> any_input_in_place(int input_count) {
  std::vector<std::pair<int, int>> pairs;
  for (int input = 0; input < input_count; ++input) pairs.emplace_back(input, 0);
  return pairs;
}

}  // namespace mxnet::op

// Starts the registration of an operator whose inputs and one output share a shape and a dtype.
#define REGISTER_ELEMENTWISE(name, input_count)                                   \
  NNVM_REGISTER_OP(name)                                                          \
      .set_num_inputs(input_count)                                                \
      .set_attr<mxnet::THasDeterministicOutput>("THasDeterministicOutput", true)  \
      .set_attr<mxnet::FInferShape>("FInferShape", ElemwiseShape<input_count, 1>) \
      .set_attr<nnvm::FInferType>("FInferType", ElemwiseType<input_count, 1>)     \
      .set_attr<nnvm::FInplaceOption>("FInplaceOption",                           \
                                      [](const NodeAttrs&) { return any_input_in_place(input_count); })

#define REGISTER_UNARY(name) \
  REGISTER_ELEMENTWISE(name, 1).add_argument("data", "NDArray-or-Symbol", "The input.")

#define REGISTER_BACKWARD(name, input_count, output_count) \
  NNVM_REGISTER_OP(name)                                   \
      .set_num_inputs(input_count)                         \
      .set_num_outputs(output_count)                       \
      .set_attr<nnvm::TIsBackward>("TIsBackward", true)
