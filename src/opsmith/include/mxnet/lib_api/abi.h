// The C functions that a host looks up in a library. Of these, only `initialize` concerns its author.
//
// A function that calls back into the author's code returns 1 for success, or 0 after queueing a message.
// A `token` is what _opRegGet gave out: the host hands it back and never calls it. Arrays and strings that
// a call allocates for the host are released with _opCallFree.
#pragma once

#include "callbacks.h"
#include "partitioner.h"

// Runs of parameters that several entry points share.
#define OPSMITH_ATTR_PARAMS const char *const *keys, const char *const *values, int attr_count

#define OPSMITH_TENSOR_PARAMS(side)                                                         \
  const int64_t **side##_shapes, int *side##_ranks, void **side##_data, int *side##_dtypes, \
      size_t *side##_versions, const char **side##_devices, int *side##_device_ids, int side##_count

#define OPSMITH_COMPUTE_PARAMS                                                                           \
  OPSMITH_TENSOR_PARAMS(in), OPSMITH_TENSOR_PARAMS(out), mxnet::ext::xpu_malloc_t cpu_allocate,          \
      void *cpu_host, mxnet::ext::xpu_malloc_t gpu_allocate, void *gpu_host, void *stream,               \
      mxnet::ext::sparse_malloc_t sparse_allocate, void *sparse_host, int *in_storage, int *out_storage, \
      void **in_indices, void **out_indices, void **in_indptr, void **out_indptr,                        \
      int64_t *in_indices_lengths, int64_t *out_indices_lengths, int64_t *in_indptr_lengths,             \
      int64_t *out_indptr_lengths, void *cpu_states, void *gpu_states

#define OPSMITH_NAMED_TENSOR_PARAMS(kind)                                                     \
  const char *const *kind##_names, int kind##_count, void *const *kind##_data,                \
      const int64_t *const *kind##_shapes, const int *kind##_ranks, const int *kind##_dtypes, \
      const size_t *kind##_versions, const char *const *kind##_devices, const int *kind##_device_ids

