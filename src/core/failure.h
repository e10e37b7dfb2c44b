// The wording of an operator's errors: who failed, at which step, why, and what it was given.
#pragma once

#include "operator.h"

namespace opsmith {

std::string failure_text(const std::string& name, const std::string& step, const std::string& reason,
                         const std::vector<std::string>& inputs, const Attributes& attributes);

inline std::string input_text(const Array& array) { return array ? spec_text(array.spec()) : "None"; }
inline std::string input_text(const Spec& spec) { return spec_text(spec); }
inline std::string input_text(const Shape& shape) { return shape_text(shape); }
inline std::string input_text(int dtype) { return dtype_name(dtype); }

// Runs one step of an operator, and rewords its failure. Nothing is formatted unless it fails.
template <typename Input, typename Body>
void run_step(const Operator& op, const char* step, const std::vector<Input>& inputs, Body body) {
  try {
    body();
  } catch (const Error& error) {
    std::vector<std::string> texts;
    for (size_t i = 0; i < inputs.size(); ++i) {
      const bool named = op.input_names.size() == inputs.size();
      texts.push_back((named ? op.input_names[i] + ": " : "") + input_text(inputs[i]));
    }
    Error reworded(error.kind, failure_text(op.name, step, error.what(), texts, op.attributes));
    reworded.cause = error.cause;
    throw reworded;
  }
}

}  // namespace opsmith
