// The linear sweeps of the general path, with one direction in each lane.
#include "lanes/lanes.hpp"
#include "lanes/vector.hpp"

namespace tmbpy::TMBPY_LANES {
namespace {

constexpr int parts = direction_count / width;
#define TMBPY_EACH_PART _Pragma("GCC unroll 4") for (int p = 0; p < parts; ++p)

struct Directions {
  Vector part[parts];
};

TMBPY_INLINE Directions read(const double* values, Index slot) {
  Directions x;
  TMBPY_EACH_PART x.part[p] = load(values + slot * direction_count + p * width);
  return x;
}

TMBPY_INLINE void write(double* values, Index slot, const Directions& x) {
  TMBPY_EACH_PART store(values + slot * direction_count + p * width, x.part[p]);
}

TMBPY_INLINE Directions add_scaled(Directions sum, double factor, const Directions& x) {
  TMBPY_EACH_PART sum.part[p] += strong_multiply(all(factor), x.part[p]);
  return sum;
}

void forward(const Edges& jacobian, Index begin, Index end, double* tangents) {
  const Edges edges = jacobian;
  for (Index n = begin; n < end; ++n) {
    Directions sum{};
    for (std::uint32_t e = edges.starts[n], last = edges.starts[n + 1]; e < last; ++e) {
      sum = add_scaled(sum, edges.partials[e], read(tangents, edges.sources[e]));
    }
    write(tangents, n, sum);
  }
}

void reverse(const Edges& jacobian, Index begin, Index end, double* adjoints) {
  const Edges edges = jacobian;
  for (Index n = end - 1; n >= begin; --n) {
    const Directions adjoint = read(adjoints, n);
    for (std::uint32_t e = edges.starts[n], last = edges.starts[n + 1]; e < last; ++e) {
      const Index source = edges.sources[e];
      write(adjoints, source, add_scaled(read(adjoints, source), edges.partials[e], adjoint));
    }
  }
}

void bend(const Bend* bends, const double* weights, Index count, const double* tangents, double* adjoints) {
  for (Index k = 0; k < count; ++k) {
    const Bend at = bends[k];
    write(adjoints, at.first, add_scaled(read(adjoints, at.first), weights[k], read(tangents, at.second)));
  }
}

void dot(const Bend* bends, Index count, std::uint32_t Bend::* in_a, const double* a, const double* b,
         double* totals) {
  for (Index k = 0; k < count; ++k) {
    const Directions x = read(a, bends[k].*in_a), y = read(b, bends[k].second);
    Vector sum{};
    TMBPY_EACH_PART sum += strong_multiply(x.part[p], y.part[p]);
    double total = sum[0];
#pragma GCC unroll 4
    for (int lane = 1; lane < width; ++lane) total += sum[lane];
    totals[k] += total;
  }
}

}  // namespace

const LaneSweeps sweeps = {forward, reverse, bend, dot};

}  // namespace tmbpy::TMBPY_LANES
