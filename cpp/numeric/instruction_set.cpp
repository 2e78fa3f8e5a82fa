#include <cstdlib>
#include <string_view>

#include "numeric/lanes/lanes.hpp"

namespace tmbpy {
namespace {

Lanes choose_lanes() {
#ifdef TMBPY_HAS_AVX2
  const char* wish = std::getenv("TMBPY_SIMD");
  const bool portable = wish && std::string_view(wish) == "baseline";
  if (!portable && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    // Without the second flag, g++ leaves the wide registers dirty, which slows all other code.
    return {"avx2",
            "-mavx2 -fexpensive-optimizations",
            avx2::functions,
            avx2::sweeps,
            avx2::interpreter,
            avx2::dense_kernels};
  }
#endif
  return {
      "baseline", "", baseline::functions, baseline::sweeps, baseline::interpreter, baseline::dense_kernels};
}

}  // namespace

const Lanes& lanes() {
  static const Lanes chosen = choose_lanes();
  return chosen;
}

}  // namespace tmbpy
