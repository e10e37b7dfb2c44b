// The rectifiers of relu_lib.cc on a GPU, for float32 arrays of any shape, written with MXNet's own API.
//
//   cuda_relu(x)         max(x, 0), on a GPU or on the CPU
//   cuda_state_relu(x)   the same on a GPU, with a state in which forward leaves a note for backward
//   cuda_noisy_relu(x)   max(x + noise, 0) on a GPU; it is there only if cuRAND's header is installed

#include "mxnet/lib_api.h"

using namespace mxnet::ext;

using Attributes = std::unordered_map<std::string, std::string>;
using Shape = std::vector<unsigned int>;
using Tensors = std::vector<MXTensor>;

MXReturnValue parseAttrs(const Attributes&, int* num_inputs, int* num_outputs) {
  *num_inputs = 1;
  *num_outputs = 1;
  return MX_SUCCESS;
}

MXReturnValue inferType(const Attributes&, std::vector<int>* inputs, std::vector<int>* outputs) {
  const int unknown = -1;
  if (inputs->at(0) != kFloat32 && inputs->at(0) != unknown) {
    MX_ERROR_MSG << "the input must be float32";
    return MX_FAIL;
  }
  inputs->at(0) = outputs->at(0) = kFloat32;
  return MX_SUCCESS;
}

MXReturnValue inferShape(const Attributes&, std::vector<Shape>* inputs, std::vector<Shape>* outputs) {
  outputs->at(0) = inputs->at(0);
  return MX_SUCCESS;
}

// [kernel-start]
// Compiled twice, so that the CPU's loop and the GPU's kernel share one formula.
__host__ __device__ float rectify(float value) { return value < 0 ? 0 : value; }

__device__ int64_t threadNumber() { return static_cast<int64_t>(blockIdx.x) * blockDim.x + threadIdx.x; }

__global__ void forwardKernel(float* y, const float* x, int64_t size) {
  const int64_t i = threadNumber();
  if (i < size) y[i] = rectify(x[i]);  // the last block may reach past the end
}
// [kernel-end]

__global__ void backwardKernel(float* dx, const float* dy, const float* y, int64_t size) {
  const int64_t i = threadNumber();
  if (i < size) dx[i] = y[i] > 0 ? dy[i] : 0;
}

// [launch-start]
const int kThreads = 256;

// Enough blocks to give each element a thread, and at least one: CUDA refuses an empty grid.
unsigned blocksFor(int64_t size) { return size == 0 ? 1 : (size + kThreads - 1) / kThreads; }

MXReturnValue report(cudaError_t status) {
  if (status == cudaSuccess) return MX_SUCCESS;
  MX_ERROR_MSG << cudaGetErrorString(status);
  return MX_FAIL;
}

MXReturnValue forwardOnGpu(const Attributes&, Tensors* inputs, Tensors* outputs, const OpResource& resource) {
  const int64_t size = inputs->at(0).size();
  const float* x = inputs->at(0).data<float>();
  float* y = outputs->at(0).data<float>();
  forwardKernel<<<blocksFor(size), kThreads, 0, resource.get_cuda_stream()>>>(y, x, size);
  return report(cudaGetLastError());  // a launch has no result of its own
}
// [launch-end]

// The inputs are dy, x and y. Looking at y rather than x makes this right for the noisy variant too.
MXReturnValue backwardOnGpu(const Attributes&, Tensors* inputs, Tensors* outputs,
                            const OpResource& resource) {
  const int64_t size = inputs->at(0).size();
  const float* dy = inputs->at(0).data<float>();
  const float* y = inputs->at(2).data<float>();
  float* dx = outputs->at(0).data<float>();
  backwardKernel<<<blocksFor(size), kThreads, 0, resource.get_cuda_stream()>>>(dx, dy, y, size);
  return report(cudaGetLastError());
}

MXReturnValue forwardOnCpu(const Attributes&, Tensors* inputs, Tensors* outputs, const OpResource&) {
  const int64_t size = inputs->at(0).size();
  const float* x = inputs->at(0).data<float>();
  float* y = outputs->at(0).data<float>();
  for (int64_t i = 0; i < size; ++i) y[i] = rectify(x[i]);
  return MX_SUCCESS;
}

