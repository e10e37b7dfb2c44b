// Making, comparing and writing JSON values.
#pragma once

#include <stdio.h>

#include "../json.h"
#include "errors.h"

namespace opsmith {
namespace internal {

using mxnet::ext::JsonVal;

// UTF-8 is written as it is, because MXNet's reader does not know \u escapes.
OPSMITH_LOCAL std::string quoteJson(const std::string& text) {
  const char* const escaped = "\"\\\n\r\t";
  const char* const letters = "\"\\nrt";
  std::string quoted = "\"";
  for (const char character : text) {
    if (const char* found = character ? strchr(escaped, character) : nullptr) {
      quoted += {'\\', letters[found - escaped]};
    } else if (static_cast<unsigned char>(character) < 0x20) {
      quoted += character < 0x10 ? "\\u000" : "\\u001";
      quoted += "0123456789abcdef"[character & 0xF];
    } else {
      quoted += character;
    }
  }
  return quoted + '"';
}

// Sets a member. std::map's operator[] would bring in std::piecewise_construct, a GNU-unique symbol.
OPSMITH_LOCAL void setMember(JsonVal* object, std::string key, JsonVal value) {
  const auto slot = object->map.emplace(JsonVal(std::move(key)), JsonVal()).first;
  slot->second = std::move(value);
}

}  // namespace internal
}  // namespace opsmith

namespace mxnet {
namespace ext {

OPSMITH_LOCAL JsonVal::JsonVal() : JsonVal(ERR) {}
OPSMITH_LOCAL JsonVal::JsonVal(JsonType kind) : type(kind), num(-1) {}
OPSMITH_LOCAL JsonVal::JsonVal(std::string text) : JsonVal(STR, -1, std::move(text)) {}

OPSMITH_LOCAL JsonVal::JsonVal(int number) : type(NUM), num(number) {
  char digits[16];
  snprintf(digits, sizeof(digits), "%d", number);
  str = digits;
}

OPSMITH_LOCAL JsonVal::JsonVal(JsonType kind, int number, std::string text)
    : type(kind), num(number), str(std::move(text)) {}

OPSMITH_LOCAL std::string JsonVal::dump() const {
  if (type == ERR) return str.empty() ? "null" : str;
  if (type == STR) return opsmith::internal::quoteJson(str);
  if (type == NUM) return str.empty() ? JsonVal(num).str : str;
  std::vector<std::string> parts;
  if (type == LIST) {
    for (const auto& item : list) parts.push_back(item.dump());
    return '[' + opsmith::internal::join(parts, ",") + ']';
  }
  for (const auto& member : map) parts.push_back(member.first.dump() + ':' + member.second.dump());
  return '{' + opsmith::internal::join(parts, ",") + '}';
}

OPSMITH_LOCAL std::string JsonVal::toString() const {
  static const char* const kinds[] = {"ERR", "STR", "NUM", "LIST", "MAP"};
  std::vector<std::string> parts;
  if (type != LIST && type != MAP) parts.push_back(dump());
  for (const auto& item : list) parts.push_back(item.toString());
  for (const auto& member : map) parts.push_back(member.first.toString() + ": " + member.second.toString());
  return kinds[type] + ("(" + opsmith::internal::join(parts) + ")");
}

OPSMITH_LOCAL bool JsonVal::operator<(const JsonVal& other) const {
  if (type != other.type) return type < other.type;
  if (type == NUM) return num < other.num;
  if (type == LIST || type == MAP) return dump() < other.dump();
  return str < other.str;
}

}  // namespace ext
}  // namespace mxnet
