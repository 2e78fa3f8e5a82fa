// CppAD, and the way between its scalar and ours. Only this folder includes it.
#pragma once

#include <cppad/cppad.hpp>
#include <cstring>

#include "tmbpy/real.hpp"

namespace tmbpy {

using AD = CppAD::AD<double>;

// CppAD 20250000.2 keeps a value and three 32-bit fields, of which the first is 0 in a constant.
inline constexpr std::size_t ad_bytes =
    sizeof(double) + sizeof(CppAD::tape_id_t) + sizeof(CppAD::addr_t) + sizeof(CppAD::ad_type_enum);
static_assert(ad_bytes == sizeof(Real) - sizeof(std::uint32_t) && sizeof(AD) == sizeof(Real));

inline AD to_ad(const Real& x) {
  AD y(x.value());
  if (x.depends_on_parameters()) std::memcpy(static_cast<void*>(&y), &x, ad_bytes);
  return y;
}

inline Real to_real(const AD& x) {
  Real y;
  std::memcpy(static_cast<void*>(&y), &x, ad_bytes);
  return y;
}

}  // namespace tmbpy
