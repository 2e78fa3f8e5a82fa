#include "execute/general/general_evaluator.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/parallel.hpp"

namespace tmbpy {

GeneralEvaluator::GeneralEvaluator(const GeneralPart& part, int threads)
    : part_(part), threads_(threads), states_(part.pieces.begin(), part.pieces.end()), lanes_(threads) {
  for (std::size_t k = 1; k < states_.size(); ++k)
    states_[k].first_summand = states_[k - 1].first_summand + states_[k - 1].piece.weights.size();
}

template <class Job>
void GeneralEvaluator::for_each_piece(Job job) {
  const auto task = [&](Index number, int worker) { job(states_[number], lanes_[worker]); };
  parallel_for(static_cast<Index>(states_.size()), threads_, std::cref(task));
}

double GeneralEvaluator::leaf_value(const GeneralPart::Piece& piece, const InnerPoint& point,
                                    Slot leaf) const {
  const std::size_t count = piece.variables.size();
  return leaf < count ? point.u[part_.positions[piece.variables[leaf]]]
                      : point.coefficients[piece.first_coefficient + leaf - count];
}

void GeneralEvaluator::move_to(State& state, const InnerPoint& point, int order) const {
  const GeneralPart::Piece& piece = state.piece;
  const auto count = static_cast<Slot>(piece.variables.size());
  for (Slot leaf = 0; leaf < count; ++leaf) state.sweep.values[leaf] = leaf_value(piece, point, leaf);
  std::copy_n(point.coefficients + piece.first_coefficient, piece.schedule.leaves.size() - count,
              state.sweep.values.begin() + count);
  state.sweep.forward(order);
}

Total GeneralEvaluator::evaluate(const InnerPoint& point, const InnerPoint* nearby, bool with_curvature,
                                 double* gradient) {
  for_each_piece([&](State& state, SweepLanes&) {
    const GeneralPart::Piece& piece = state.piece;
    Sweep& sweep = state.sweep;
    if (nearby) {
      sweep.break_ties([&](Slot leaf) { return leaf_value(piece, *nearby, leaf); }, true);
    } else {
      move_to(state, point, with_curvature ? 2 : 1);
    }
    double* adjoints = sweep.clear_adjoints();
    state.total = add_up(static_cast<Index>(piece.weights.size()), [&](Index k) {
      adjoints[piece.schedule.outputs[k]] += piece.weights[k];
      return piece.weights[k] * sweep.values[piece.schedule.outputs[k]];
    });
    sweep.reverse();
  });
  Total total;
  for (const State& state : states_) {
    total += state.total;
    add_from_leaves(state, state.sweep.adjoints.data(), gradient, nullptr);
  }
  return total;
}

bool GeneralEvaluator::has_ties() const {
  return std::any_of(states_.begin(), states_.end(),
                     [](const State& state) { return state.sweep.has_ties(); });
}

void GeneralEvaluator::add_shares(double* shares) const {
  for (const State& state : states_)
    add_shares(state, state.piece.homes.data(), state.piece.homes.size(), shares);
}

// A subject's summands follow each other, and would each wait for the last to reach memory.
template <class Home>
void GeneralEvaluator::add_shares(const State& state, const Home* homes, std::size_t count, double* shares) {
  const GeneralPart::Piece& piece = state.piece;
  for (std::size_t k = 0; k < count;) {
    const Home home = homes[k];
    double share = shares[home];
    for (; k < count && homes[k] == home; ++k)
      share += piece.weights[k] * state.sweep.values[piece.schedule.outputs[k]];
    shares[home] = share;
  }
}

void GeneralEvaluator::add_shares_at(const InnerPoint& point, const std::int32_t* homes, double* shares) {
  for_each_piece([&](State& state, SweepLanes&) { move_to(state, point, 1); });
  for (const State& state : states_)
    add_shares(state, homes + state.first_summand, state.piece.weights.size(), shares);
}

void GeneralEvaluator::add_weighted_gradient(const InnerPoint& point, const std::int32_t* homes,
                                             const double* weights, double* by_u, double* sensitivities) {
  for_each_piece([&](State& state, SweepLanes&) {
    const GeneralPart::Piece& piece = state.piece;
    move_to(state, point, 1);
    double* adjoints = state.sweep.clear_adjoints();
    for (std::size_t k = 0; k < piece.weights.size(); ++k)
      adjoints[piece.schedule.outputs[k]] += piece.weights[k] * weights[homes[state.first_summand + k]];
    state.sweep.reverse();
  });
  for (const State& state : states_) add_from_leaves(state, state.sweep.adjoints.data(), by_u, sensitivities);
}

void GeneralEvaluator::add_from_leaves(const State& state, const double* numbers, double* by_u,
                                       double* sensitivities) const {
  const GeneralPart::Piece& piece = state.piece;
  const std::size_t count = piece.variables.size();
  for (std::size_t leaf = 0; by_u && leaf < count; ++leaf)
    by_u[part_.positions[piece.variables[leaf]]] += numbers[leaf];
  if (!sensitivities) return;
  double* const own = sensitivities + piece.first_coefficient;
  std::transform(numbers + count, numbers + piece.schedule.leaves.size(), own, own, std::plus());
}

void GeneralEvaluator::add_sensitivities(double* sensitivities) const {
  for (const State& state : states_)
    add_from_leaves(state, state.sweep.adjoints.data(), nullptr, sensitivities);
}

// False if no variable of the piece moves.
bool GeneralEvaluator::seed(const GeneralPart::Piece& piece, int order, SweepLanes& lanes) const {
  bool moves = false;
  for (std::size_t lane = 0, count = lanes.count(); lane < count; ++lane) {
    const Lane s = lanes.of_values(lanes.s, lane), w = lanes.of_values(order == 2 ? lanes.w : lanes.s, lane);
    for (Slot leaf = 0; leaf < piece.variables.size(); ++leaf) {
      moves |= (s[leaf] = seeds_[piece.variables[leaf] * count + lane]) != 0;
      if (order == 2) w[leaf] = partners_[piece.variables[leaf] * count + lane];
    }
  }
  return moves;
}

template <class Collect>
void GeneralEvaluator::sweep_lanes(int order, int vector_count, Collect collect) {
  for_each_piece([&](State& state, SweepLanes& lanes) {
    const auto is_finite = [](double x) { return std::isfinite(x); };
    do {
      state.results.clear();
      lanes.start(state.piece.schedule, order, vector_count, state.needs_care);
      if (!seed(state.piece, order, lanes)) return;
      state.sweep.forward(lanes);
      state.sweep.reverse(lanes);
      collect(state.piece, lanes, state.results);
    } while (!std::all_of(state.results.begin(), state.results.end(), is_finite) &&
             !std::exchange(state.needs_care, true));
  });
}

void GeneralEvaluator::add_hessian(const Coloring& coloring, double* hessian) {
  const std::size_t count = coloring.lane_count;
  for (const DirectionGroup& group : coloring.groups) {
    seeds_.assign(part_.positions.size() * count, 0);
    products_.assign(seeds_.size(), 0);
    for (const std::size_t place : group.seeds) seeds_[place] = 1;
    sweep_lanes(1, coloring.vector_count,
                [&](const GeneralPart::Piece& piece, SweepLanes& lanes, std::vector<double>& results) {
                  const double* first = &lanes.of_adjoints(lanes.s, 0)[0];
                  results.assign(first, first + piece.variables.size() * count);
                });
    for (const State& state : states_) {
      for (std::size_t leaf = 0; leaf * count < state.results.size(); ++leaf) {
        for (std::size_t lane = 0; lane < count; ++lane)
          products_[state.piece.variables[leaf] * count + lane] += state.results[leaf * count + lane];
      }
    }
    for (const auto& [place, entry] : group.readings) hessian[entry] += products_[place];
  }
}

// The weighted Hessian is Σ wᵀ H s, over the colours' seeds s and the weights w of the entries read from
// each.
void GeneralEvaluator::add_hessian_derivatives(const Coloring& coloring, const double* weights, double* by_u,
                                               double* sensitivities) {
  for (const DirectionGroup& group : coloring.groups) {
    seeds_.assign(part_.positions.size() * coloring.lane_count, 0);
    partners_.assign(seeds_.size(), 0);
    for (const std::size_t place : group.seeds) seeds_[place] = 1;
    for (const auto& [place, entry] : group.readings) partners_[place] = weights[entry];
    const int used = static_cast<int>(std::min<Index>(coloring.lane_count, coloring.color_count));
    sweep_lanes(2, coloring.vector_count,
                [&](const GeneralPart::Piece& piece, SweepLanes& lanes, std::vector<double>& results) {
                  results.resize(piece.schedule.leaves.size());
                  for (int lane = 0; lane < used; ++lane) {
                    const Lane both = lanes.of_adjoints(lanes.sw, lane);
                    for (Slot leaf = 0; leaf < results.size(); ++leaf) results[leaf] += both[leaf];
                  }
                });
    for (const State& state : states_)
      if (!state.results.empty()) add_from_leaves(state, state.results.data(), by_u, sensitivities);
  }
}

void GeneralEvaluator::add_gradient_derivatives(const double* direction, double* sensitivities) {
  const int count = SweepLanes::width();
  seeds_.assign(part_.positions.size() * count, 0);
  for (std::size_t k = 0; k < part_.positions.size(); ++k) seeds_[k * count] = direction[part_.positions[k]];
  sweep_lanes(1, 1, [&](const GeneralPart::Piece& piece, SweepLanes& lanes, std::vector<double>& results) {
    results.resize(piece.schedule.leaves.size());
    const Lane moved = lanes.of_adjoints(lanes.s, 0);
    for (Slot leaf = 0; leaf < results.size(); ++leaf) results[leaf] = moved[leaf];
  });
  for (const State& state : states_)
    if (!state.results.empty()) add_from_leaves(state, state.results.data(), nullptr, sensitivities);
}

}  // namespace tmbpy
