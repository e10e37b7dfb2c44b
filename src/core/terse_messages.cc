#include "terse_messages.h"

#include <string_view>

namespace opsmith {
namespace {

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

// The exception's own text: the last line, without the words that the host may have put before it.
std::string_view last_message(std::string_view reason) {
  constexpr std::string_view kPreamble = "threw an exception: ";
  reason.remove_prefix(reason.rfind('\n') + 1);
  if (const size_t at = reason.find(kPreamble); at != reason.npos) {
    reason.remove_prefix(at + kPreamble.size());
  }
  while (!reason.empty() && reason.front() == ' ') reason.remove_prefix(1);
  return reason;
}

}  // namespace

std::string explained(std::string reason) {
  reason.erase(reason.find_last_not_of(" \n") + 1);
  const std::string_view message = last_message(reason);
  const std::string_view name = message.substr(0, message.find(": "));
  for (const auto& [known, meaning] : kMeanings) {
    if (name == known) return reason + " (" + meaning + ")";
  }
  return reason;
}

}  // namespace opsmith
