// Built once for each instruction set that has fused products (Goto and van de Geijn, 2008).
#ifdef __AVX2__
#include "numeric/lanes/products.hpp"

#include "numeric/lanes/vector.hpp"

#define UNROLLED _Pragma("GCC unroll 8")

namespace tmbpy::TMBPY_LANES {
namespace {

using namespace dense;

// The sums of a tile fill three quarters of the registers.
constexpr Index packs = 3, tile_rows = packs * width, tile_columns = width;

Index smaller(Index a, Index b) { return a < b ? a : b; }

// As strips of a tile's rows, filled up with zeros.
void pack_left(ConstPanel a, Index rows, Index depth, double* to) {
  const Index whole = rows / tile_rows * tile_rows;
  for (Index k = 0; k < depth; ++k) {
    const double *from = &a(0, k), *later = &a(0, smaller(k + 2, depth - 1));
    for (Index i = 0; i < whole; i += tile_rows) {
      UNROLLED for (Index v = 0; v < tile_rows; v += width) {
        __builtin_prefetch(later + i + v);
        store(to + i * depth + k * tile_rows + v, load(from + i + v));
      }
    }
    for (Index i = 0; whole < rows && i < tile_rows; ++i)
      to[whole * depth + k * tile_rows + i] = whole + i < rows ? from[whole + i] : 0;
  }
}

void pack_right(const View& b, Index depth, Index columns, double* to) {
  if (columns == tile_columns && b.column_step == 1) {
    for (Index k = 0; k < depth; ++k) store(to + k * tile_columns, load(b.data + k * b.row_step));
    return;
  }
  for (Index k = 0; k < depth; ++k) {
    UNROLLED for (Index j = 0; j < tile_columns; ++j) to[k * tile_columns + j] = j < columns ? b(k, j) : 0;
  }
}

void add_tile(const double* a, const double* b, Index depth, double scale, Panel c, Index rows,
              Index columns) {
  Vector sum[tile_columns][packs] = {};
  for (Index j = 0; j < columns; ++j)
    for (Index i = 0; i < rows; i += width) __builtin_prefetch(&c(i, j), 1);
  for (Index k = 0; k < depth; ++k, a += tile_rows, b += tile_columns) {
    Vector left[packs];
    UNROLLED for (int v = 0; v < packs; ++v) left[v] = load(a + v * width);
    UNROLLED for (int j = 0; j < tile_columns; ++j) {
      const Vector right = all(b[j]);
      UNROLLED for (int v = 0; v < packs; ++v) sum[j][v] = multiply_add(left[v], right, sum[j][v]);
    }
  }
  double spare[tile_columns * tile_rows];
  const bool is_whole = rows == tile_rows && columns == tile_columns;
  UNROLLED for (int j = 0; j < tile_columns; ++j) {
    UNROLLED for (int v = 0; v < packs; ++v) {
      double* to = is_whole ? &c(v * width, j) : spare + j * tile_rows + v * width;
      store(to, is_whole ? multiply_add(all(scale), sum[j][v], load(to)) : sum[j][v]);
    }
  }
  for (Index j = 0; !is_whole && j < columns; ++j)
    for (Index i = 0; i < rows; ++i) c(i, j) = __builtin_fma(scale, spare[j * tile_rows + i], c(i, j));
}

}  // namespace

void add_packed_product(const Product& product, Panel c, double* scratch) {
  double* left = scratch + (-reinterpret_cast<std::uintptr_t>(scratch) % 64) / sizeof(double);
  double* right = left + packed_rows * packed_depth;
  const View& b = product.b;
  const Index blocks = (product.depth + packed_depth - 1) / packed_depth;
  for (Index top = 0; top < product.rows; top += packed_rows) {
    const Index rows = smaller(packed_rows, product.rows - top);
    for (Index block = 0; block < blocks; ++block) {
      const Index first = product.depth * block / blocks,
                  depth = product.depth * (block + 1) / blocks - first;
      pack_left(product.a.from(top, first), rows, depth, left);
      for (Index j = 0; j < product.columns; j += tile_columns) {
        const Index columns = smaller(tile_columns, product.columns - j);
        pack_right({b.data + first * b.row_step + j * b.column_step, b.row_step, b.column_step}, depth,
                   columns, right);
        for (Index i = 0; i < rows; i += tile_rows) {
          add_tile(left + i * depth, right, depth, product.scale, c.from(top + i, j),
                   smaller(tile_rows, rows - i), columns);
        }
      }
    }
  }
}

}  // namespace tmbpy::TMBPY_LANES
#endif
