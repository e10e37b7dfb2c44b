// Extension operators that show what the host hands to a GPU kernel.
#include "mxnet/lib_api.h"

using namespace mxnet::ext;

__global__ void add(float* sum, const float* x, const float* y, int64_t size) {
  const int64_t i = static_cast<int64_t>(blockIdx.x) * blockDim.x + threadIdx.x;
  if (i < size) sum[i] = x[i] + y[i];
}

__global__ void store(float* y, float value) { *y = value; }

using Attributes = std::unordered_map<std::string, std::string>;
using Shapes = std::vector<std::vector<unsigned>>;
using Tensors = std::vector<MXTensor>;

MXReturnValue twoInputs(const Attributes&, int* inputs, int* outputs) {
  *inputs = 2;
  *outputs = 1;
  return MX_SUCCESS;
}

template <typename List>
MXReturnValue likeFirst(const Attributes&, List* inputs, List* outputs) {
  outputs->at(0) = inputs->at(0);
  return MX_SUCCESS;
}

#define REGISTER_PROBE(name)                     \
  REGISTER_OP(name)                              \
      .setParseAttrs(twoInputs)                  \
      .setInferType(likeFirst<std::vector<int>>) \
      .setInferShape(likeFirst<Shapes>)

// 2 x + y, with 2 x kept in a workspace. It also writes to a workspace on the CPU.
MXReturnValue sum(const Attributes&, Tensors* inputs, Tensors* outputs, const OpResource& resource) {
  const int64_t size = inputs->at(0).size();
  const float *x = inputs->at(0).data<float>(), *y = inputs->at(1).data<float>();
  float* twice = static_cast<float*>(resource.alloc_gpu(size * sizeof(float)));
  *static_cast<char*>(resource.alloc_cpu(1)) = 0;
  add<<<size / 64 + 1, 64, 0, resource.get_cuda_stream()>>>(twice, x, x, size);
  add<<<size / 64 + 1, 64, 0, resource.get_cuda_stream()>>>(outputs->at(0).data<float>(), twice, y, size);
  return MX_SUCCESS;
}
REGISTER_PROBE(gpu_probe_sum).setForward(sum, "gpu");

// Its first element is the index of the GPU that its input is said to be on.
MXReturnValue where(const Attributes&, Tensors* inputs, Tensors* outputs, const OpResource& resource) {
  const MXContext& context = inputs->at(0).ctx;
  if (context.dev_type != "gpu") return MX_FAIL;
  store<<<1, 1, 0, resource.get_cuda_stream()>>>(outputs->at(0).data<float>(), context.dev_id);
  return MX_SUCCESS;
}
REGISTER_PROBE(gpu_probe_where).setForward(where, "gpu");

MXReturnValue initialize(int) { return MX_SUCCESS; }
