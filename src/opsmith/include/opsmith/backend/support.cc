// Everything in <opsmith/backend.h> that need not be compiled again for each operator.
#include "support/entry_points.h"
#include "support/launch.h"
#include "support/parameters.h"
#include "support/registry.h"
#include "support/values.h"
