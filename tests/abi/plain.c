// An extension in plain C, with no header of ours or MXNet's. Its callbacks are dummy tokens, which a host
// may only hand back. It has one operator, plain_add(a, b), and keeps accounts that tests can read.
//
// Entry points declare only the leading arguments that they use. The calling convention allows that.
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#ifndef VERSION
#define VERSION 11
#endif
#ifndef INITIALIZE_RESULT
#define INITIALIZE_RESULT 1
#endif
#ifndef SHAPE_TOKEN
#define SHAPE_TOKEN 3
#endif

typedef const char* const* Strings;
enum { PARSE = 1, TYPE = 2, SHAPE = SHAPE_TOKEN, MUTATE = 4, FORWARD = 5 };

static int host_version, blocks_held, registrations_read, messages_read, lowest_rank;

static void* allocate(size_t bytes) {
  ++blocks_held;
  return calloc(1, bytes + 1);
}

void _opCallFree(void* block) {
  blocks_held -= block != NULL;
  free(block);
}

int _opVersion(void) { return VERSION; }

int initialize(int version) {
  host_version = version;
  return INITIALIZE_RESULT;
}

// A message that was queued long ago, and explains no failure.
int _msgSize(void) { return 1; }
void _msgGet(int index, const char** message) {
  ++messages_read;
  *message = "old news";
}

int _opRegSize(void) { return 1; }

void _opRegGet(int index, const char** name, int* is_subgraph_op, Strings* forward_devices, void*** forwards,
               int* forward_count, Strings* backward_devices, void*** backwards, int* backward_count,
               Strings* state_devices, void*** states, int* state_count, void** parse, void** type,
               void** storage, void** shape, void** mutate) {
  static const char* devices[] = {"cpu"};
  static void* tokens[] = {(void*)FORWARD};
  ++registrations_read;
  *name = "plain_add";
  *is_subgraph_op = *backward_count = *state_count = 0;
  *forward_devices = devices;
  *forwards = tokens;
  *forward_count = 1;
  *parse = (void*)PARSE;
  *type = (void*)TYPE;
  *storage = NULL;
  *shape = (void*)SHAPE;
  *mutate = (void*)MUTATE;
}

// The second output is the accounts.
int _opCallParseAttrs(void* token, Strings keys, Strings values, int count, int* inputs, int* outputs) {
  *inputs = *outputs = 2;
  return token == (void*)PARSE;
}

int _opCallMutateInputs(void* token, Strings keys, Strings values, int count, int** indices, int* length) {
  *indices = allocate(0);
  *length = 0;
  return token == (void*)MUTATE;
}

int _opCallInferType(void* token, Strings keys, Strings values, int count, int* inputs, int input_count,
                     int* outputs) {
  inputs[0] = inputs[1] = outputs[0] = 0;
  outputs[1] = 4;
  return token == (void*)TYPE;
}

static void returnShapes(unsigned*** shapes, int** ranks, const unsigned* const dims[2], const int rank[2]) {
  *shapes = allocate(2 * sizeof(unsigned*));
  *ranks = allocate(2 * sizeof(int));
  for (int i = 0; i < 2; ++i) {
    (*ranks)[i] = rank[i];
    (*shapes)[i] = memcpy(allocate(rank[i] * sizeof(unsigned)), dims[i], rank[i] * sizeof(unsigned));
  }
}

int _opCallInferShape(void* token, Strings keys, Strings values, int count, unsigned** shapes, int* ranks,
                      int input_count, unsigned*** input_shapes, int** input_ranks, unsigned*** output_shapes,
                      int** output_ranks) {
  static const unsigned accounts[] = {5};
  const int known = ranks[0] > 0 ? 0 : 1;
  if (ranks[1 - known] < lowest_rank) lowest_rank = ranks[1 - known];
  if (token != (void*)SHAPE || ranks[known] < 0) return 0;
  returnShapes(input_shapes, input_ranks, (const unsigned*[]){shapes[known], shapes[known]},
               (int[]){ranks[known], ranks[known]});
  returnShapes(output_shapes, output_ranks, (const unsigned*[]){shapes[known], accounts},
               (int[]){ranks[known], 1});
  return 1;
}

// It fails, without a word, if it is given any attribute.
int _opCallFCompute(void* token, Strings keys, Strings values, int count, const int64_t** shapes, int* ranks,
                    float** inputs, int* dtypes, size_t* versions, Strings devices, int* device_indices,
                    int input_count, const int64_t** output_shapes, int* output_ranks, void** outputs) {
  int64_t size = 1;
  for (int axis = 0; axis < ranks[0]; ++axis) size *= shapes[0][axis];
  for (int64_t i = 0; i < size; ++i) ((float*)outputs[0])[i] = inputs[0][i] + inputs[1][i];
  const int32_t accounts[] = {host_version, blocks_held, registrations_read, messages_read, lowest_rank};
  memcpy(outputs[1], accounts, sizeof accounts);
  return token == (void*)FORWARD && count == 0;
}

// The rest must exist, and either count nothing or are never called.
#define UNUSED(name) \
  int name(void) { return 0; }
#ifndef OMIT_AN_ENTRY_POINT
UNUSED(_opCallInferSType)
#endif
UNUSED(_opCallCreateOpState)
UNUSED(_opCallDestroyOpState)
UNUSED(_opCallFStatefulCompute)
UNUSED(_partRegSize)
UNUSED(_partRegGetCount)
UNUSED(_partRegGet)
UNUSED(_partCallSupportedOps)
UNUSED(_partCallCreateSelector)
UNUSED(_partCallSelect)
UNUSED(_partCallSelectInput)
UNUSED(_partCallSelectOutput)
UNUSED(_partCallFilter)
UNUSED(_partCallReset)
UNUSED(_partCallReviewSubgraph)
UNUSED(_passRegSize)
UNUSED(_passRegGet)
UNUSED(_passCallGraphPass)
