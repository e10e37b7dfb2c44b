#include "failure.h"

#include <string_view>

namespace opsmith {
namespace {

// The standard library's exceptions say little more than a function's name, such as "stoi".
constexpr const char* kNoNumber =
    "text that it read, probably an attribute's, is not a number, or is too large";
constexpr const char* kNoKey = "it looked up a missing key, probably an attribute that was not given";
constexpr const char* kNoElement = "it asked for an input, an output or an axis that does not exist";
constexpr const char* kNoMemory = "out of memory";

// How the message starts in libstdc++ and in libc++, and what it means.
constexpr std::pair<std::string_view, const char*> kMeanings[] = {
    {"stoi", kNoNumber},           {"stol", kNoNumber},   {"stoll", kNoNumber},
    {"stoul", kNoNumber},          {"stoull", kNoNumber}, {"stof", kNoNumber},
    {"stod", kNoNumber},           {"stold", kNoNumber},  {"_Map_base::at", kNoKey},
    {"unordered_map::at", kNoKey}, {"map::at", kNoKey},   {"vector::_M_range_check", kNoElement},
    {"std::bad_alloc", kNoMemory},
};

// The reason for a failure, followed by what it means if it ends in one of those messages.
std::string explained(std::string reason) {
  reason.erase(reason.find_last_not_of(" \n") + 1);
  // The exception's own text is the last line, without the words that the host may have put before it.
  constexpr std::string_view kPreamble = "threw an exception: ";
  std::string line = reason.substr(reason.rfind('\n') + 1);
  if (const size_t at = line.find(kPreamble); at != line.npos) line.erase(0, at + kPreamble.size());
  line.erase(0, line.find_first_not_of(' '));
  const std::string name = line.substr(0, line.find(": "));
  for (const auto& [known, meaning] : kMeanings) {
    if (name == known) return reason + " (" + meaning + ")";
  }
  return reason;
}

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
