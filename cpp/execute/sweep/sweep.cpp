#include "execute/sweep/sweep.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "tmbpy/error.hpp"

namespace tmbpy {
namespace {

bool all_zero(const double* first, std::size_t count) {
  return std::all_of(first, first + count, [](double x) { return x == 0; });
}

// One lane of some slots, to and from a plain vector.
void gather(const double* from, int stride, const std::vector<Slot>& slots, std::vector<double>& to) {
  to.resize(slots.size());
  for (std::size_t k = 0; k < slots.size(); ++k) to[k] = from[std::size_t{slots[k]} * stride];
}

void scatter_add(const std::vector<double>& from, const std::vector<Slot>& slots, double* to, int stride) {
  for (std::size_t k = 0; k < slots.size(); ++k) to[std::size_t{slots[k]} * stride] += from[k];
}

}  // namespace

const LaneSweeps& choose_sweeps(Index direction_count, Slot slot_count) {
  const Index passes = slot_count > 250'000 ? 6 : 1;
  const LaneSweeps* sweeps = lanes().sweeps;
  return *std::find_if(sweeps, sweeps + width_count - 1,
                       [&](const LaneSweeps& each) { return each.width * passes >= direction_count; });
}

Sweep::Sweep(const Schedule& schedule)
    : values(schedule.size()), schedule_(schedule), partials_(schedule.sources.size()) {
  const double* factors = schedule.factors.data();
  for (const Schedule::Run& run : schedule.runs) {
    if (run.function && can_tie(*run.function)) tying_runs_.push_back(&run);
    if (run.kind != Schedule::Kind::sum) continue;
    const std::uint32_t first = schedule.starts[run.begin], count = schedule.starts[run.end] - first;
    std::copy_n(std::exchange(factors, factors + count), count, &partials_[first]);
  }
  std::copy(schedule.constants.begin(), schedule.constants.end(), values.begin() + schedule.leaves.size());
  for (const Schedule::Matrix& matrix : schedule.matrices) matrices_.push_back(matrix.function->evaluation());
}

void Sweep::forward() { forward_runs(Side::plain); }

bool Sweep::has_ties() const {
  for (const Schedule::Run* run : tying_runs_) {
    const int arity = run->function->arity;
    const Slot* source = &schedule_.sources[schedule_.starts[run->begin]];
    for (Slot n = run->begin; n < run->end; ++n, source += arity) {
      if (values[source[0]] == (arity == 2 ? values[source[1]] : 0)) return true;
    }
  }
  return false;
}

void Sweep::break_ties(const std::function<double(Slot)>& nearby_leaf, bool for_curvature) {
  for_curvature_ = for_curvature;
  nearby = values;
  for (Slot leaf = 0; leaf < schedule_.leaves.size(); ++leaf) nearby[leaf] = nearby_leaf(leaf);
  for (const Side side : {Side::nearby, Side::here}) {
    std::swap(values, nearby);
    forward_runs(side);
  }
}

void Sweep::adjust_arguments(const Function& function, Slot first, int count) {
  double others[max_arity][block_size];
  gather_arguments(nearby, first, count, function.arity, others);
  const ArgumentRows own = buffers_->arguments;
  tmbpy::break_ties(function, count, side_ == Side::here ? own : others, side_ == Side::here ? others : own,
                    for_curvature_);
}

void Sweep::forward_runs(Side side) {
  side_ = side;
  std::size_t next_matrix = 0, next_poll = 0;
  double* value = values.data();
  for (const Schedule::Run& run : schedule_.runs) {
    const Slot* source = schedule_.sources.data() + schedule_.starts[run.begin];
    double* partial = partials_.data() + schedule_.starts[run.begin];
    switch (run.kind) {
      case Schedule::Kind::sum:
        forward_sums(run);
        break;
      case Schedule::Kind::call:
        forward_calls(run);
        break;
      case Schedule::Kind::matrix:
        forward_matrix(next_matrix++);
        break;
      case Schedule::Kind::products:
        for (Slot n = run.begin; n < run.end; ++n) {
          double sum = -0.0;
          for (const Slot* last = schedule_.sources.data() + schedule_.starts[n + 1]; source != last;
               source += 2, partial += 2) {
            const double a = value[source[0]], b = value[source[1]];
            sum += a * b;
            partial[0] = b;
            partial[1] = a;
          }
          value[n] = sum;
        }
        break;
      case Schedule::Kind::divide:
        for (Slot n = run.begin; n < run.end; ++n, source += 2, partial += 2) {
          const double b = value[source[1]], quotient = value[source[0]] / b, reciprocal = 1 / b;
          value[n] = quotient;
          partial[0] = reciprocal;
          partial[1] = -quotient * reciprocal;
        }
        break;
    }
    if (run.end > next_poll) {
      poll_interrupt();
      next_poll = run.end + 4096;
    }
  }
}

void Sweep::forward_sums(const Schedule::Run& run) {
  constexpr std::uint32_t piece = 256;  // adding long sums in pieces keeps their rounding error small
  const Edges jacobian = edges();
  double* value = values.data();
  const auto add_up = [&](std::uint32_t e, std::uint32_t last) {
    double sum = jacobian.partials[e] * value[jacobian.sources[e]];
    while (++e < last) sum += jacobian.partials[e] * value[jacobian.sources[e]];
    return sum;
  };
  for (Slot n = run.begin; n < run.end; ++n) {
    const std::uint32_t first = jacobian.starts[n], last = jacobian.starts[n + 1];
    double sum = add_up(first, std::min(first + piece, last));
    for (std::uint32_t e = first + piece; e < last; e += piece) sum += add_up(e, std::min(e + piece, last));
    value[n] = sum;
  }
}

void Sweep::forward_calls(const Schedule::Run& run) {
  const int arity = run.function->arity;
  const unsigned needed = run.active & ~(run.function->zero_partials >> 1);
  for_each_block(run, 1, [&](Slot first, int count, const BlockBuffers& block) {
    for (int i = 0; i < count; ++i) values[first + i] = block.partials[0][i];
    double* partial = &partials_[schedule_.starts[first]];
    for (int k = 0; k < arity; ++k) {
      if (!(needed >> k & 1)) continue;
      for (int i = 0; i < count; ++i) partial[i * arity + k] = block.partials[1 + k][i];
    }
    if (count == block_size) poll_interrupt();
  });
}

void Sweep::forward_matrix(std::size_t number) {
  const Schedule::Matrix& matrix = schedule_.matrices[number];
  gather(values.data(), 1, matrix.inputs, matrix_inputs_);
  matrices_[number]->forward(matrix_inputs_.data(), &values[matrix.begin]);
}

void Sweep::reverse_slots(Slot begin, Slot end, double* weights) const {
  const Edges jacobian = edges();
  for (Slot n = end; n-- > begin;) {
    const double weight = weights[n];
    if (weight == 0) continue;
    const std::uint32_t first = jacobian.starts[n], last = jacobian.starts[n + 1];
    if (std::isfinite(weight)) {
      for (std::uint32_t e = first; e < last; ++e)
        weights[jacobian.sources[e]] += jacobian.partials[e] * weight;
    } else {
      for (std::uint32_t e = first; e < last; ++e)
        weights[jacobian.sources[e]] += strong_multiply(jacobian.partials[e], weight);
    }
  }
}

void Sweep::reverse(double* weights) {
  Slot end = schedule_.size();
  for (std::size_t number = matrices_.size(); number-- > 0;) {
    const Schedule::Matrix& matrix = schedule_.matrices[number];
    reverse_slots(matrix.end, std::exchange(end, matrix.begin), weights);
    if (all_zero(weights + matrix.begin, matrix.end - matrix.begin)) continue;
    matrix_product_.resize(matrix.inputs.size());
    matrices_[number]->reverse(weights + matrix.begin, matrix_product_.data());
    scatter_add(matrix_product_, matrix.inputs, weights, 1);
  }
  reverse_slots(schedule_.first_computed(), end, weights);
}

void Sweep::forward_directions(const LaneSweeps& sweeps, double* tangents) {
  Slot begin = schedule_.first_computed();
  for (std::size_t number = 0; number < matrices_.size(); ++number) {
    const Schedule::Matrix& matrix = schedule_.matrices[number];
    sweeps.forward(edges(), std::exchange(begin, matrix.end), matrix.begin, tangents);
    for (int lane = 0; lane < sweeps.width; ++lane) {
      gather(tangents + lane, sweeps.width, matrix.inputs, matrix_inputs_);
      matrix_outputs_.assign(matrix.end - matrix.begin, 0);
      if (!all_zero(matrix_inputs_.data(), matrix_inputs_.size())) {
        matrices_[number]->tangent(matrix_inputs_.data(), matrix_outputs_.data());
      }
      for (std::size_t n = matrix.begin; n < matrix.end; ++n)
        tangents[n * sweeps.width + lane] = matrix_outputs_[n - matrix.begin];
    }
  }
  sweeps.forward(edges(), begin, schedule_.size(), tangents);
  poll_interrupt();
}

void Sweep::reverse_directions(const LaneSweeps& sweeps, double* weights, const double* adjoints,
                               const double* tangents) {
  Slot end = schedule_.size();
  for (std::size_t number = matrices_.size(); number-- > 0;) {
    const Schedule::Matrix& matrix = schedule_.matrices[number];
    sweeps.reverse(edges(), matrix.end, std::exchange(end, matrix.begin), weights);
    const bool has_weight = !all_zero(adjoints + matrix.begin, matrix.end - matrix.begin);
    matrix_outputs_.resize(matrix.end - matrix.begin);
    matrix_product_.resize(matrix.inputs.size());
    for (int lane = 0; lane < sweeps.width; ++lane) {
      for (std::size_t n = matrix.begin; n < matrix.end; ++n)
        matrix_outputs_[n - matrix.begin] = weights[n * sweeps.width + lane];
      if (!all_zero(matrix_outputs_.data(), matrix_outputs_.size())) {
        matrices_[number]->reverse(matrix_outputs_.data(), matrix_product_.data());
        scatter_add(matrix_product_, matrix.inputs, weights + lane, sweeps.width);
      }
      gather(tangents + lane, sweeps.width, matrix.inputs, matrix_inputs_);
      if (has_weight && !all_zero(matrix_inputs_.data(), matrix_inputs_.size())) {
        matrices_[number]->curvature(adjoints + matrix.begin, matrix_inputs_.data(), matrix_product_.data());
        scatter_add(matrix_product_, matrix.inputs, weights + lane, sweeps.width);
      }
    }
  }
  sweeps.reverse(edges(), schedule_.first_computed(), end, weights);
}

}  // namespace tmbpy
