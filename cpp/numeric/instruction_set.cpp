#include <cstdlib>
#include <string_view>

#include "numeric/lanes/lanes.hpp"

namespace tmbpy {
namespace {

Lanes choose_lanes() {
#ifdef TMBPY_HAS_AVX
  const char* setting = std::getenv("TMBPY_SIMD");
  const std::string_view limit = setting ? setting : "";
  if (limit != "baseline" && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    // Only blocks of terms are long enough for eight lanes. Sweeps seldom have so many directions, and large
    // matrices go to BLAS. So AVX-512 changes no result.
    const bool is_wide =
        limit != "avx2" && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq");
    // Without the second flag, g++ leaves the wide registers dirty, which slows all other code.
    return {is_wide ? "avx512" : "avx2",
            "-mavx2 -fexpensive-optimizations",
            is_wide ? avx512::functions : avx2::functions,
            avx2::functions,
            avx2::sweeps,
            is_wide ? avx512::interpreter : avx2::interpreter,
            avx2::dense_kernels,
            is_wide ? avx512::row_loops : avx2::row_loops};
  }
#endif
#ifdef __aarch64__
  const char* name = "neon";  // which every such processor has
#else
  const char* name = "baseline";
#endif
  return {name,
          "",
          baseline::functions,
          baseline::functions,
          baseline::sweeps,
          baseline::interpreter,
          baseline::dense_kernels,
          baseline::row_loops};
}

}  // namespace

const Lanes& lanes() {
  static const Lanes chosen = choose_lanes();
  return chosen;
}

}  // namespace tmbpy
