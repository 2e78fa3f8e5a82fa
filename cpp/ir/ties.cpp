#include "ir/ties.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace tmbpy {
namespace {

// How far the nearby point is. Its square must still show beside 1, as in the tie of cos(x) with 1.
constexpr double distance = 0x1p-20;

// A branch that is not taken here may be guarded for good reason: see break_ties() on roots.
bool may_choose_nearby(ArgumentRows here, ArgumentRows nearby, int i, bool for_curvature) {
  const int taken = here[0][i] != 0 ? 1 : 2, other = 3 - taken;
  const bool is_tiny_norm = for_curvature && here[taken][i] == 0 && std::abs(here[other][i]) <= distance;
  return (here[taken][i] == here[other][i] || is_tiny_norm) && std::isfinite(nearby[other][i]);
}

}  // namespace

double nearby_value(double x, std::uint64_t k) {
  // A hash, since a regular sequence would leave differences such as x₁ - 2 x₂ + x₃ tied.
  for (int round = 0; round < 3; ++round) k = (k ^ k >> 31 ^ 1) * 0x9e3779b97f4a7c15;
  const double share = 0.5 + static_cast<double>(k >> 11) * 0x1p-53;
  return x + share * distance * (x < 0 ? std::min(x, -1.0) : std::max(x, 1.0));
}

bool can_tie(const Function& function) {
  return function.piece == Piece::comparison || function.piece == Piece::size ||
         function.piece == Piece::norm;
}

std::vector<bool> ignore_ties(const std::vector<const Function*>& functions) {
  const bool has_ties =
      std::any_of(functions.begin(), functions.end(), [](auto each) { return can_tie(*each); });
  std::vector<bool> ignores;
  for (const Function* each : functions)
    ignores.push_back(!has_ties || each->piece == Piece::smooth || each->piece == Piece::step);
  return ignores;
}

void break_ties(const Function& function, int count, ArgumentRows here, ArgumentRows nearby,
                bool for_curvature) {
  const auto for_each_call = [&](auto rule) {
    for (int i = 0; i < count; ++i) rule(here[0][i], nearby[0][i], i);
  };
  switch (function.piece == Piece::norm && !for_curvature ? Piece::root : function.piece) {
    case Piece::smooth:
    case Piece::step:
      return;
    case Piece::comparison:
      // The nearby point stands for one that is infinitely near, where only ties can turn.
      return for_each_call([&](double x, double&, int i) {
        if (x == (function.arity == 2 ? here[1][i] : 0)) return;
        for (int k = 0; k < function.arity; ++k) nearby[k][i] = here[k][i];
      });
    case Piece::size:
      return for_each_call([](double& x, double near, int) { x = x == 0 ? std::copysign(0.0, near) : x; });
    case Piece::choice:
      return for_each_call([&](double& mask, double near, int i) {
        if (may_choose_nearby(here, nearby, i, for_curvature)) mask = near;
      });
    case Piece::gate:
      return for_each_call([&](double& step, double near, int i) {
        if (here[1][i] == 0 && std::isfinite(step + near + nearby[1][i])) step = near;
      });
    case Piece::norm:
      // At s = 0 its slope is 0 too, so the derivatives of F(√s) need only F′(r) / 2r, as r tends to 0.
      return for_each_call([](double& squares, double near, int) {
        if (squares == 0 && near > 0) squares = std::min(near, distance * distance);
      });
    case Piece::root:
      // NaN nearby keeps what follows from a root of 0 from being chosen.
      return for_each_call([&](double base, double& near, int i) {
        if (base == 0 && (function.arity == 1 || here[1][i] < max_order))
          near = std::numeric_limits<double>::quiet_NaN();
      });
  }
}

}  // namespace tmbpy
