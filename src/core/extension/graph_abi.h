// The C entry points of an extension library that concern partitioners and graph passes. Graphs cross as
// JSON, and a node's ID is its position in that.
#pragma once

#include "extension/abi.h"

namespace opsmith::extension::abi {

using CountStrategies = int(int partitioner, const char** name);
using GetStrategy = void(int partitioner, int index, const char** name, Token* supported_ops,
                         Token* create_selector, Token* review, const char** subgraph_op);
using GetPass = void(int index, Token* body, const char** name);

using SupportedOps = int(Token, const char* json, int node_count, int* groups, Strings keys, Strings values,
                         int count);
using CreateSelector = int(Token, const char* json, void** selector, Strings keys, Strings values, int count);
using Select = void(void* selector, int node, int* selected);
using SelectNeighbour = void(void* selector, int node, int neighbour, int* selected);
using Filter = void(void* selector, int* candidates, int count, int** kept, int* kept_count);
using Reset = void(void* selector);

// names, count, data, shapes, ranks, dtypes, versions, device names, device indices
#define OPSMITH_PARAMETERS                                                                           \
  Strings, int, void* const*, const int64_t* const*, const int*, const int*, const size_t*, Strings, \
      const int*

using Review = int(Token, const char* json, int index, int* accept, Strings keys, Strings values, int count,
                   char*** node_keys, char*** node_values, int* node_count, OPSMITH_PARAMETERS /*arguments*/,
                   OPSMITH_PARAMETERS /*auxiliary states*/);

using AllocateParameter = void(const void* context, const int64_t* dims, int rank, const char* device,
                               int device_index, int dtype, const char* name, int is_argument, void** data);
using RunPass = int(Token, const char* json, char** result, Strings keys, Strings values, int count,
                    const char* name, OPSMITH_PARAMETERS /*arguments*/,
                    OPSMITH_PARAMETERS /*auxiliary states*/, AllocateParameter*, const void* context);

#undef OPSMITH_PARAMETERS

}  // namespace opsmith::extension::abi
