// What crosses the boundary between a backend library and the runtime. Only C types do, so the two sides
// may come from different compilers. Operator authors never need this file.
#pragma once

#include <stdint.h>

// A later version only adds fields, at the end of a struct that is handed over singly, so that the runtime
// can read every earlier one.
#define OPSMITH_BACKEND_VERSION 2
#define OPSMITH_MAX_RANK 32

extern "C" {

// A conflict is an inference failure that more knowledge could not cure.
enum OpsmithStatus { kOpsmithOk = 0, kOpsmithFailed = 1, kOpsmithConflict = 2 };

// -1 marks an unknown rank or an unknown dimension.
struct OpsmithShape {
  int32_t rank;
  int64_t dims[OPSMITH_MAX_RANK];
};

// Compact and row-major. The runtime owns both pointers, which last for one call.
struct OpsmithTensor {
  void* data;
  const int64_t* dims;
  int32_t rank;
  int32_t dtype;
};

// An input or a parameter, for signatures and docstrings. `default_value` is null if one must be given.
struct OpsmithArgument {
  const char* name;
  const char* type;
  const char* description;
  const char* default_value;
};

// A registered operator. The library owns it all, for as long as it is loaded.
struct OpsmithOperator {
  const char* name;
  const char* description;
  const char* const* aliases;
  int32_t alias_count;
  const OpsmithArgument* arguments;
  int32_t argument_count;
  int32_t is_backward;
};

// An operator with its parameters parsed. The library owns it all, until `destroy_node`.
struct OpsmithNode {
  int32_t input_count;
  int32_t output_count;
  const char* const* input_names;   // null if the operator names none
  const char* const* output_names;  // likewise
  const int32_t* inplace_pairs;     // input, output, input, output, ...
  int32_t inplace_pair_count;
  const OpsmithNode* gradient;  // null if there is no backward
  int32_t gradient_uses_inputs;
  int32_t gradient_uses_outputs;
  int32_t has_gpu_kernel;
  int32_t is_deterministic;  // since version 2
  int32_t has_one_shape;     // likewise: all inputs and outputs are sure to share it
};

// Runs `body` over disjoint ranges that cover [0, count), and returns when all are done.
// `body` must not throw.
typedef void (*OpsmithParallelFor)(int64_t count, void (*body)(void* closure, int64_t begin, int64_t end),
                                   void* closure);

struct OpsmithCall {
  const OpsmithTensor* inputs;
  const OpsmithTensor* outputs;
  const int32_t* requests;  // one per output
  int32_t is_train;
  OpsmithParallelFor parallel_for;
  struct CUstream_st* cuda_stream;  // null on the CPU; otherwise its GPU is the current one
};

// Functions that return an int32_t return an OpsmithStatus.
struct OpsmithBackend {
  int32_t version;              // first, so that it can be read whatever follows
  const char* (*last_error)();  // this thread's latest failure
  int32_t (*list_operators)(const OpsmithOperator** operators, int32_t* count);
  int32_t (*create_node)(const char* name, const char* const* keys, const char* const* values, int32_t count,
                         const OpsmithNode** node);
  void (*destroy_node)(const OpsmithNode* node);
  int32_t (*infer_shape)(const OpsmithNode* node, OpsmithShape* inputs, OpsmithShape* outputs);
  int32_t (*infer_type)(const OpsmithNode* node, int32_t* inputs, int32_t* outputs);
  int32_t (*compute)(const OpsmithNode* node, const OpsmithCall* call);
};

// The one symbol that a backend library exports.
__attribute__((visibility("default"))) const OpsmithBackend* opsmith_backend();

}  // extern "C"

// Marks a function of the support code. Hidden, so that two libraries never share one.
#ifdef OPSMITH_PREBUILT_SUPPORT
#define OPSMITH_SUPPORT __attribute__((visibility("hidden")))
#else
#define OPSMITH_SUPPORT __attribute__((visibility("hidden"))) inline
#endif
