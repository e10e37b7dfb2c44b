#include "failure.h"

#include "terse_messages.h"

namespace opsmith {
namespace {

// An attribute may hold a whole graph. The cut falls between two characters of UTF-8, never inside one.
std::string shortened(const std::string& value) {
  constexpr size_t kMostBytes = 200;
  if (value.size() <= kMostBytes) return value;
  const auto continues_a_character = [](char byte) { return (byte & 0xC0) == 0x80; };
  size_t end = kMostBytes;
  while (end > 0 && continues_a_character(value[end])) --end;
  return value.substr(0, end) + "...";
}

}  // namespace

std::string input_text(const Array& array) { return array ? spec_text(array.spec()) : "None"; }

std::string failure_text(const std::string& name, const std::string& step, const std::string& reason,
                         const std::vector<std::string>& inputs, const Attributes& attributes) {
  std::string text = "[" + name + "] " + step + " failed: " + explained(reason);
  for (size_t i = 0; i < inputs.size(); ++i) text += (i == 0 ? "\n  inputs: " : ", ") + inputs[i];

  const char* separator = "\n  attributes: ";
  for (const auto& [key, value] : attributes) {
    text += separator + key + "=" + shortened(value);
    separator = ", ";
  }
  return text;
}

}  // namespace opsmith