extern "C" {

// The linker knows the author's function by another name. The exported `initialize` is ours, and calls the
// author's if there is one: a default of the same name would clash with a definition in the same file.

/// Define this to run code when the library is loaded, or to refuse a host by returning `MX_FAIL`.
/// `version` is 10901 for MXNet 1.9.1. A library that does not define it accepts every host.
mxnet::ext::MXReturnValue initialize(int version) __asm__("_opsmithAuthorInitialize")
    __attribute__((weak, visibility("hidden")));

// What an operator declared in the short form, as JSON that the library owns; null if it declared nothing.
// MXNet does not look for this symbol.
const char* _opsmithDescribe(int operator_index);

// The library as a whole.
int _opVersion();
int _msgSize();
void _msgGet(int index, const char** text);
void _opCallFree(void* memory);

// Operators.
int _opRegSize();
void _opRegGet(int index, const char** name, int* is_subgraph_op, const char*** forward_devices,
               mxnet::ext::fcomp_t** forwards, int* forward_count, const char*** backward_devices,
               mxnet::ext::fcomp_t** backwards, int* backward_count, const char*** state_devices,
               mxnet::ext::createOpState_t** state_makers, int* state_count, mxnet::ext::parseAttrs_t* parse,
               mxnet::ext::inferType_t* infer_type, mxnet::ext::inferSType_t* infer_storage,
               mxnet::ext::inferShape_t* infer_shape, mxnet::ext::mutateInputs_t* mutate);
int _opCallParseAttrs(mxnet::ext::parseAttrs_t token, OPSMITH_ATTR_PARAMS, int* input_count,
                      int* output_count);
int _opCallInferShape(mxnet::ext::inferShape_t token, OPSMITH_ATTR_PARAMS, unsigned int** shapes, int* ranks,
                      int input_count, unsigned int*** input_shapes, int** input_ranks,
                      unsigned int*** output_shapes, int** output_ranks, int output_count);
int _opCallInferType(mxnet::ext::inferType_t token, OPSMITH_ATTR_PARAMS, int* inputs, int input_count,
                     int* outputs, int output_count);
int _opCallInferSType(mxnet::ext::inferSType_t token, OPSMITH_ATTR_PARAMS, int* inputs, int input_count,
                      int* outputs, int output_count);
int _opCallMutateInputs(mxnet::ext::mutateInputs_t token, OPSMITH_ATTR_PARAMS, int** indices,
                        int* index_count);
int _opCallFCompute(mxnet::ext::fcomp_t token, OPSMITH_ATTR_PARAMS, OPSMITH_COMPUTE_PARAMS);
int _opCallCreateOpState(mxnet::ext::createOpState_t token, OPSMITH_ATTR_PARAMS, const char* device_type,
                         int device_index, unsigned int** shapes, int* ranks, int input_count,
                         const int* dtypes, void** state);
int _opCallFStatefulCompute(int is_forward, void* state, OPSMITH_COMPUTE_PARAMS);
void _opCallDestroyOpState(void* state);

// Partitioners.
int _partRegSize();
int _partRegGetCount(int index, const char** name);
void _partRegGet(int index, int position, const char** strategy, mxnet::ext::supportedOps_t* supported_ops,
                 mxnet::ext::createSelector_t* create_selector, mxnet::ext::reviewSubgraph_t* review,
                 const char** subgraph_op);
int _partCallSupportedOps(mxnet::ext::supportedOps_t callback, const char* json, int node_count, int* groups,
                          OPSMITH_ATTR_PARAMS);
int _partCallCreateSelector(mxnet::ext::createSelector_t callback, const char* json, void** selector,
                            OPSMITH_ATTR_PARAMS);
void _partCallSelect(void* selector, int node, int* selected);
void _partCallSelectInput(void* selector, int node, int producer, int* selected);
void _partCallSelectOutput(void* selector, int node, int consumer, int* selected);
void _partCallFilter(void* selector, int* candidates, int candidate_count, int** kept, int* kept_count);
void _partCallReset(void* selector);
int _partCallReviewSubgraph(mxnet::ext::reviewSubgraph_t callback, const char* json, int subgraph_id,
                            int* accept, OPSMITH_ATTR_PARAMS, char*** node_keys, char*** node_values,
                            int* node_attr_count, OPSMITH_NAMED_TENSOR_PARAMS(arg),
                            OPSMITH_NAMED_TENSOR_PARAMS(aux));

// Graph passes.
int _passRegSize();
void _passRegGet(int index, mxnet::ext::graphPass_t* callback, const char** name);
int _passCallGraphPass(mxnet::ext::graphPass_t callback, const char* json, char** result, OPSMITH_ATTR_PARAMS,
                       const char* pass_name, OPSMITH_NAMED_TENSOR_PARAMS(arg),
                       OPSMITH_NAMED_TENSOR_PARAMS(aux), mxnet::ext::nd_malloc_t allocate, const void* host);

}  // extern "C"

