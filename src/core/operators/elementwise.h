// What the elementwise built-ins share. Every .cc file in this folder is compiled into the runtime, and
// uses nothing but <opsmith/backend.h>: an operator of your own can be moved here as it is.
#pragma once

#include <opsmith/backend.h>

namespace mxnet::op {

// The type that arithmetic on a DType is done in.
template <typename DType>
using Wide = std::conditional_t<std::is_same_v<DType, mshadow::half::half_t>, float, DType>;

// The type that exp and its kin are computed in. As in MXNet, integers go through float.
template <typename T>
using Real = std::conditional_t<std::is_same_v<T, double>, double, float>;

// Dividing an integer by zero, or the lowest one by -1, would kill the process.
template <typename T>
T divide(T x, T y) {
  if constexpr (std::is_integral_v<T>) {
    if (y == 0) return 0;
    if (std::is_signed_v<T> && y == static_cast<T>(-1)) return -x;
  }
  return x / y;
}

// As in MXNet, a scalar takes the array's dtype: an int32 array times 2.5 is that array times 2.
template <typename DType>
Wide<DType> scalar_as(double scalar) {
  if constexpr (std::is_integral_v<DType>) {
    CHECK(scalar >= -0x1p63 && scalar < 0x1p63) << "an integer array cannot hold " << scalar;
    return static_cast<DType>(static_cast<int64_t>(scalar));
  }
  return static_cast<DType>(scalar);
}

template <int kRequest>
struct ApplyFormula {
  template <typename DType, typename Formula, typename... Inputs>
  MSHADOW_XINLINE static void Map(index_t i, DType* out, Formula formula, Inputs... inputs) {
    KERNEL_ASSIGN(out[i], kRequest, static_cast<DType>(formula(static_cast<Wide<DType>>(inputs[i])...)));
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
