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

// One field at a time, since a load that spans several recent stores must wait for them all.
template <class To, class From>
__attribute__((always_inline)) inline void copy_fields(To& to, const From& from) {
  const auto copy = [&](std::size_t offset, auto field) __attribute__((always_inline)) {
    std::memcpy(&field, reinterpret_cast<const char*>(&from) + offset, sizeof field);
    if constexpr (std::is_integral_v<decltype(field)>) __asm__("" : "+r"(field));
    std::memcpy(reinterpret_cast<char*>(&to) + offset, &field, sizeof field);
  };
  copy(0, 0.0), copy(8, 0u), copy(12, 0u), copy(16, 0u);
}

inline AD to_ad(const Real& x) {
  AD y(x.value());
  if (x.depends_on_parameters()) copy_fields(y, x);
  return y;
}

inline Real to_real(const AD& x) {
  Real y;
  copy_fields(y, x);
  return y;
}

}  // namespace tmbpy
