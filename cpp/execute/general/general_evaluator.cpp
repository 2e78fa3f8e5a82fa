#include "execute/general/general_evaluator.hpp"

#include <algorithm>

#include "base/parallel.hpp"

namespace tmbpy {

GeneralEvaluator::GeneralEvaluator(const GeneralPart& part, int threads)
    : part_(part), threads_(threads), states_(part.pieces.begin(), part.pieces.end()), lanes_(threads) {}

template <class Job>
void GeneralEvaluator::for_each_piece(Job job) {
  const auto task = [&](Index number, int worker) { job(states_[number], lanes_[worker]); };
  parallel_for(static_cast<Index>(states_.size()), threads_, std::cref(task));
}

Total GeneralEvaluator::evaluate(const InnerPoint& point, const InnerPoint* nearby, bool with_curvature,
                                 double* gradient) {
  for_each_piece([&](State& state, SweepLanes&) {
    const GeneralPart::Piece& piece = state.piece;
    Sweep& sweep = state.sweep;
    const InnerPoint& at = nearby ? *nearby : point;
    auto next_leaf = [&, coefficient = at.coefficients + piece.first_coefficient](Slot leaf) mutable {
      return piece.variables[leaf] < 0 ? *coefficient++ : at.u[part_.positions[piece.variables[leaf]]];
    };
    if (nearby) {
      sweep.break_ties(next_leaf, true);
    } else {
      for (Slot leaf = 0; leaf < piece.variables.size(); ++leaf) sweep.values[leaf] = next_leaf(leaf);
      sweep.forward(with_curvature ? 2 : 1);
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
    add_from_leaves(state, state.sweep.adjoints.data(), 1, gradient, nullptr);
  }
  return total;
}

bool GeneralEvaluator::has_ties() const {
  return std::any_of(states_.begin(), states_.end(),
                     [](const State& state) { return state.sweep.has_ties(); });
}

void GeneralEvaluator::add_from_leaves(const State& state, const double* numbers, int stride, double* by_u,
                                       double* sensitivities) const {
  Index coefficient = state.piece.first_coefficient;
  for (const std::int32_t variable : state.piece.variables) {
    if (variable >= 0 && by_u) by_u[part_.positions[variable]] += *numbers;
    if (variable < 0 && sensitivities) sensitivities[coefficient++] += *numbers;
    numbers += stride;
  }
}

void GeneralEvaluator::add_sensitivities(double* sensitivities) const {
  for (const State& state : states_)
    add_from_leaves(state, state.sweep.adjoints.data(), 1, nullptr, sensitivities);
}

void GeneralEvaluator::sweep_lanes(int order, int vector_count) {
  for_each_piece([&](State& state, SweepLanes& lanes) {
    const std::vector<std::int32_t>& variables = state.piece.variables;
    lanes.start(state.piece.schedule, order, vector_count);
    const std::size_t count = lanes.count();
    bool moves = false;
    for (std::size_t lane = 0; lane < count; ++lane) {
      const Lane s = lanes.of_values(lanes.s, lane),
                 w = lanes.of_values(order == 2 ? lanes.w : lanes.s, lane);
      for (Slot leaf = 0; leaf < variables.size(); ++leaf) {
        if (variables[leaf] < 0) continue;
        moves |= (s[leaf] = seeds_[variables[leaf] * count + lane]) != 0;
        if (order == 2) w[leaf] = partners_[variables[leaf] * count + lane];
      }
    }
    state.results.assign(moves ? variables.size() * (order == 2 ? 1 : count) : 0, 0);
    if (!moves) return;
    state.sweep.forward(lanes);
    state.sweep.reverse(lanes);
    for (std::size_t lane = 0; lane < count; ++lane) {
      const Lane result = lanes.of_adjoints(order == 2 ? lanes.sw : lanes.s, lane);
      for (Slot leaf = 0; leaf < variables.size(); ++leaf)
        state.results[order == 2 ? leaf : leaf * count + lane] += result[leaf];
    }
  });
}

void GeneralEvaluator::add_hessian(const Coloring& coloring, double* hessian) {
  const std::size_t count = coloring.lane_count;
  for (const DirectionGroup& group : coloring.groups) {
    seeds_.assign(part_.positions.size() * count, 0);
    products_.assign(seeds_.size(), 0);
    for (const std::size_t place : group.seeds) seeds_[place] = 1;
    sweep_lanes(1, coloring.vector_count);
    for (const State& state : states_) {
      for (std::size_t leaf = 0; leaf * count < state.results.size(); ++leaf) {
        const std::int32_t variable = state.piece.variables[leaf];
        for (std::size_t lane = 0; variable >= 0 && lane < count; ++lane)
          products_[variable * count + lane] += state.results[leaf * count + lane];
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
    sweep_lanes(2, coloring.vector_count);
    for (const State& state : states_)
      if (!state.results.empty()) add_from_leaves(state, state.results.data(), 1, by_u, sensitivities);
  }
}

void GeneralEvaluator::add_gradient_derivatives(const double* direction, double* sensitivities) {
  const int count = lanes().sweeps[1][0].width;
  seeds_.assign(part_.positions.size() * count, 0);
  for (std::size_t k = 0; k < part_.positions.size(); ++k) seeds_[k * count] = direction[part_.positions[k]];
  sweep_lanes(1, 1);
  for (const State& state : states_)
    if (!state.results.empty()) add_from_leaves(state, state.results.data(), count, nullptr, sensitivities);
}

}  // namespace tmbpy
