// Parameters: a struct whose fields are filled, and checked, from the keywords of a call.
#pragma once

#include <cmath>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <unordered_map>
#include <utility>
#include <vector>

#include "shape.h"

namespace dmlc {

/// One field, as the Python signature and docstring show it.
struct ParamFieldInfo {
  std::string name;
  std::string type;
  std::string description;
  std::optional<std::string> default_value;
};

namespace detail {

using Keywords = std::unordered_map<std::string, std::string>;

// Each returns whether the whole text was understood.
OPSMITH_SUPPORT bool from_text(const std::string& text, bool* value);
OPSMITH_SUPPORT bool from_text(const std::string& text, int64_t* value);
OPSMITH_SUPPORT bool from_text(const std::string& text, double* value);
OPSMITH_SUPPORT bool from_text(const std::string& text, std::string* value);
OPSMITH_SUPPORT bool from_text(const std::string& text, mxnet::TShape* value);

template <typename Number>
bool from_text(const std::string& text, Number* value) {
  static_assert(std::is_arithmetic_v<Number>, "a field is a number, a bool, a std::string or a TShape");
  std::conditional_t<std::is_integral_v<Number>, int64_t, double> wide;
  if (!from_text(text, &wide)) return false;
  *value = static_cast<Number>(wide);
  if constexpr (std::is_integral_v<Number>) {
    return static_cast<int64_t>(*value) == wide && (std::is_signed_v<Number> || wide >= 0);
  } else {
    return std::isinf(*value) == std::isinf(wide);
  }
}

template <typename T>
std::string to_text(const T& value) {
  if constexpr (std::is_same_v<T, bool>) return value ? "True" : "False";
  if constexpr (std::is_same_v<T, mxnet::TShape>) {
    if (value.ndim() < 0) return "None";
  }
  std::ostringstream text;
  if constexpr (std::is_arithmetic_v<T>) {
    text.precision(std::numeric_limits<T>::digits10);
    text << +value;  // the plus keeps an int8_t from printing as a character
  } else {
    text << value;
  }
  return text.str();
}

struct AnyField {
  virtual ~AnyField() = default;
  virtual ParamFieldInfo info() const = 0;
  virtual bool assign(const std::string& text) = 0;
};

}  // namespace detail

/// What `DMLC_DECLARE_FIELD` returns. Each method returns the field again, so that calls can be chained.
template <typename T>
class FieldEntry final : public detail::AnyField {
 public:
  FieldEntry(const char* name, T* value) : name_(name), value_(value) {}

  /// Makes the field optional. Without a default, a caller must give it.
  FieldEntry& set_default(const T& value) {
    *value_ = value;
    default_ = value;
    return *this;
  }

  /// The field's entry in the docstring.
  FieldEntry& describe(const std::string& description) {
    description_ = description;
    return *this;
  }

  /// Refuses values below `lowest`.
  FieldEntry& set_lower_bound(T lowest) {
    static_assert(std::is_arithmetic_v<T>, "only numbers have bounds");
    lowest_ = lowest;
    return *this;
  }

  /// Refuses values outside `lowest` to `highest`. Both ends are allowed.
  FieldEntry& set_range(T lowest, T highest) {
    highest_ = highest;
    return set_lower_bound(lowest);
  }

  /// Lets Python pass `name` for `value`. A field with such names accepts nothing else.
  FieldEntry& add_enum(const std::string& name, T value) {
    static_assert(std::is_integral_v<T>, "an enum field is an int");
    choices_.emplace_back(name, value);
    return *this;
  }

 private:
  ParamFieldInfo info() const override {
    ParamFieldInfo info{name_, type_name(), description_, std::nullopt};
    if (default_) info.default_value = detail::to_text(*default_);
    for (const auto& [name, value] : choices_) {
      if (default_ == value) info.default_value = name;
    }
    return info;
  }

  std::string type_name() const {
    std::string names;
    for (const auto& choice : choices_) names += (names.empty() ? "'" : ", '") + choice.first + "'";
    if (!names.empty()) return "{" + names + "}";
    if constexpr (std::is_same_v<T, bool>) return "bool";
    if constexpr (std::is_same_v<T, std::string>) return "str";
    if constexpr (std::is_same_v<T, mxnet::TShape>) return "shape";
    const std::string number = std::is_integral_v<T> ? "int" : "float";
    if (highest_) return number + " from " + detail::to_text(*lowest_) + " to " + detail::to_text(*highest_);
    return lowest_ ? number + " of at least " + detail::to_text(*lowest_) : number;
  }

  bool assign(const std::string& text) override {
    for (const auto& [name, value] : choices_) {
      if (name != text) continue;
      *value_ = value;
      return true;
    }
    if (!choices_.empty() || !detail::from_text(text, value_)) return false;
    if constexpr (std::is_arithmetic_v<T>) {
      return (!lowest_ || *value_ >= *lowest_) && (!highest_ || *value_ <= *highest_);
    }
    return true;
  }

  std::string name_, description_;
  T* value_;
  std::optional<T> default_, lowest_, highest_;
  std::vector<std::pair<std::string, T>> choices_;
};

namespace detail {

// The fields of one parameter object.
class Fields {
 public:
  template <typename T>
  FieldEntry<T>& add(const char* name, T* value) {
    return static_cast<FieldEntry<T>&>(adopt(new FieldEntry<T>(name, value)));
  }
  OPSMITH_SUPPORT void assign(const Keywords& keywords);
  OPSMITH_SUPPORT std::vector<ParamFieldInfo> info() const;

 private:
  OPSMITH_SUPPORT AnyField& adopt(AnyField* field);

  std::vector<std::unique_ptr<AnyField>> fields_;
};

}  // namespace detail

/// The base of a parameter struct: `struct MyParam : dmlc::Parameter<MyParam>`.
template <typename Param>
struct Parameter {
  /// Sets every field from the keywords. A name that is unknown or missing, or a value that the field
  /// does not accept, fails the call with a list of the valid parameters.
  void Init(const detail::Keywords& keywords) {
    detail::Fields fields;
    static_cast<Param*>(this)->declare_fields(fields);
    fields.assign(keywords);
  }

  /// The fields, for `add_arguments`.
  static std::vector<ParamFieldInfo> __FIELDS__() {
    Param param{};
    detail::Fields fields;
    param.declare_fields(fields);
    return fields.info();
  }
};

}  // namespace dmlc

/// Opens the block, inside a parameter struct, that declares its fields.
#define DMLC_DECLARE_PARAMETER(Param) \
  void declare_fields([[maybe_unused]] ::dmlc::detail::Fields& opsmith_fields)

/// Exposes a member as a keyword of the same name, and gives its `FieldEntry`. The member is a number, a
/// `bool`, a `std::string` or a `TShape`. A number that its type cannot hold is refused.
#define DMLC_DECLARE_FIELD(member) opsmith_fields.add(#member, &this->member)

/// MXNet needs this once for each parameter struct. Here it only checks the struct's base class.
#define DMLC_REGISTER_PARAMETER(Param)                              \
  static_assert(std::is_base_of_v<::dmlc::Parameter<Param>, Param>, \
                #Param " must derive from dmlc::Parameter<" #Param ">")
