// The definitions of everything that the headers one folder up declare. Nothing in this folder is public.
// The entry points are defined inside our namespace, which makes no difference to a function with C linkage.
#pragma once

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
