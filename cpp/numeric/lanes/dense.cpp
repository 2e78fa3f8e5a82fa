// The dense kernels, built once for each instruction set.
#include <cfloat>

#include "numeric/lanes/dense_squares.hpp"

namespace tmbpy::TMBPY_LANES {
namespace {

using namespace dense;

// Columns of a triangle that are taken at once.
constexpr Index tile = 4;

#ifdef __AVX512F__
// It takes what is too small for these registers, and the sums whose order depends on their width.
const Kernels& narrower = avx2::dense_kernels;
#endif

// Rows that do not fill a pack are covered by one that overlaps the pack before; this clears the overlap.
Mask without_first(Index count) {
  static constexpr double lane_numbers[] = {0, 1, 2, 3, 4, 5, 6, 7};
  return load(lane_numbers) >= static_cast<double>(count);
}

// Up to three packs of rows.
struct Strip {
  Index first, last;  // where the first and the last pack start
  Mask mask;          // of the last
};

// A tile of the product stays in registers through the whole depth.
template <bool scattered, int packs, int span>
TMBPY_INLINE void add_tile(const Product& product, const Strip& strip, Index column, Panel c,
                           const std::int32_t* places) {
  Index row[packs];
  Vector sum[span][packs] = {};
  UNROLLED for (int v = 0; v < packs; ++v) row[v] = v + 1 < packs ? strip.first + v * width : strip.last;
  const double *a = product.a.data, *b = product.b.data + column * product.b.column_step;
  for (Index k = product.depth; k > 0; --k, a += product.a.step, b += product.b.row_step) {
    Vector left[packs];
    UNROLLED for (int v = 0; v < packs; ++v) left[v] = load(a + row[v]);
    UNROLLED for (int j = 0; j < span; ++j) {
      const Vector right = all(b[j * product.b.column_step]);
      UNROLLED for (int v = 0; v < packs; ++v) sum[j][v] = multiply_add(left[v], right, sum[j][v]);
#if defined(__clang__) && defined(__AVX2__)
      // A tile needs all 16 registers. Unless told that the sums stay in theirs, clang spills one.
      UNROLLED for (int v = 0; v < packs; ++v) __asm__ volatile("" : "+x"(sum[j][v]));
#endif
    }
  }
  const Vector scale = all(product.scale);
  double* to[span];
  UNROLLED for (int j = 0; j < span; ++j) {
    to[j] = c.data + (scattered ? places[column + j] : column + j) * c.step;
    sum[j][packs - 1] = keep(strip.mask, sum[j][packs - 1]);
  }
  // All loads of a column come before its stores, since a load that overlaps a recent store stalls.
  const auto is_adjacent = [&](int v) { return places[row[v] + width - 1] - places[row[v]] == width - 1; };
  bool adjacent = true;
  if constexpr (scattered) {
    UNROLLED for (int v = 0; v < packs; ++v) adjacent &= is_adjacent(v);
  }
  if (adjacent) {
    UNROLLED for (int v = 0; v < packs; ++v) row[v] = scattered ? places[row[v]] : row[v];
    UNROLLED for (int j = 0; j < span; ++j) {
      UNROLLED for (int v = 0; v < packs; ++v) sum[j][v] =
          multiply_add(scale, sum[j][v], load(to[j] + row[v]));
      UNROLLED for (int v = packs - 1; v >= 0; --v) store(to[j] + row[v], sum[j][v]);
    }
  } else {
    UNROLLED for (int v = 0; v < packs; ++v) {
      const std::int32_t* place = places + row[v];
      if (is_adjacent(v)) {
        UNROLLED for (int j = 0; j < span; ++j)
            store(to[j] + *place, multiply_add(scale, sum[j][v], load(to[j] + *place)));
        continue;
      }
      UNROLLED for (int j = 0; j < span; ++j) {
        const Vector change = scale * sum[j][v];
        UNROLLED for (int i = 0; i < width; ++i) to[j][place[i]] += change[i];
      }
    }
  }
}

template <bool scattered, int packs>
void add_strip(const Product& product, const Strip& strip, Index columns, Panel c,
               const std::int32_t* places) {
  Index j = 0;
  for (; j + tile_width <= columns; j += tile_width)
    add_tile<scattered, packs, tile_width>(product, strip, j, c, places);
  if (tile_width > 4 && columns - j >= 4) add_tile<scattered, packs, 4>(product, strip, j, c, places), j += 4;
  if (columns - j == 3) add_tile<scattered, packs, 3>(product, strip, j, c, places);
  if (columns - j == 2) add_tile<scattered, packs, 2>(product, strip, j, c, places);
  if (columns - j == 1) add_tile<scattered, packs, 1>(product, strip, j, c, places);
}

template <bool scattered>
void add_strips(const Product& product, Panel c, const std::int32_t* places) {
  if (product.rows < width) {
#ifdef __AVX512F__
    return scattered ? narrower.scatter_product(product, c, places) : narrower.add_product(product, c);
#endif
    for (Index j = 0; j < product.columns; ++j) {
      for (Index i = scattered ? j : 0; i < product.rows; ++i) {
        double sum = 0;
        for (Index k = 0; k < product.depth; ++k) sum += product.a(i, k) * product.b(k, j);
        (scattered ? c(places[i], places[j]) : c(i, j)) += product.scale * sum;
      }
    }
    return;
  }
  for (Index first = 0; first < product.rows;) {
    // Two strips of two packs keep the processor busier than three and one.
    const Index left = (product.rows - first + width - 1) / width, packs = left == 4 ? 2 : smaller(left, 3);
    const Index end = smaller(first + packs * width, product.rows);
    const Strip strip{first, end - width, without_first(first + packs * width - end)};
    const Index columns = scattered ? smaller(end, product.columns) : product.columns;
    if (packs == 3) add_strip<scattered, 3>(product, strip, columns, c, places);
    if (packs == 2) add_strip<scattered, 2>(product, strip, columns, c, places);
    if (packs == 1) add_strip<scattered, 1>(product, strip, columns, c, places);
    first = end;
  }
}

void add_product(const Product& product, Panel c) { add_strips<false>(product, c, nullptr); }

template <int span>
void solve_narrow(Index rows, Panel x, View t) {
  if (rows < width) {
#ifdef __AVX512F__
    return narrower.solve_right(rows, span, x, t);
#endif
    for (int j = 0; j < span; ++j) {
      for (Index i = 0; i < rows; ++i) {
        for (int k = 0; k < j; ++k) x(i, j) -= x(i, k) * t(j, k);
        x(i, j) /= t(j, j);
      }
    }
    return;
  }
  Vector coefficient[span][span], last[span];
  UNROLLED for (int j = 0; j < span; ++j) {
    UNROLLED for (int k = 0; k < j; ++k) coefficient[j][k] = all(-t(j, k));
    coefficient[j][j] = all(1 / t(j, j));
  }
  const auto solve = [&](Index i, Vector* solved) __attribute__((always_inline)) {
    UNROLLED for (int j = 0; j < span; ++j) {
      Vector value = load(&x(i, j));
      UNROLLED for (int k = 0; k < j; ++k) value = multiply_add(solved[k], coefficient[j][k], value);
      solved[j] = value * coefficient[j][j];
    }
  };
  solve(rows - width, last);
  for (Index i = 0; i + width < rows; i += width) {
    Vector solved[span];
    solve(i, solved);
    UNROLLED for (int j = 0; j < span; ++j) store(&x(i, j), solved[j]);
  }
  UNROLLED for (int j = 0; j < span; ++j) store(&x(rows - width, j), last[j]);
}

constexpr void (*solve_by_width[])(Index, Panel, View) = {nullptr, solve_narrow<1>, solve_narrow<2>,
                                                          solve_narrow<3>, solve_narrow<4>};

void solve_right(Index rows, Index span, Panel x, View t) {
  for (Index j = 0; j < span; j += tile) {
    const Index count = smaller(span - j, tile);
    if (j > 0) add_product({rows, count, j, -1, x, t.from(j, 0).transposed()}, x.from(0, j));
    solve_by_width[count](rows, x.from(0, j), t.from(j, j));
  }
}

Index factor(Index rows, Index span, Panel a) {
  for (Index first = 0; first < span; first += tile) {
    const Index count = smaller(span - first, tile);
    const Panel left = a.from(first, 0), block = a.from(first, first);
    if (first > 0) add_product({rows - first, count, first, -1, left, view(left).transposed()}, block);
    for (Index j = 0; j < count; ++j) {
      const double pivot = block(j, j);
      if (!(pivot > 0 && pivot <= DBL_MAX)) return first + j;
      // The next pivot waits for the division alone, and not for the root.
      const double reciprocal = 1 / pivot, root = __builtin_sqrt(pivot);
      for (Index k = j + 1; k < count; ++k) {
        const double multiplier = block(k, j) * reciprocal;
        for (Index i = k; i < count; ++i) block(i, k) -= block(i, j) * multiplier;
        block(k, j) = multiplier * root;
      }
      block(j, j) = root;
    }
    solve_by_width[count](rows - first - count, block.from(count, 0), view(block));
  }
  return span;
}

#ifdef __AVX512F__
void solve_forward(Index rows, Index span, ConstPanel l, double* x) {
  narrower.solve_forward(rows, span, l, x);
}
void solve_backward(Index rows, Index span, ConstPanel l, double* x) {
  narrower.solve_backward(rows, span, l, x);
}
#else
// A few columns at a time share their passes over x. Packs are counted from the last row, so that a load
// finds just what an earlier group stored.
template <int span>
void forward_narrow(Index rows, ConstPanel l, double* x) {
  double solved[span];
  UNROLLED for (int j = 0; j < span; ++j) {
    double value = x[j];
    UNROLLED for (int k = 0; k < j; ++k) value -= l(j, k) * solved[k];
    x[j] = solved[j] = value * (1 / l(j, j));
  }
  Index i = span;
  for (; (rows - i) % width != 0; ++i) {
    double value = x[i];
    UNROLLED for (int j = 0; j < span; ++j) value -= l(i, j) * solved[j];
    x[i] = value;
  }
  for (; i < rows; i += width) {
    Vector value = load(x + i);
    UNROLLED for (int j = 0; j < span; ++j) value = multiply_add(load(&l(i, j)), all(-solved[j]), value);
    store(x + i, value);
  }
}

template <int span>
void backward_narrow(Index rows, ConstPanel l, double* x) {
  Vector sum[span] = {};
  Index i = rows;
  for (; i - width >= span; i -= width) {
    const Vector known = load(x + i - width);
    UNROLLED for (int j = 0; j < span; ++j) sum[j] = multiply_add(load(&l(i - width, j)), known, sum[j]);
  }
  double value[span];
  UNROLLED for (int j = 0; j < span; ++j) {
    value[j] = x[j];
    UNROLLED for (int lane = 0; lane < width; ++lane) value[j] -= sum[j][lane];
  }
  while (--i >= span) {
    UNROLLED for (int j = 0; j < span; ++j) value[j] -= l(i, j) * x[i];
  }
  UNROLLED for (int j = span - 1; j >= 0; --j) {
    x[j] = value[j] *= 1 / l(j, j);
    UNROLLED for (int k = 0; k < j; ++k) value[k] -= l(j, k) * value[j];
  }
}

using NarrowSolve = void (*)(Index, ConstPanel, double*);

void solve_forward(Index rows, Index span, ConstPanel l, double* x) {
  static constexpr NarrowSolve by_width[] = {nullptr, forward_narrow<1>, forward_narrow<2>, forward_narrow<3>,
                                             forward_narrow<4>};
  for (Index j = 0; j < span; j += tile) by_width[smaller(span - j, tile)](rows - j, l.from(j, j), x + j);
}

void solve_backward(Index rows, Index span, ConstPanel l, double* x) {
  static constexpr NarrowSolve by_width[] = {nullptr, backward_narrow<1>, backward_narrow<2>,
                                             backward_narrow<3>, backward_narrow<4>};
  for (Index j = (span - 1) / tile * tile; j >= 0; j -= tile)
    by_width[smaller(span - j, tile)](rows - j, l.from(j, j), x + j);
}
#endif

void transpose(Index rows, Index columns, ConstPanel from, Panel to) {
  if (rows < width || columns < width) {
#ifdef __AVX512F__
    return narrower.transpose(rows, columns, from, to);
#endif
    for (Index j = 0; j < columns; ++j)
      for (Index i = 0; i < rows; ++i) to(j, i) = from(i, j);
    return;
  }
  for (Index i = 0; i < rows; i += width) {
    for (Index j = 0; j < columns; j += width) {
      const Index row = smaller(i, rows - width), column = smaller(j, columns - width);
      transpose_square(&from(row, column), from.step, &to(column, row), to.step);
    }
  }
}

}  // namespace

const dense::Kernels dense_kernels{add_product, add_strips<true>, solve_right,
                                   factor,      solve_forward,    solve_backward,
                                   transpose,   extract_front,    invert_front};

}  // namespace tmbpy::TMBPY_LANES
