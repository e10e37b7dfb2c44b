// Reading JSON. The parser recurses only as deep as brackets nest, which is limited.
#pragma once

#include <limits.h>

#include "../common/attributes.h"
#include "json.h"

namespace opsmith {
namespace internal {

// Each public method reads one thing and throws if the text there is something else.
class PRIVATE_SYMBOL JsonParser {
 public:
  JsonParser(const std::string& text, size_t position) : text_(text), at_(position) {}

  size_t position() const { return at_; }

  JsonVal document() {
    JsonVal result = value();
    skipBlanks();
    if (at_ < text_.size()) fail("the end of the text");
    return result;
  }

  JsonVal value() {
    if (take("\"")) return restOfString();
    if (take("[")) return restOfList();
    if (take("{")) return restOfObject();
    for (const char* word : {"true", "false", "null"}) {
      if (take(word)) return JsonVal(mxnet::ext::ERR, -1, word);
    }
    return number();
  }

  JsonVal number() {
    const size_t end = text_.find_first_not_of("+-.0123456789Ee", at_);
    std::string digits = at_ < text_.size() ? text_.substr(at_, end - at_) : std::string();
    double real = 0;
    if (!common::parseValue(digits, &real)) fail("a value");
    at_ += digits.size();
    const int whole = real > INT_MAX ? INT_MAX : real < INT_MIN ? INT_MIN : static_cast<int>(real);
    return JsonVal(mxnet::ext::NUM, whole, std::move(digits));
  }

  JsonVal restOfString() {
    JsonVal result(mxnet::ext::STR);
    for (char character = next(); character != '"'; character = next()) {
      if (character == '\\') {
        appendEscaped(&result.str);
      } else {
        result.str += character;
      }
    }
    return result;
  }

  JsonVal restOfList() {
    JsonVal result(mxnet::ext::LIST);
    items("]", [&] {
      // Hosts write an unknown shape as [None], and libraries expect to read an empty list.
      if (!take("None")) result.list.push_back(value());
    });
    return result;
  }

  JsonVal restOfObject() {
    JsonVal result(mxnet::ext::MAP);
    items("}", [&] {
      if (!take("\"")) fail("a key in quotes");
      JsonVal key = restOfString();
      if (!take(":")) fail("':'");
      setMember(&result, std::move(key.str), value());
    });
    return result;
  }

 private:
  [[noreturn]] void fail(const char* expected) const {
    throw std::invalid_argument(concat("invalid JSON: expected ", expected, " at byte ", at_));
  }

  // Reads items with commas between them, and the closing bracket.
  template <typename ReadItem>
  void items(const char* closing, const ReadItem& read_item) {
    if (take(closing)) return;
    if (++depth_ > 200) fail("at most 200 levels of nesting");
    do read_item();
    while (take(","));
    if (!take(closing)) fail(concat("',' or '", closing, "'").c_str());
    --depth_;
  }

  void skipBlanks() {
    if (at_ < text_.size()) at_ += strspn(text_.c_str() + at_, " \t\r\n");
  }

  bool take(const char* token) {
    skipBlanks();
    const size_t length = strlen(token);
    if (at_ >= text_.size() || strncmp(text_.c_str() + at_, token, length) != 0) return false;
    at_ += length;
    return true;
  }

  char next() {
    if (at_ >= text_.size()) fail("a closing quote");
    return text_[at_++];
  }

  void appendEscaped(std::string* decoded) {
    const char letter = next();
    if (letter == 'u') return appendUtf8(codePoint(), decoded);
    const char* const letters = "\"\\/bfnrt";
    const char* const found = letter ? strchr(letters, letter) : nullptr;
    if (!found) fail("an escape such as \\n");
    *decoded += "\"\\/\b\f\n\r\t"[found - letters];
  }

  unsigned long fourHexDigits() {
    if (strspn(text_.c_str() + at_, "0123456789abcdefABCDEF") < 4) fail("four hexadecimal digits");
    at_ += 4;
    return strtoul(text_.substr(at_ - 4, 4).c_str(), nullptr, 16);
  }

  // A character beyond U+FFFF is written as two escapes, each with ten of its bits.
  unsigned long codePoint() {
    const unsigned long high = fourHexDigits();
    if (high < 0xD800 || high > 0xDFFF) return high;
    const bool is_followed = high < 0xDC00 && next() == '\\' && next() == 'u';
    const unsigned long low = is_followed ? fourHexDigits() : 0;
    if (low < 0xDC00 || low > 0xDFFF) fail("both halves of a surrogate pair");
    return 0x10000 + ((high - 0xD800) << 10) + (low - 0xDC00);
  }

  static void appendUtf8(unsigned long code, std::string* decoded) {
    static const unsigned int lead_bits[] = {0x00, 0xC0, 0xE0, 0xF0};
    int following = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    *decoded += static_cast<char>(lead_bits[following] | (code >> (6 * following)));
    while (following-- > 0) *decoded += static_cast<char>(0x80 | ((code >> (6 * following)) & 0x3F));
  }

  const std::string& text_;
  size_t at_;
  int depth_ = 0;
};

// JsonVal's own functions do not throw. After an error they skip to the end, so that a loop over them stops.
OPSMITH_LOCAL JsonVal parseOrReport(JsonVal (JsonParser::*read)(), const std::string& json,
                                    unsigned int* position) {
  try {
    JsonParser parser(json, *position);
    JsonVal result = (parser.*read)();
    *position = static_cast<unsigned int>(parser.position());
    return result;
  } catch (const std::invalid_argument& error) {
    MessageRing::get().add() << error.what();
    *position = static_cast<unsigned int>(json.size());
    return JsonVal();
  }
}

}  // namespace internal
}  // namespace opsmith

namespace mxnet {
namespace ext {

OPSMITH_LOCAL JsonVal JsonVal::parse(const std::string& json) {
  unsigned int position = 0;
  return opsmith::internal::parseOrReport(&opsmith::internal::JsonParser::document, json, &position);
}

OPSMITH_LOCAL JsonVal JsonVal::parse(const std::string& json, unsigned int* position) {
  return opsmith::internal::parseOrReport(&opsmith::internal::JsonParser::value, json, position);
}

OPSMITH_LOCAL JsonVal JsonVal::parse_num(const std::string& json, unsigned int* position) {
  return opsmith::internal::parseOrReport(&opsmith::internal::JsonParser::number, json, position);
}

OPSMITH_LOCAL JsonVal JsonVal::parse_string(const std::string& json, unsigned int* position) {
  return opsmith::internal::parseOrReport(&opsmith::internal::JsonParser::restOfString, json, position);
}

OPSMITH_LOCAL JsonVal JsonVal::parse_list(const std::string& json, unsigned int* position) {
  return opsmith::internal::parseOrReport(&opsmith::internal::JsonParser::restOfList, json, position);
}

OPSMITH_LOCAL JsonVal JsonVal::parse_map(const std::string& json, unsigned int* position) {
  return opsmith::internal::parseOrReport(&opsmith::internal::JsonParser::restOfObject, json, position);
}

}  // namespace ext
}  // namespace mxnet
