// Takahashi's recursion within a front. Its margins take what whole packs write beyond their rows, and no
// such number reaches a row that counts.
#include "numeric/lanes/dense_squares.hpp"

namespace tmbpy::TMBPY_LANES {
namespace {

using namespace dense;

// Some packs of rows of c = a b.
template <int packs, int span, int first = 0>
TMBPY_INLINE void multiply(Index depth, ConstPanel a, ConstPanel b, Panel c) {
  constexpr int count = span - first < tile_width ? span - first : tile_width;
  Vector sum[count][packs] = {};
  for (Index k = 0; k < depth; ++k) {
    Vector left[packs];
    UNROLLED for (int v = 0; v < packs; ++v) left[v] = load(&a(v * width, k));
    UNROLLED for (int j = 0; j < count; ++j) {
      const Vector right = all(b(k, first + j));
      UNROLLED for (int v = 0; v < packs; ++v) sum[j][v] = multiply_add(left[v], right, sum[j][v]);
    }
  }
  UNROLLED for (int j = 0; j < count; ++j) {
    UNROLLED for (int v = 0; v < packs; ++v) store(&c(v * width, first + j), sum[j][v]);
  }
  if constexpr (first + count < span) multiply<packs, span, first + count>(depth, a, b, c);
}

template <int span>
void multiply(Index rows, Index depth, ConstPanel a, ConstPanel b, Panel c) {
  for (Index i = 0, packs; i < rows; i += packs * width) {
    const Index left = (rows - i + width - 1) / width;
    packs = left == 4 ? 2 : smaller(left, 3);
    if (packs == 3) multiply<3, span>(depth, a.from(i, 0), b, c.from(i, 0));
    if (packs == 2) multiply<2, span>(depth, a.from(i, 0), b, c.from(i, 0));
    if (packs == 1) multiply<1, span>(depth, a.from(i, 0), b, c.from(i, 0));
  }
}

// Z₂₁ = -Z₂₂ L₂₁ L₁₁⁻¹ and Z₁₁ = (L₁₁⁻ᵀ - Z₂₁ᵀ L₂₁) L₁₁⁻¹, where block 1 has `span` rows.
template <int span>
void invert_block(Index known, ConstPanel l, Panel z) {
  double reciprocals[span];
  UNROLLED for (int j = 0; j < span; ++j) reciprocals[j] = -1 / l(j, j);
  // Stores -x L₁₁⁻¹ in the pack of rows from i on.
  const auto divide = [&](Vector* x, Index i) __attribute__((always_inline)) {
    UNROLLED for (int j = span - 1; j >= 0; --j) {
      UNROLLED for (int k = span - 1; k > j; --k) x[j] = multiply_add(x[k], all(l(k, j)), x[j]);
      x[j] *= reciprocals[j];
    }
    UNROLLED for (int j = 0; j < span; ++j) store(&z(i, j), x[j]);
  };
  constexpr int top = span - front_block;
  multiply<span>(known, known, z.from(span, span), l.from(span, 0), z.from(span, 0));
  for (Index i = span; i < span + known; i += width) {
    Vector x[span];
    UNROLLED for (int j = 0; j < span; ++j) x[j] = load(&z(i, j));
    divide(x, i);
  }
  for (Index i = span; i < span + known; i += width) {
    for (int j = span - width; j > -width; j -= width) transpose_square(&z(i, j), z.step, &z(j, i), z.step);
  }
  constexpr int packs = (span + width - 1) / width, first_row = span - packs * width;
  multiply<span>(packs * width, known, z.from(first_row, span), l.from(span, 0), z.from(first_row, 0));
  static constexpr double unit[2 * front_block] = {0, 0, 0, 0, 0, 0, 0, -1};
  for (int i = first_row; i < span; i += width) {
    Vector x[span];  // first L₁₁⁻ᵀ
    UNROLLED for (int j = 0; j < span; ++j) {
      x[j] = load(unit + (i - top) + (span - 1 - j));
      UNROLLED for (int k = 0; k < j; ++k) x[j] = multiply_add(x[k], all(l(j, k)), x[j]);
      x[j] *= reciprocals[j];
    }
    UNROLLED for (int j = 0; j < span; ++j) x[j] = load(&z(i, j)) - x[j];
    divide(x, i);
  }
  UNROLLED for (int j = 0; j < span; ++j) { UNROLLED for (int i = j + 1; i < span; ++i) z(j, i) = z(i, j); }
}

}  // namespace

// Rows come in runs. Each is copied in whole packs, whose excess the next run overwrites.
void extract_front(Index count, const std::int32_t* places, ConstPanel from, Panel to) {
  std::int32_t starts[most_front_rows + 1];
  Index packs = 0;
  for (std::int32_t i = 0, first = -width; i < count; ++i) {
    const bool is_new = i - first >= width || places[i] - places[first] != i - first;
    starts[packs] = first = is_new ? i : first;
    packs += is_new;
  }
  constexpr int columns = 4;
  for (Index j = 0; j < count; j += columns) {
    const double* sources[columns];
    UNROLLED for (int c = 0; c < columns; ++c) sources[c] = &from(0, places[smaller(j + c, count - 1)]);
    for (Index p = 0; p < packs; ++p) {
      const Index i = starts[p], place = places[i];
      UNROLLED for (int c = 0; c < columns; ++c) store(&to(i, j + c), load(sources[c] + place));
    }
  }
}

void invert_front(Index rows, Index span, ConstPanel factor, Panel front) {
  static constexpr void (*by_span[])(Index, ConstPanel, Panel) = {
      invert_block<1>, invert_block<2>, invert_block<3>, invert_block<4>,
      invert_block<5>, invert_block<6>, invert_block<7>, invert_block<8>};
  for (Index end = span; end > 0; end -= front_block) {
    const Index first = end - smaller(end, front_block);
    by_span[end - first - 1](rows - end, factor.from(first, first), front.from(first, first));
  }
}

}  // namespace tmbpy::TMBPY_LANES
