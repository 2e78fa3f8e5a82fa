#include <cstdlib>
#include <string_view>
#ifdef TMBPY_HAS_AVX
#include <cpuid.h>
#endif

#include "numeric/lanes/lanes.hpp"

namespace tmbpy {
namespace {

#ifdef TMBPY_HAS_AVX
// The processor must have the instructions, and the system must keep their registers.
// __builtin_cpu_supports would need the compiler's own library, with which zig's replaces exp and memcpy.
bool supports(unsigned instructions, unsigned registers) {
  constexpr unsigned basics = bit_OSXSAVE | bit_AVX | bit_FMA;
  unsigned a, b, c, d;
  if (!__get_cpuid(1, &a, &b, &c, &d) || (c & basics) != basics) return false;
  __asm__ volatile("xgetbv" : "=a"(a), "=d"(d) : "c"(0));
  if ((a & registers) != registers) return false;
  return __get_cpuid_count(7, 0, &a, &b, &c, &d) && (b & instructions) == instructions;
}
constexpr unsigned registers_of_256 = 0x06, registers_of_512 = 0xe6;
#endif

Lanes choose_lanes() {
#ifdef TMBPY_HAS_AVX
  const char* setting = std::getenv("TMBPY_SIMD");
  const std::string_view limit = setting ? setting : "";
  if (limit != "baseline" && supports(bit_AVX2, registers_of_256)) {
    // Blocks of terms and panels fill eight lanes, and sweeps seldom do. Each number has its own
    // lane, so AVX-512 changes no result.
    const bool is_wide =
        limit != "avx2" && supports(bit_AVX512F | bit_AVX512DQ | bit_AVX512VL, registers_of_512);
    // Without the third flag, g++ leaves the wide registers dirty, which slows all other code. The fourth
    // doubles their number.
    return {is_wide ? "avx512" : "avx2",
            is_wide ? "-mavx2 -mfma -fexpensive-optimizations -mavx512vl"
                    : "-mavx2 -mfma -fexpensive-optimizations",
            is_wide ? avx512::functions : avx2::functions,
            avx2::functions,
            avx2::sweeps,
            avx2::inversion,
            is_wide ? avx512::interpreter : avx2::interpreter,
            is_wide ? avx512::dense_kernels : avx2::dense_kernels,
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
          baseline::inversion,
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
