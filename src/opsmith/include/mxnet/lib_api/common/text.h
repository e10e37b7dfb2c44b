// Composing messages.
//
// This folder holds what the extension header, the backend header and the runtime's core share. It lies here
// because mxnet/ is copied into projects on its own, and so it is C++11. Nothing in it is public.
#pragma once

#include <exception>
#include <sstream>
#include <string>
#include <vector>

#pragma GCC visibility push(hidden)
namespace opsmith {
namespace common {

// Joins anything printable. It stands in for std::to_string too, whose table of digits is a GNU-unique
// symbol: one that all libraries in the process would share, and that stops a library from being unloaded.
template <typename... Parts>
std::string concat(const Parts&... parts) {
  std::ostringstream text;
  text.imbue(std::locale::classic());
  const bool written[] = {(text << parts, true)...};  // C++11 has no fold expressions.
  static_cast<void>(written);
  return text.str();
}

// "a, b, c"
inline std::string join(const std::vector<std::string>& items, const char* separator = ", ") {
  std::string text;
  for (size_t i = 0; i < items.size(); ++i) text.append(i > 0 ? separator : "").append(items[i]);
  return text;
}

// What the exception that is being handled has to say.
inline std::string thrownText(const char* thrower) {
  try {
    throw;
  } catch (const std::exception& error) {
    return error.what();
  } catch (const std::string& text) {
    return text;
  } catch (const char* text) {
    return concat(text);
  } catch (...) {
    return concat(thrower, " threw something that is not a std::exception");
  }
}

}  // namespace common
}  // namespace opsmith
#pragma GCC visibility pop
