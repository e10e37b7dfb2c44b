// Shapes, which may be only partly known while a graph is being inferred.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <type_traits>
#include <vector>

#include "check.h"

namespace mshadow {
/// An index into an array.
using index_t = int64_t;
}  // namespace mshadow

namespace mxnet {

using mshadow::index_t;

/// The length of one axis.
using dim_t = int64_t;

/// A shape of up to 32 axes. A rank or a dimension of -1 is unknown; 0 is a real length.
class TShape {
 public:
  /// A shape of unknown rank.
  TShape() { shape_.rank = -1; }
  /// `ndim` axes, each of length `value`.
  OPSMITH_SUPPORT TShape(int ndim, dim_t value);
  /// The given lengths, as in `TShape({rows, columns})`.
  TShape(std::initializer_list<dim_t> dims) : TShape(dims.begin(), dims.end()) {}
  /// The lengths in a range.
  template <typename Iterator, typename = std::enable_if_t<!std::is_integral_v<Iterator>>>
  TShape(Iterator first, Iterator last) : TShape(static_cast<int>(std::distance(first, last)), 0) {
    for (dim_t& dim : *this) dim = *first++;
  }

  /// The number of axes, or -1.
  int ndim() const { return shape_.rank; }
  /// The number of elements; 0 while anything is unknown.
  size_t Size() const { return ndim() < 0 ? 0 : ProdShape(0, ndim()); }
  /// The product of the lengths of axes `first` to `last - 1`; 0 if one of them is unknown.
  OPSMITH_SUPPORT size_t ProdShape(int first, int last) const;

  /// The length of an axis. An axis that does not exist fails the call.
  dim_t& operator[](int axis) { return shape_.dims[checked(axis)]; }
  const dim_t& operator[](int axis) const { return shape_.dims[checked(axis)]; }

  /// The lengths as a range, which is empty while the rank is unknown.
  dim_t* begin() { return shape_.dims; }
  dim_t* end() { return begin() + (ndim() < 0 ? 0 : ndim()); }
  const dim_t* begin() const { return shape_.dims; }
  const dim_t* end() const { return begin() + (ndim() < 0 ? 0 : ndim()); }

  /// Compares the rank and every length. An unknown one equals only another that is unknown.
  OPSMITH_SUPPORT bool operator==(const TShape& other) const;
  bool operator!=(const TShape& other) const { return !(*this == other); }

 private:
  OPSMITH_SUPPORT int checked(int axis) const;

  OpsmithShape shape_;
};

/// The shapes of an operator's inputs, or of its outputs.
using ShapeVector = std::vector<TShape>;

/// Prints a shape as Python does, with `?` for what is unknown.
OPSMITH_SUPPORT std::ostream& operator<<(std::ostream& stream, const TShape& shape);

/// Whether the rank is known.
inline bool ndim_is_known(const TShape& shape) { return shape.ndim() >= 0; }
/// Whether the length of one axis is known.
inline bool dim_size_is_known(const TShape& shape, int axis) { return shape[axis] >= 0; }
/// Whether the rank and every length are known.
OPSMITH_SUPPORT bool shape_is_known(const TShape& shape);
/// Whether every one of the shapes is known.
OPSMITH_SUPPORT bool shape_is_known(const ShapeVector& shapes);

}  // namespace mxnet

namespace nnvm {
using mxnet::dim_t;
using mxnet::ShapeVector;
using mxnet::TShape;
}  // namespace nnvm
