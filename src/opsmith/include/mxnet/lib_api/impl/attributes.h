// Typed attribute values, to and from the text that Python's str() makes of them.
#ifndef MXNET_LIB_API_IMPL_ATTRIBUTES_H_
#define MXNET_LIB_API_IMPL_ATTRIBUTES_H_

#include <errno.h>
#include <locale.h>

#include <cmath>

#include "../ready_made.h"
#include "errors.h"

namespace opsmith {
namespace internal {

enum class AttrType { kFloat, kInt, kBool, kString, kShape };

OPSMITH_LOCAL const char* typeName(AttrType type) {
  static const char* const names[] = {"float", "int", "bool", "str", "shape"};
  return names[static_cast<int>(type)];
}

// The attribute's type decides which field is set, besides `text`.
struct PRIVATE_SYMBOL AttrValue {
  std::string text;
  double real = 0;
  int64_t integer = 0;  // Also a bool.
  std::vector<int64_t> shape;
};

OPSMITH_LOCAL const char* skipSpaces(const char* at) { return at + strspn(at, " \t\r\n"); }

// Whatever the process's locale is, the decimal mark is a point.
OPSMITH_LOCAL bool parseFloat(const char* text, double* value) {
  static const locale_t plain = newlocale(LC_ALL_MASK, "C", nullptr);
  char* end = nullptr;
  errno = 0;
  *value = strtod_l(text, &end, plain);
  const bool overflowed = errno == ERANGE && std::isinf(*value);
  return end != text && !*skipSpaces(end) && !overflowed;
}

// Reads a whole number at `*at`, and moves past it and any spaces.
OPSMITH_LOCAL bool takeInt(const char** at, int64_t* value) {
  char* end = nullptr;
  errno = 0;
  *value = strtoll(*at, &end, 10);
  if (end == *at || errno == ERANGE) return false;
  *at = skipSpaces(end);
  return true;
}

OPSMITH_LOCAL bool parseInt(const char* text, int64_t* value) { return takeInt(&text, value) && !*text; }

OPSMITH_LOCAL bool parseBool(const std::string& text, int64_t* value) {
  *value = text == "True" || text == "true" || text == "1";
  return *value || text == "False" || text == "false" || text == "0";
}

// NumPy 2 prints its integers as np.int64(3) when they stand in a tuple.
OPSMITH_LOCAL bool takeDim(const char** at, int64_t* dim) {
  if (strncmp(*at, "np.int", 6) != 0 && strncmp(*at, "np.uint", 7) != 0) return takeInt(at, dim);
  const char* inside = strchr(*at, '(');
  if (!inside) return false;
  ++inside;
  if (!takeInt(&inside, dim) || *inside != ')') return false;
  *at = skipSpaces(inside + 1);
  return true;
}

OPSMITH_LOCAL bool parseShape(const char* text, std::vector<int64_t>* shape) {
  const char* at = skipSpaces(text);
  if (*at != '(' && *at != '[') {
    shape->push_back(0);
    return parseInt(at, &shape->back());
  }
  const char closing = *at == '(' ? ')' : ']';
  at = skipSpaces(at + 1);
  while (*at != closing) {
    shape->push_back(0);
    if (!takeDim(&at, &shape->back()) || (*at != ',' && *at != closing)) return false;
    if (*at == ',') at = skipSpaces(at + 1);
  }
  return !*skipSpaces(at + 1);
}

OPSMITH_LOCAL AttrValue parseAttr(const std::string& name, AttrType type, const std::string& text) {
  AttrValue value;
  value.text = text;
  const char* expected = nullptr;
  if (type == AttrType::kFloat && !parseFloat(text.c_str(), &value.real)) expected = "a float";
  if (type == AttrType::kInt && !parseInt(text.c_str(), &value.integer)) expected = "an int";
  if (type == AttrType::kBool && !parseBool(text, &value.integer)) expected = "a bool (True or False)";
  if (type == AttrType::kShape && !parseShape(text.c_str(), &value.shape)) {
    expected = "a shape such as (2, 3)";
  }
  if (expected) {
    throw std::invalid_argument(concat("attribute '", name, "' must be ", expected, ", got '", text, "'"));
  }
  return value;
}

OPSMITH_LOCAL AttrValue readAttr(const Attrs& attrs, const std::string& name, AttrType type) {
  const auto found = attrs.find(name);
  if (found == attrs.end()) {
    throw std::invalid_argument(concat("attribute '", name, "' (", typeName(type), ") is required"));
  }
  return parseAttr(name, type, found->second);
}

OPSMITH_LOCAL std::string formatFloat(double value, std::ios::fmtflags notation, int decimals) {
  std::ostringstream text;
  text.imbue(std::locale::classic());
  text.setf(notation, std::ios::floatfield);
  text.precision(decimals);
  text << value;
  return text.str();
}

// As Python prints a float: the fewest digits that read back the same, with an exponent only when the
// number is below 1e-4 or at least 1e16.
OPSMITH_LOCAL std::string floatText(double value) {
  if (std::isnan(value)) return "nan";
  if (std::isinf(value)) return value < 0 ? "-inf" : "inf";
  int decimals = -1;
  std::string scientific;
  double read_back = 0;
  do {
    scientific = formatFloat(value, std::ios::scientific, ++decimals);
    parseFloat(scientific.c_str(), &read_back);
  } while (read_back != value && decimals < 16);
  const int exponent = atoi(scientific.c_str() + scientific.find('e') + 1);
  if (exponent < -4 || exponent >= 16) return scientific;
  return formatFloat(value, std::ios::fixed, decimals > exponent ? decimals - exponent : 1);
}

// If a key is repeated, the last value counts.
OPSMITH_LOCAL Attrs toAttrs(const char* const* keys, const char* const* values, int count) {
  Attrs attrs;
  for (int i = count - 1; i >= 0; --i) attrs.emplace(std::string(keys[i]), std::string(values[i]));
  return attrs;
}

}  // namespace internal
}  // namespace opsmith

#endif  // MXNET_LIB_API_IMPL_ATTRIBUTES_H_
