// The standard library's exceptions say little more than a function's name, such as "stoi".
#pragma once

#include <string>

namespace opsmith {

// The reason for a failure, followed by what it means if it ends in one of those messages.
std::string explained(std::string reason);

}  // namespace opsmith
