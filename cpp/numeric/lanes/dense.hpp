// Dense kernels for blocks that fit in cache, where a call to BLAS would spend its time on packing.
#pragma once

#include <cstdint>

#include "numeric/lanes/lanes.hpp"

namespace tmbpy::dense {

// Part of a column-major matrix.
template <class T>
struct Columns {
  T* data;
  Index step;  // from one column to the next

  TMBPY_INLINE T& operator()(Index i, Index j) const { return data[i + j * step]; }
  TMBPY_INLINE Columns from(Index i, Index j) const { return {&(*this)(i, j), step}; }
  TMBPY_INLINE operator Columns<const T>() const { return {data, step}; }
};
using Panel = Columns<double>;
using ConstPanel = Columns<const double>;

// A matrix with any strides, so also a transposed or reversed one.
struct View {
  const double* data;
  Index row_step, column_step;

  TMBPY_INLINE double operator()(Index i, Index j) const { return data[i * row_step + j * column_step]; }
  View from(Index i, Index j) const { return {data + i * row_step + j * column_step, row_step, column_step}; }
  View transposed() const { return {data, column_step, row_step}; }
};
TMBPY_INLINE View view(ConstPanel panel) { return {panel.data, 1, panel.step}; }

// scale a b, where a has `depth` columns.
struct Product {
  Index rows, columns, depth;
  double scale;
  ConstPanel a;
  View b;
};

// A front is a whole symmetric matrix with margins. Before its first row and column, they fill up a panel's
// width to whole blocks. After the last they fill up the rest likewise, with one more column.
inline constexpr Index front_block = 8, most_front_rows = 400;

struct Kernels {
  // c += product.
  void (*add_product)(const Product& product, Panel c);
  // The same into c(places[i], places[j]), for the lower part. The places ascend.
  void (*scatter_product)(const Product& product, Panel c, const std::int32_t* places);
  // x ← x t⁻ᵀ, for a lower triangular t.
  void (*solve_right)(Index rows, Index width, Panel x, View t);
  // The first `width` columns of a Cholesky factor, in place. Returns how many had a valid pivot.
  Index (*factor)(Index rows, Index width, Panel a);
  // Those columns' steps of x ← L⁻¹ x and of x ← L⁻ᵀ x.
  void (*solve_forward)(Index rows, Index width, ConstPanel l, double* x);
  void (*solve_backward)(Index rows, Index width, ConstPanel l, double* x);
  // to ← fromᵀ, where `from` has the given shape.
  void (*transpose)(Index rows, Index columns, ConstPanel from, Panel to);
  // to(i, j) = from(places[i], places[j]), where `to` is the rest of a front beyond its panel.
  void (*extract_front)(Index count, const std::int32_t* places, ConstPanel from, Panel to);
  // invert_columns() for a front.
  void (*invert_front)(Index rows, Index width, ConstPanel factor, Panel front);
};

// The build for this processor.
TMBPY_INLINE const Kernels& kernels() { return lanes().dense; }

}  // namespace tmbpy::dense
