// The CPython type behind NDArray.
#pragma once

#include "bindings.h"

namespace opsmith::python {

py::object create_array_type();

// Says which Python subclass the arrays of a storage type are created as.
void set_array_class(int stype, py::type type);

}  // namespace opsmith::python
