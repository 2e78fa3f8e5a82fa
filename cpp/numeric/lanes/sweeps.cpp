// The linear sweeps of the general path, with one direction in each lane.
#include "numeric/lanes/vector.hpp"

namespace tmbpy::TMBPY_LANES {
namespace {

typedef double Pair __attribute__((vector_size(16)));

#define TMBPY_EACH_PART _Pragma("GCC unroll 4") for (int p = 0; p < parts; ++p)

// Sweeps of `Width` directions, held in registers of type Part.
template <int Width, class Part>
struct Sweeps {
  static constexpr int part_width = sizeof(Part) / sizeof(double), parts = Width / part_width;

  struct Directions {
    Part part[parts];
  };

  static TMBPY_INLINE Directions read(const double* values, Index slot) {
    Directions x;
    TMBPY_EACH_PART __builtin_memcpy(&x.part[p], values + slot * Width + p * part_width, sizeof(Part));
    return x;
  }

  static TMBPY_INLINE void write(double* values, Index slot, const Directions& x) {
    TMBPY_EACH_PART __builtin_memcpy(values + slot * Width + p * part_width, &x.part[p], sizeof(Part));
  }

  static TMBPY_INLINE Directions add_scaled(Directions sum, double factor, const Directions& x) {
    TMBPY_EACH_PART sum.part[p] += strong_multiply(factor - Part{}, x.part[p]);
    return sum;
  }

  static void forward(const Edges& jacobian, Index begin, Index end, double* tangents) {
    const Edges edges = jacobian;
    for (Index n = begin; n < end; ++n) {
      Directions sum{};
      for (std::uint32_t e = edges.starts[n], last = edges.starts[n + 1]; e < last; ++e) {
        sum = add_scaled(sum, edges.partials[e], read(tangents, edges.sources[e]));
      }
      write(tangents, n, sum);
    }
  }

  static void reverse(const Edges& jacobian, Index begin, Index end, double* adjoints) {
    const Edges edges = jacobian;
    for (Index n = end - 1; n >= begin; --n) {
      const Directions adjoint = read(adjoints, n);
      for (std::uint32_t e = edges.starts[n], last = edges.starts[n + 1]; e < last; ++e) {
        const Index source = edges.sources[e];
        write(adjoints, source, add_scaled(read(adjoints, source), edges.partials[e], adjoint));
      }
    }
  }

  static void bend(const Bend* bends, const double* weights, Index count, const double* tangents,
                   double* adjoints) {
    for (Index k = 0; k < count; ++k) {
      const Bend at = bends[k];
      write(adjoints, at.first, add_scaled(read(adjoints, at.first), weights[k], read(tangents, at.second)));
    }
  }

  static void dot(const Bend* bends, Index count, std::uint32_t Bend::* in_a, const double* a,
                  const double* b, double* totals) {
    for (Index k = 0; k < count; ++k) {
      const Directions x = read(a, bends[k].*in_a), y = read(b, bends[k].second);
      Part sum{};
      TMBPY_EACH_PART sum += strong_multiply(x.part[p], y.part[p]);
      double total = sum[0];
#pragma GCC unroll 4
      for (int lane = 1; lane < part_width; ++lane) total += sum[lane];
      totals[k] += total;
    }
  }

  static constexpr LaneSweeps table = {Width, forward, reverse, bend, dot};
};

}  // namespace

const LaneSweeps sweeps[width_count] = {Sweeps<2, Pair>::table, Sweeps<4, Vector>::table,
                                        Sweeps<8, Vector>::table};

}  // namespace tmbpy::TMBPY_LANES
