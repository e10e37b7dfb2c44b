// The operators of an MXNet extension library, behind our operator interface.
#pragma once

#include "extension/library.h"
#include "operator.h"

namespace opsmith::extension {

// The operator of the library's registration number `index`, with these attributes.
std::shared_ptr<Operator> configure(std::shared_ptr<const Library> library, size_t index,
                                    const Attributes& attributes);

}  // namespace opsmith::extension
