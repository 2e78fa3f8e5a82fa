#include "numeric/dense/dense.hpp"

#include <algorithm>
#include <memory>
#include <string_view>

#include "base/parallel.hpp"
#include "numeric/dense/blas.hpp"
#include "numeric/lanes/products.hpp"
#include "tmbpy/error.hpp"

namespace tmbpy::dense {
namespace {

// Panels up to this size go to the kernels whole, since they stay in the cache.
constexpr Index kernel_width = 96, kernel_height = 384;
// The kernels take this many rows at once, so pieces are multiples of it.
constexpr Index strip_height = 24;
// Multiplications that repay waking a thread.
constexpr Index piece_work = 1'000'000;

// Calls job(first, count) for pieces of the rows, where each row takes `row_work` multiplications.
template <class Job>
void for_row_pieces(Index rows, Index row_work, int threads, Job job) {
  if (rows * row_work < 2 * piece_work) return job(0, rows);
  const Index wanted = std::max((rows + kernel_height - 1) / kernel_height, Index{2});
  const Index size = (rows + strip_height * wanted - 1) / (strip_height * wanted) * strip_height;
  parallel_for((rows + size - 1) / size, threads, [&](Index piece, int) {
    poll_interrupt();
    job(piece * size, std::min(size, rows - piece * size));
  });
}

void add_by_blas(const Product& product, Panel c) {
  const auto& [rows, columns, depth, scale, a, b] = product;
  const bool transposed = b.row_step != 1;
  SerialBlas()->dgemm("N", transposed ? "T" : "N", rows, columns, depth, scale, a.data, a.step, b.data,
                      transposed ? b.row_step : b.column_step, 1, c.data, c.step);
}

// Or null, where BLAS is faster.
PackedProduct* packed_product() {
#ifdef TMBPY_HAS_AVX
  const std::string_view name = lanes().instruction_set;
  if (name != "baseline") return name == "avx512" ? avx512::add_packed_product : avx2::add_packed_product;
#endif
  return nullptr;
}

void add_by_packing(const Product& product, Panel c) {
  thread_local const std::unique_ptr<double[]> scratch(new double[packed_size]);
  packed_product()(product, c, scratch.get());
}

// A strip of `a` must stay in the first cache while it meets every column of b.
void add_by_kernel(Product product, Panel c) {
  constexpr Index most_depth = 160;
  for (Index left = product.depth; left > 0; left -= product.depth) {
    product.depth = left > 2 * most_depth ? most_depth : left > most_depth ? left / 2 : left;
    kernels().add_product(product, c);
    product.a = product.a.from(0, product.depth);
    product.b = product.b.from(product.depth, 0);
  }
}

Index first_half(Index width) { return (width / 2 + strip_height - 1) / strip_height * strip_height; }

// c -= a aᵀ on and below the diagonal of c's first `columns`.
void subtract_square(Index rows, Index columns, Index depth, ConstPanel a, Panel c, int threads) {
  if (columns <= kernel_width)
    return add_product({rows, columns, depth, -1, a, view(a).transposed()}, c, threads);
  const Index half = first_half(columns);
  add_product({rows - columns, columns, depth, -1, a.from(columns, 0), view(a).transposed()},
              c.from(columns, 0), threads);
  subtract_square(columns, half, depth, a, c, threads);
  subtract_square(columns - half, columns - half, depth, a.from(half, 0), c.from(half, half), threads);
}

}  // namespace

void add_product(const Product& product, Panel c, int threads) {
  const auto in_pieces = [&](auto add) {
    for_row_pieces(product.rows, product.columns * product.depth, threads, [&](Index first, Index count) {
      Product piece = product;
      piece.rows = count;
      piece.a = product.a.from(first, 0);
      add(piece, c.from(first, 0));
    });
  };
  constexpr Index least_side = 32;  // which repays packing
  if (packed_product() &&
      (is_large(product) || std::min({product.rows, product.columns, product.depth}) >= least_side))
    return in_pieces(add_by_packing);
  if (!is_large(product)) return in_pieces(add_by_kernel);
  const SerialBlas for_all_pieces;
  in_pieces(add_by_blas);
}

void divide_by_transposed(Index rows, Index width, Panel x, ConstPanel lower, int threads) {
  if (width <= kernel_width) {
    return for_row_pieces(rows, width * width, threads, [&](Index first, Index count) {
      kernels().solve_right(count, width, x.from(first, 0), view(lower));
    });
  }
  const Index half = first_half(width);
  divide_by_transposed(rows, half, x, lower, threads);
  add_product({rows, width - half, half, -1, x, view(lower.from(half, 0)).transposed()}, x.from(0, half),
              threads);
  divide_by_transposed(rows, width - half, x.from(0, half), lower.from(half, half), threads);
}

void divide_by_lower(Index rows, Index width, Panel x, ConstPanel lower, int threads) {
  if (width == 0) return;
  if (width <= kernel_width) {
    // With its rows and columns reversed, Lᵀ is lower triangular.
    const View reversed{&lower(width - 1, width - 1), -lower.step, -1};
    return for_row_pieces(rows, width * width, threads, [&](Index first, Index count) {
      kernels().solve_right(count, width, {&x(first, width - 1), -x.step}, reversed);
    });
  }
  const Index half = first_half(width);
  divide_by_lower(rows, width - half, x.from(0, half), lower.from(half, half), threads);
  add_product({rows, half, width - half, -1, x.from(0, half), view(lower.from(half, 0))}, x, threads);
  divide_by_lower(rows, half, x, lower, threads);
}

Index factor_columns(Index rows, Index width, Panel a, int threads) {
  if (width <= kernel_width) {
    if (rows <= kernel_height) return kernels().factor(rows, width, a);
    const Index done = kernels().factor(width, width, a);
    if (done == width) divide_by_transposed(rows - width, width, a.from(width, 0), a, threads);
    return done;
  }
  const Index half = first_half(width), done = factor_columns(rows, half, a, threads);
  if (done < half) return done;
  subtract_square(rows - half, width - half, half, a.from(half, 0), a.from(half, half), threads);
  return half + factor_columns(rows - half, width - half, a.from(half, half), threads);
}

// From Z L = L⁻ᵀ, a block of columns has Z₂₁ = -Z₂₂ L₂₁ L₁₁⁻¹ and Z₁₁ = (L₁₁⁻ᵀ - Z₂₁ᵀ L₂₁) L₁₁⁻¹.
void invert_columns(Index rows, Index width, ConstPanel factor, Panel inverse, int threads) {
  // Wider blocks do more arithmetic, but pass over Z₂₂ less often, which pays once that leaves the cache.
  constexpr Index cached_size = 320, narrow = 8, large_size = 1500;
  for (Index end = width; end > 0;) {
    const Index known = rows - end, wanted = known < large_size ? kernel_width : 2 * kernel_width;
    const Index size = std::min(end, known < cached_size ? narrow : wanted), first = end - size;
    const Panel z11 = inverse.from(first, first), z21 = inverse.from(end, first),
                z12 = inverse.from(first, end);
    const ConstPanel l11 = factor.from(first, first), l21 = factor.from(end, first);
    for (Index j = 0; j < size; ++j) {
      std::fill_n(&z11(0, j), size + known, 0.0);
      z11(j, j) = 1;
    }
    divide_by_transposed(size, size, z11, l11);
    add_product({known, size, known, -1, inverse.from(end, end), view(l21)}, z21, threads);
    divide_by_lower(known, size, z21, l11, threads);
    kernels().transpose(known, size, z21, z12);
    add_product({size, size, known, -1, z12, view(l21)}, z11, threads);
    divide_by_lower(size, size, z11, l11);
    mirror(size, z11);
    end = first;
  }
}

void mirror(Index size, Panel a) {
  constexpr Index width = 8;  // a line of the cache
  for (Index first = 0; first < size; first += width) {
    const Index end = std::min(first + width, size);
    for (Index j = first; j < end; ++j)
      for (Index i = j + 1; i < end; ++i) a(j, i) = a(i, j);
    if (end < size) kernels().transpose(size - end, width, a.from(end, first), a.from(first, end));
  }
}

}  // namespace tmbpy::dense
