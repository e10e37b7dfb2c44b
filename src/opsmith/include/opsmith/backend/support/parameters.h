// The bodies behind parameter.h: filling the fields, and the errors for bad keywords.
#pragma once

#include <algorithm>

#include "../../../mxnet/lib_api/common/attributes.h"
#include "../parameter.h"

namespace dmlc::detail {

using opsmith::common::parseValue;

OPSMITH_SUPPORT bool from_text(const std::string& text, int64_t* value) { return parseValue(text, value); }
OPSMITH_SUPPORT bool from_text(const std::string& text, double* value) { return parseValue(text, value); }
OPSMITH_SUPPORT bool from_text(const std::string& text, bool* value) { return parseValue(text, value); }

OPSMITH_SUPPORT bool from_text(const std::string& text, std::string* value) {
  *value = text;
  return true;
}

OPSMITH_SUPPORT bool from_text(const std::string& text, mxnet::TShape* value) {
  *value = mxnet::TShape();
  if (text == "None") return true;
  std::vector<int64_t> dims;
  if (!parseValue(text, &dims) || dims.size() > OPSMITH_MAX_RANK) return false;
  *value = mxnet::TShape(dims.begin(), dims.end());
  return true;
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
    if (!opsmith::common::isAnnotation(keyword.first) && std::none_of(all.begin(), all.end(), matches)) {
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
