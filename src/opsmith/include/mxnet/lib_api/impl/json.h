// Making, comparing and writing JSON values.
#ifndef MXNET_LIB_API_IMPL_JSON_H_
#define MXNET_LIB_API_IMPL_JSON_H_

#include <stdio.h>

#include "../json.h"
#include "errors.h"

namespace opsmith {
namespace internal {

// UTF-8 is written as it is, because MXNet's reader does not know \u escapes.
OPSMITH_LOCAL std::string quoteJson(const std::string& text) {
  std::string quoted = "\"";
  for (const char character : text) {
    switch (character) {
      case '"':
        quoted += "\\\"";
        break;
      case '\\':
        quoted += "\\\\";
        break;
      case '\n':
        quoted += "\\n";
        break;
      case '\r':
        quoted += "\\r";
        break;
      case '\t':
        quoted += "\\t";
        break;
      default:
        if (static_cast<unsigned char>(character) < 0x20) {
          quoted += character < 0x10 ? "\\u000" : "\\u001";
          quoted += "0123456789abcdef"[character & 0xF];
        } else {
          quoted += character;
        }
    }
  }
  return quoted + '"';
}

OPSMITH_LOCAL void writeJson(const mxnet::ext::JsonVal& value, std::string* text) {
  const char* separator = "";
  switch (value.type) {
    case mxnet::ext::ERR:
      *text += value.str.empty() ? "null" : value.str;
      break;
    case mxnet::ext::STR:
      *text += quoteJson(value.str);
      break;
    case mxnet::ext::NUM:
      *text += value.str.empty() ? concat(value.num) : value.str;
      break;
    case mxnet::ext::LIST:
      *text += '[';
      for (const auto& item : value.list) {
        *text += separator;
        writeJson(item, text);
        separator = ",";
      }
      *text += ']';
      break;
    case mxnet::ext::MAP:
      *text += '{';
      for (const auto& member : value.map) {
        *text += separator;
        writeJson(member.first, text);
        *text += ':';
        writeJson(member.second, text);
        separator = ",";
      }
      *text += '}';
      break;
  }
}

// Sets a member. std::map's operator[] would bring in std::piecewise_construct, a GNU-unique symbol.
OPSMITH_LOCAL void setMember(mxnet::ext::JsonVal* object, std::string key, mxnet::ext::JsonVal value) {
  const auto slot = object->map.emplace(mxnet::ext::JsonVal(std::move(key)), mxnet::ext::JsonVal()).first;
  slot->second = std::move(value);
}

}  // namespace internal
}  // namespace opsmith

namespace mxnet {
namespace ext {
inline namespace opsmith_abi11 {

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
  std::string text;
  opsmith::internal::writeJson(*this, &text);
  return text;
}

OPSMITH_LOCAL std::string JsonVal::toString() const {
  static const char* const kinds[] = {"ERR", "STR", "NUM", "LIST", "MAP"};
  std::vector<std::string> parts;
  if (type != LIST && type != MAP) parts.push_back(dump());
  for (const auto& item : list) parts.push_back(item.toString());
  for (const auto& member : map) parts.push_back(member.first.toString() + ": " + member.second.toString());
  return kinds[type] + ("(" + opsmith::internal::commaList(parts) + ")");
}

OPSMITH_LOCAL bool JsonVal::operator<(const JsonVal& other) const {
  if (type != other.type) return type < other.type;
  if (type == NUM) return num < other.num;
  if (type == LIST || type == MAP) return dump() < other.dump();
  return str < other.str;
}

}  // namespace opsmith_abi11
}  // namespace ext
}  // namespace mxnet

#endif  // MXNET_LIB_API_IMPL_JSON_H_