// The names and types of the entry points, for programs that load a library themselves.
#define MXLIB_OPVERSION_STR "_opVersion"
#define MXLIB_MSGSIZE_STR "_msgSize"
#define MXLIB_MSGGET_STR "_msgGet"
#define MXLIB_OPCALLFREE_STR "_opCallFree"
#define MXLIB_OPREGSIZE_STR "_opRegSize"
#define MXLIB_OPREGGET_STR "_opRegGet"
#define MXLIB_OPCALLPARSEATTRS_STR "_opCallParseAttrs"
#define MXLIB_OPCALLINFERSHAPE_STR "_opCallInferShape"
#define MXLIB_OPCALLINFERTYPE_STR "_opCallInferType"
#define MXLIB_OPCALLINFERSTYPE_STR "_opCallInferSType"
#define MXLIB_OPCALLMUTATEINPUTS_STR "_opCallMutateInputs"
#define MXLIB_OPCALLFCOMP_STR "_opCallFCompute"
#define MXLIB_OPCALLCREATEOPSTATE_STR "_opCallCreateOpState"
#define MXLIB_OPCALLFSTATEFULCOMP_STR "_opCallFStatefulCompute"
#define MXLIB_OPCALLDESTROYOPSTATE_STR "_opCallDestroyOpState"
#define MXLIB_PARTREGSIZE_STR "_partRegSize"
#define MXLIB_PARTREGGETCOUNT_STR "_partRegGetCount"
#define MXLIB_PARTREGGET_STR "_partRegGet"
#define MXLIB_PARTCALLSUPPORTEDOPS_STR "_partCallSupportedOps"
#define MXLIB_PARTCALLCREATESELECTOR_STR "_partCallCreateSelector"
#define MXLIB_PARTCALLSELECT_STR "_partCallSelect"
#define MXLIB_PARTCALLSELECTINPUT_STR "_partCallSelectInput"
#define MXLIB_PARTCALLSELECTOUTPUT_STR "_partCallSelectOutput"
#define MXLIB_PARTCALLFILTER_STR "_partCallFilter"
#define MXLIB_PARTCALLRESET_STR "_partCallReset"
#define MXLIB_PARTCALLREVIEWSUBGRAPH_STR "_partCallReviewSubgraph"
#define MXLIB_PASSREGSIZE_STR "_passRegSize"
#define MXLIB_PASSREGGET_STR "_passRegGet"
#define MXLIB_PASSCALLGRAPHPASS_STR "_passCallGraphPass"
#define MXLIB_INITIALIZE_STR "initialize"

namespace mxnet {
namespace ext {
inline namespace opsmith_abi11 {

using initialize_t = int (*)(int version);
using opVersion_t = decltype(&_opVersion);
using msgSize_t = decltype(&_msgSize);
using msgGet_t = decltype(&_msgGet);
using opCallFree_t = decltype(&_opCallFree);
using opRegSize_t = decltype(&_opRegSize);
using opRegGet_t = decltype(&_opRegGet);
using opCallParseAttrs_t = decltype(&_opCallParseAttrs);
using opCallInferShape_t = decltype(&_opCallInferShape);
using opCallInferType_t = decltype(&_opCallInferType);
using opCallInferSType_t = decltype(&_opCallInferSType);
using opCallMutateInputs_t = decltype(&_opCallMutateInputs);
using opCallFComp_t = decltype(&_opCallFCompute);
using opCallCreateOpState_t = decltype(&_opCallCreateOpState);
using opCallFStatefulComp_t = decltype(&_opCallFStatefulCompute);
using opCallDestroyOpState_t = decltype(&_opCallDestroyOpState);
using partRegSize_t = decltype(&_partRegSize);
using partRegGetCount_t = decltype(&_partRegGetCount);
using partRegGet_t = decltype(&_partRegGet);
using partCallSupportedOps_t = decltype(&_partCallSupportedOps);
using partCallCreateSelector_t = decltype(&_partCallCreateSelector);
using partCallSelect_t = decltype(&_partCallSelect);
using partCallSelectInput_t = decltype(&_partCallSelectInput);
using partCallSelectOutput_t = decltype(&_partCallSelectOutput);
using partCallFilter_t = decltype(&_partCallFilter);
using partCallReset_t = decltype(&_partCallReset);
using partCallReviewSubgraph_t = decltype(&_partCallReviewSubgraph);
using passRegSize_t = decltype(&_passRegSize);
using passRegGet_t = decltype(&_passRegGet);
using passCallGraphPass_t = decltype(&_passCallGraphPass);

// Owns a state on behalf of a host.
class CustomStatefulOpWrapper {
 public:
  explicit CustomStatefulOpWrapper(CustomStatefulOp* state, opCallDestroyOpState_t destroy)
      : state_(state), destroy_(destroy) {}
  ~CustomStatefulOpWrapper() { destroy_(state_); }
  CustomStatefulOp* get_instance() { return state_; }

 private:
  CustomStatefulOp* state_;
  opCallDestroyOpState_t destroy_;
};

}  // namespace opsmith_abi11
}  // namespace ext
}  // namespace mxnet
