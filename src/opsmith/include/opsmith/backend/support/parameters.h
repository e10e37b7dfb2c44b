// The bodies behind parameter.h: reading Python's spelling of values, and the errors for bad keywords.
#ifndef OPSMITH_BACKEND_SUPPORT_PARAMETERS_H_
#define OPSMITH_BACKEND_SUPPORT_PARAMETERS_H_

#include <algorithm>
#include <charconv>

#include "../parameter.h"

namespace dmlc::detail {

// All of the text must be the number. from_chars, unlike strtod, does not depend on the locale.
template <typename Number>
bool read_number(const std::string& text, Number* value) {
  const char* end = text.data() + text.size();
  const std::from_chars_result result = std::from_chars(text.data(), end, *value);
  return result.ec == std::errc() && result.ptr == end;
}

OPSMITH_SUPPORT bool from_text(const std::string& text, int64_t* value) { return read_number(text, value); }

OPSMITH_SUPPORT bool from_text(const std::string& text, double* value) { return read_number(text, value); }

OPSMITH_SUPPORT bool from_text(const std::string& text, bool* value) {
  *value = text == "True" || text == "true" || text == "1";
  return *value || text == "False" || text == "false" || text == "0";
}

OPSMITH_SUPPORT bool from_text(const std::string& text, std::string* value) {
  *value = text;
  return true;
}

OPSMITH_SUPPORT bool from_text(const std::string& text, mxnet::TShape* value) {
  *value = mxnet::TShape();
  if (text == "None") return true;
  const std::string ends = text.size() < 2 ? "" : std::string{text.front(), text.back()};
  std::istringstream items(ends == "()" || ends == "[]" ? text.substr(1, text.size() - 2) : text);
  std::vector<int64_t> dims;
  for (std::string item; std::getline(items >> std::ws, item, ',');) {
    item.erase(item.find_last_not_of(" L") + 1);  // Python 2 wrote an L after long integers
    if (!from_text(item, &dims.emplace_back())) return false;
  }
  if (text.empty() || dims.size() > OPSMITH_MAX_RANK) return false;
  *value = mxnet::TShape(dims.begin(), dims.end());
  return true;
}

// Keywords such as __lr_mult__ annotate a node, and are not meant for the operator.
OPSMITH_SUPPORT bool is_annotation(const std::string& key) {
  return key.size() > 4 && key.compare(0, 2, "__") == 0 && key.compare(key.size() - 2, 2, "__") == 0;
}

OPSMITH_SUPPORT AnyField& Fields::adopt(AnyField* field) { return *fields_.emplace_back(field); }

OPSMITH_SUPPORT std::vector<ParamFieldInfo> Fields::info() const {
  std::vector<ParamFieldInfo> all;
  for (const auto& field : fields_) all.push_back(field->info());
  return all;
}

OPSMITH_SUPPORT void Fields::assign(const Keywords& keywords) {
  const std::vector<ParamFieldInfo> all = info();
  const auto refuse = [&](const std::string& problem) {
    std::string valid;
    for (const ParamFieldInfo& field : all) {
      valid += (valid.empty() ? "" : ", ") + field.name + " (" + field.type +
               (field.default_value ? ", default " + *field.default_value : ", required") + ")";
    }
    throw Error(problem +
                (all.empty() ? "; the operator takes none" : "; the valid parameters are " + valid));
  };

  for (const auto& keyword : keywords) {
    const auto matches = [&](const ParamFieldInfo& field) { return field.name == keyword.first; };
    if (!is_annotation(keyword.first) && std::none_of(all.begin(), all.end(), matches)) {
      refuse("there is no parameter '" + keyword.first + "'");
    }
  }
  for (size_t i = 0; i < all.size(); ++i) {
    const auto given = keywords.find(all[i].name);
    if (given == keywords.end()) {
      if (!all[i].default_value) refuse("the parameter '" + all[i].name + "' is required");
    } else if (!fields_[i]->assign(given->second)) {
      refuse("'" + given->second + "' is not a valid value for '" + all[i].name + "'");
    }
  }
}

}  // namespace dmlc::detail

#endif  // OPSMITH_BACKEND_SUPPORT_PARAMETERS_H_
