// Large matrix products, whose operands are first copied into the order in which they are read. BLAS takes a
// processor that is newer than itself for an old one, and then runs at half this speed.
#pragma once

#include "numeric/lanes/dense.hpp"

namespace tmbpy {
namespace dense {

// The rows and the depth of a block that stays in the second cache, and the numbers needed to copy it.
inline constexpr Index packed_rows = 384, packed_depth = 192, packed_size = (packed_rows + 16) * packed_depth;

using PackedProduct = void(const Product& product, Panel c, double* scratch);

}  // namespace dense

// c += product. Both give the same bits.
namespace avx2 {
dense::PackedProduct add_packed_product;
}
namespace avx512 {
dense::PackedProduct add_packed_product;
}

}  // namespace tmbpy
