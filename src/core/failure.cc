#include "failure.h"

#include "terse_messages.h"

namespace opsmith {

std::string input_text(const Array& array) { return array ? spec_text(array.spec()) : "None"; }

std::string failure_text(const std::string& name, const std::string& step, const std::string& reason,
                         const std::vector<std::string>& inputs, const Attributes& attributes) {
  std::string text = "[" + name + "] " + step + " failed: " + explained(reason);
  for (size_t i = 0; i < inputs.size(); ++i) text += (i == 0 ? "\n  inputs: " : ", ") + inputs[i];

  constexpr size_t kLongestValue = 200;  // an attribute may hold a whole graph
  const char* separator = "\n  attributes: ";
  for (const auto& [key, value] : attributes) {
    text +=
        separator + key + "=" + value.substr(0, kLongestValue) + (value.size() > kLongestValue ? "..." : "");
    separator = ", ";
  }
  return text;
}

}  // namespace opsmith
