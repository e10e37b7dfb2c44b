// The definitions of everything that the headers one folder up declare. Nothing in this folder is public.
#ifndef MXNET_LIB_API_IMPL_ALL_H_
#define MXNET_LIB_API_IMPL_ALL_H_

#include "attributes.h"
#include "declaration.h"
#include "entry_compute.h"
#include "entry_graphs.h"
#include "entry_inference.h"
#include "entry_library.h"
#include "entry_table.h"
#include "errors.h"
#include "graph.h"
#include "graph_json.h"
#include "json.h"
#include "json_parser.h"
#include "kernel.h"
#include "operator.h"
#include "partitioner.h"
#include "ready_made.h"
#include "resources.h"
#include "tensor.h"

#endif  // MXNET_LIB_API_IMPL_ALL_H_
