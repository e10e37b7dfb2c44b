// JSON values: the form in which graphs travel between the host and a library.
#pragma once

#include "config.h"

namespace mxnet {
namespace ext {
inline namespace opsmith_abi11 {

/// The kind of a `JsonVal`. `ERR` is no value: a failed parse, or one of `true`, `false` and `null`.
enum JsonType { ERR, STR, NUM, LIST, MAP };

/// One JSON value. `type` says which of the other fields holds it.
struct JsonVal {
  /// No value.
  JsonVal();
  /// An empty value of this kind.
  explicit JsonVal(JsonType kind);
  /// A string.
  explicit JsonVal(std::string text);
  /// A number.
  explicit JsonVal(int number);
  /// A value with each field given.
  JsonVal(JsonType kind, int number, std::string text);

  /// Parses a document. If it is malformed, or nested more than 200 deep, this queues an error message
  /// and returns a value of type `ERR`.
  static JsonVal parse(const std::string& json);
  /// Parses the value at `*position`, and moves `*position` past it.
  static JsonVal parse(const std::string& json, unsigned int* position);
  /// Parses the number at `*position`.
  static JsonVal parse_num(const std::string& json, unsigned int* position);
  /// Parses the rest of a string, list or object; `*position` is just past its opening character.
  static JsonVal parse_string(const std::string& json, unsigned int* position);
  static JsonVal parse_list(const std::string& json, unsigned int* position);
  static JsonVal parse_map(const std::string& json, unsigned int* position);

  /// The value as JSON text.
  std::string dump() const;
  /// The value with the kind of each part spelled out, for debugging.
  std::string toString() const;
  /// Orders values by kind and then by content, so that they can be keys of `map`.
  bool operator<(const JsonVal& other) const;

  /// The kind of value.
  JsonType type;
  /// A number, cut off to fit an `int`.
  int num;
  /// A string with its escapes decoded, or a number exactly as it was written.
  std::string str;
  /// The items of a list.
  std::vector<JsonVal> list;
  /// The members of an object: `value.map[JsonVal("name")]`.
  std::map<JsonVal, JsonVal> map;
};

}  // namespace opsmith_abi11
}  // namespace ext
}  // namespace mxnet