MXReturnValue backwardOnCpu(const Attributes&, Tensors* inputs, Tensors* outputs, const OpResource&) {
  const int64_t size = inputs->at(0).size();
  const float* dy = inputs->at(0).data<float>();
  const float* y = inputs->at(2).data<float>();
  float* dx = outputs->at(0).data<float>();
  for (int64_t i = 0; i < size; ++i) dx[i] = y[i] > 0 ? dy[i] : 0;
  return MX_SUCCESS;
}

// [register-start]
REGISTER_OP(cuda_relu)
    .setParseAttrs(parseAttrs)
    .setInferType(inferType)
    .setInferShape(inferShape)
    .setForward(forwardOnCpu, "cpu")
    .setBackward(backwardOnCpu, "cpu")
    .setForward(forwardOnGpu, "gpu")
    .setBackward(backwardOnGpu, "gpu");
// [register-end]

// A workspace lasts for one call. Memory that must last until backward belongs to the state.
class ReluState : public CustomStatefulOp {
 public:
  ~ReluState() override { cudaFree(kept_); }

  MXReturnValue Forward(Tensors* inputs, Tensors* outputs, const OpResource& resource) override {
    const int64_t size = inputs->at(0).size();
    if (size != size_) {
      cudaFree(kept_);
      kept_ = nullptr;
      size_ = 0;
      if (report(cudaMalloc(&kept_, size * sizeof(float))) != MX_SUCCESS) return MX_FAIL;
      size_ = size;
    }
    if (forwardOnGpu({}, inputs, outputs, resource) != MX_SUCCESS) return MX_FAIL;
    return report(cudaMemcpyAsync(kept_, outputs->at(0).data<float>(), size * sizeof(float),
                                  cudaMemcpyDeviceToDevice, resource.get_cuda_stream()));
  }

  MXReturnValue Backward(Tensors* inputs, Tensors* outputs, const OpResource& resource) override {
    if (inputs->at(0).size() != size_) {
      MX_ERROR_MSG << "backward needs a forward of the same size before it";
      return MX_FAIL;
    }
    const float* dy = inputs->at(0).data<float>();
    float* dx = outputs->at(0).data<float>();
    backwardKernel<<<blocksFor(size_), kThreads, 0, resource.get_cuda_stream()>>>(dx, dy, kept_, size_);
    return report(cudaGetLastError());
  }

 private:
  float* kept_ = nullptr;
  int64_t size_ = 0;
};

MXReturnValue createState(const Attributes&, const MXContext&, const std::vector<Shape>&, std::vector<int>,
                          CustomStatefulOp** state) {
  *state = CustomStatefulOp::create<ReluState>();
  return MX_SUCCESS;
}

REGISTER_OP(cuda_state_relu)
    .setParseAttrs(parseAttrs)
    .setInferType(inferType)
    .setInferShape(inferShape)
    .setCreateOpState(createState, "gpu");

#if __has_include(<curand_kernel.h>)
// Two threads must never draw from one state. So there are exactly as many threads as states, and each
// steps through the array by that number.
__global__ void noisyKernel(float* y, const float* x, int64_t size, mx_gpu_rand_t* states) {
  const int64_t thread = threadNumber();
  for (int64_t i = thread; i < size; i += MX_NUM_GPU_RANDOM_STATES) {
    y[i] = rectify(x[i] + curand_normal(&states[thread]));
  }
}

MXReturnValue noisyForward(const Attributes&, Tensors* inputs, Tensors* outputs, const OpResource& resource) {
  const float* x = inputs->at(0).data<float>();
  float* y = outputs->at(0).data<float>();
  noisyKernel<<<blocksFor(MX_NUM_GPU_RANDOM_STATES), kThreads, 0, resource.get_cuda_stream()>>>(
      y, x, inputs->at(0).size(), resource.get_gpu_rand_states());
  return report(cudaGetLastError());
}

REGISTER_OP(cuda_noisy_relu)
    .setParseAttrs(parseAttrs)
    .setInferType(inferType)
    .setInferShape(inferShape)
    .setForward(noisyForward, "gpu")
    .setBackward(backwardOnGpu, "gpu");
#endif

MXReturnValue initialize(int) { return MX_SUCCESS; }
