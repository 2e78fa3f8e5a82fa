#include "execute/general/general_evaluator.hpp"

#include <algorithm>

namespace tmbpy {
namespace {

Index count_product_bends(const GeneralPart& part, const Schedule::Run& run) {
  if (run.kind != Schedule::Kind::products) return 0;
  Index count = 0;
  for (Slot n = run.begin; n < run.end; ++n) part.for_each_bend(run, n, [&](const Bend&, int) { ++count; });
  return count;
}

}  // namespace

Buffer<Bend> list_bends(const GeneralPart& part) {
  Buffer<Bend> bends;
  bends.reserve(part.schedule.sources.size());
  for (const Schedule::Run& run : part.schedule.runs) {
    if (!run.function && run.kind != Schedule::Kind::products) continue;
    for (Slot n = run.begin; n < run.end; ++n) {
      part.for_each_bend(run, n, [&](const Bend& bend, int) { bends.push_back(bend); });
    }
  }
  return bends;
}

double GeneralEvaluator::evaluate(const InnerPoint& point, const InnerPoint* nearby, double* gradient) {
  if (part_.empty()) return 0;
  const auto leaves_in_turn = [&](const InnerPoint& at) {
    return [&, coefficient = at.coefficients + part_.first_coefficient](Slot leaf) mutable {
      return part_.positions[leaf] < 0 ? *coefficient++ : at.u[part_.positions[leaf]];
    };
  };
  if (nearby) {
    sweep_.break_ties(leaves_in_turn(*nearby), true);
  } else {
    auto next_leaf = leaves_in_turn(point);
    for (Slot leaf = 0; leaf < part_.positions.size(); ++leaf) sweep_.values[leaf] = next_leaf(leaf);
    sweep_.forward();
  }
  std::memset(adjoints_.data(), 0, sizeof(double) * adjoints_.size());
  adjoints_[part_.schedule.outputs[0]] = 1;
  sweep_.reverse(adjoints_.data());
  add_from_leaves(adjoints_.data(), 1, gradient, nullptr);
  return sweep_.values[part_.schedule.outputs[0]];
}

void GeneralEvaluator::add_from_leaves(const double* values, int stride, double* by_u,
                                       double* sensitivities) const {
  Index coefficient = part_.first_coefficient;
  for (std::size_t leaf = 0; leaf < part_.positions.size(); ++leaf) {
    const Index position = part_.positions[leaf];
    if (position >= 0 && by_u) by_u[position] += values[leaf * stride];
    if (position < 0 && sensitivities) sensitivities[coefficient++] += values[leaf * stride];
  }
}

void GeneralEvaluator::add_sensitivities(double* sensitivities) const {
  add_from_leaves(adjoints_.data(), 1, nullptr, sensitivities);
}

void GeneralEvaluator::clear_seeds(const LaneSweeps& sweeps, Directions& directions) const {
  directions.sweeps = &sweeps;
  directions.tangents.resize(
      std::max(directions.tangents.size(), std::size_t{part_.schedule.size()} * sweeps.width));
  std::fill_n(directions.tangents.begin(), std::size_t{part_.schedule.first_computed()} * sweeps.width, 0);
}

void GeneralEvaluator::multiply_by_hessian(const Buffer<Bend>& bends, Directions& directions) {
  const LaneSweeps& sweeps = *directions.sweeps;
  sweep_.forward_directions(sweeps, directions.tangents.data());
  directions.adjoints.resize(directions.tangents.size());
  std::memset(directions.adjoints.data(), 0, sizeof(double) * part_.schedule.size() * sweeps.width);
  sweeps.bend(bends.data(), weighted_curvatures_.data(), static_cast<Index>(bends.size()),
              directions.tangents.data(), directions.adjoints.data());
  sweep_.reverse_directions(sweeps, directions.adjoints.data(), adjoints_.data(), directions.tangents.data());
}

void GeneralEvaluator::find_curvatures(Buffer<double>& curvatures) {
  double* next = curvatures.data();
  for (const Schedule::Run& run : part_.schedule.runs) {
    next = std::fill_n(next, count_product_bends(part_, run), 1.0);
    if (!run.function) continue;
    sweep_.for_each_block(run, 2, [&](Slot first, int count, const BlockBuffers& block) {
      for (int i = 0; i < count; ++i) {
        part_.for_each_bend(run, first + i,
                            [&](const Bend&, int number) { *next++ = block.partials[number][i]; });
      }
    });
  }
}

void GeneralEvaluator::add_hessian(const Buffer<Bend>& bends, const Coloring& coloring, double* hessian) {
  weighted_curvatures_.resize(bends.size());
  find_curvatures(weighted_curvatures_);
  for (std::size_t k = 0; k < bends.size(); ++k) {
    weighted_curvatures_[k] = strong_multiply(weighted_curvatures_[k], adjoints_[bends[k].node]);
  }

  for (const DirectionGroup& group : coloring.groups) {
    clear_seeds(*coloring.sweeps, seeds_);
    for (const std::size_t place : group.seeds) seeds_.tangents[place] = 1;
    multiply_by_hessian(bends, seeds_);
    for (const auto& [place, entry] : group.readings) hessian[entry] += seeds_.adjoints[place];
  }
}

// The weighted Hessian is Σ wᵀ H s over the colours' seeds s and matching weights w. Its gradient is the
// second derivative of the reverse sweep along (w, s). For an operation φ with adjoint λ, that adds to its
// operand a
//     Σ_b φ_ab (λ′_s b′_w + λ′_w b′_s)  +  λ Σ_b φ_ab b″  +  λ Σ_bc φ_abc b′_w c′_s.
// Only the first derivatives differ between colours, so the rest is summed over them and swept once. A
// subgraph gives its first and last term for each colour, since it has no list of its second derivatives.
void GeneralEvaluator::add_hessian_derivatives(const Buffer<Bend>& bends, const Coloring& coloring,
                                               const double* weights, double* by_u, double* sensitivities) {
  if (coloring.groups.empty()) return;
  const auto bend_count = static_cast<Index>(bends.size());
  crossings_.assign(bends.size(), 0);  // Σ a′_w b′_s
  couplings_.assign(bends.size(), 0);  // Σ λ′_s b′_w + λ′_w b′_s
  second_tangents_.assign(part_.schedule.size(), 0);
  third_.assign(part_.schedule.size(), 0);
  for (const DirectionGroup& group : coloring.groups) {
    clear_seeds(*coloring.sweeps, seeds_);
    clear_seeds(*coloring.sweeps, weights_);
    for (const std::size_t place : group.seeds) seeds_.tangents[place] = 1;
    for (const auto& [place, entry] : group.readings) weights_.tangents[place] = weights[entry];
    multiply_by_hessian(bends, seeds_);
    multiply_by_hessian(bends, weights_);
    const auto dot = coloring.sweeps->dot;
    dot(bends.data(), bend_count, &Bend::first, weights_.tangents.data(), seeds_.tangents.data(),
        crossings_.data());
    dot(bends.data(), bend_count, &Bend::node, seeds_.adjoints.data(), weights_.tangents.data(),
        couplings_.data());
    dot(bends.data(), bend_count, &Bend::node, weights_.adjoints.data(), seeds_.tangents.data(),
        couplings_.data());
    for (CallSite& site : sweep_.sites) {
      for (int lane = 0; lane < coloring.sweeps->width; ++lane)
        site.cross_motions(adjoints_.data(), seeds_.lane(lane), weights_.lane(lane), second_tangents_.data(),
                           third_.data());
    }
  }

  curvatures_.resize(bends.size());
  find_curvatures(curvatures_);
  for (Index k = 0; k < bend_count; ++k)
    second_tangents_[bends[k].node] += strong_multiply(curvatures_[k], crossings_[k]);
  sweep_.add_tangents(second_tangents_.data());

  for (Index k = 0; k < bend_count; ++k) {
    third_[bends[k].first] += strong_multiply(curvatures_[k], couplings_[k]) +
                              strong_multiply(weighted_curvatures_[k], second_tangents_[bends[k].second]);
  }
  add_local_third_derivatives(crossings_, third_);
  sweep_.reverse(third_.data(), adjoints_.data(), second_tangents_.data());
  add_from_leaves(third_.data(), 1, by_u, sensitivities);
}

void GeneralEvaluator::add_local_third_derivatives(const Buffer<double>& crossings, Buffer<double>& result) {
  const Schedule& schedule = part_.schedule;
  std::size_t next = 0;
  for (const Schedule::Run& run : schedule.runs) {
    next += count_product_bends(part_, run);
    if (!run.function) continue;
    const int arity = run.function->arity;
    int higher[max_partials][max_arity];
    for (int number = partial_count(arity, 1); number < partial_count(arity, 2); ++number) {
      for (int c = 0; c < arity; ++c)
        higher[number][c] = run.active >> c & 1 ? next_partial(*run.function, number, c) : -1;
    }
    sweep_.for_each_block(run, 3, [&](Slot first, int count, const BlockBuffers& block) {
      for (int i = 0; i < count; ++i) {
        const Slot* operands = &schedule.sources[schedule.starts[first + i]];
        part_.for_each_bend(run, first + i, [&](const Bend& bend, int number) {
          const double weight = strong_multiply(adjoints_[bend.node], crossings[next++]);
          for (int c = 0; c < arity; ++c) {
            if (higher[number][c] >= 0)
              result[operands[c]] += strong_multiply(weight, block.partials[higher[number][c]][i]);
          }
        });
      }
    });
  }
}

void GeneralEvaluator::add_gradient_derivatives(const Buffer<Bend>& bends, const double* direction,
                                                double* sensitivities) {
  if (bends.empty() && sweep_.sites.empty()) return;
  const LaneSweeps& sweeps = choose_sweeps(1, part_.schedule.size());
  clear_seeds(sweeps, seeds_);
  for (std::size_t leaf = 0; leaf < part_.positions.size(); ++leaf) {
    if (part_.positions[leaf] >= 0) seeds_.tangents[leaf * sweeps.width] = direction[part_.positions[leaf]];
  }
  multiply_by_hessian(bends, seeds_);
  add_from_leaves(seeds_.adjoints.data(), sweeps.width, nullptr, sensitivities);
}

}  // namespace tmbpy
