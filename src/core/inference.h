// Inference for one operator. Whatever the operator says is checked against what was already known.
#pragma once

#include "operator.h"

namespace opsmith {

// For providers: all that is known of shapes that have to be equal. Throws a conflict if they cannot be.
Shape merged_shape(const std::vector<Shape>& shapes);
// For providers: sets the shape rule which says that all inputs and outputs have one shape.
void declare_one_shape(Operator& op);

// For graphs: returns the inputs and the outputs, with as much filled in as the operator can tell.
template <typename T>
using BothSides = std::pair<std::vector<T>, std::vector<T>>;
BothSides<Shape> refine_shapes(Operator& op, std::vector<Shape> inputs, std::vector<Shape> outputs);
BothSides<int> refine_dtypes(Operator& op, std::vector<int> inputs, std::vector<int> outputs);

// For calls: the inputs are fully known, and every output must become so.
std::shared_ptr<const Plan> make_plan(Operator& op, std::vector<Spec> inputs);
// The same, remembered for the specs that the operator met last.
std::shared_ptr<const Plan> plan_for(Operator& op, const std::vector<Array>& inputs);

// Asks for storage types, and checks that the answer is complete. Returns those of the outputs.
std::vector<int> infer_storage_types(Operator& op, std::vector<int>& inputs, size_t output_count,
                                     bool backward);

}  // namespace opsmith
