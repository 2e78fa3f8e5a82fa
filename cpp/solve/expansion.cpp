#include "solve/expansion.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "ir/primitives.hpp"

namespace tmbpy::solve {
namespace {

// The lanes of a run are as many as keep its rows in the cache.
int lanes_for(Index row_count, Index problem_count) {
  constexpr Index rows_in_full_block = 256;
  const Index most = std::clamp<Index>(rows_in_full_block * block_size / row_count, most_lanes, block_size);
  const Index run_count = (problem_count + most - 1) / most;
  return static_cast<int>(padded((problem_count + run_count - 1) / run_count));
}

}  // namespace

Problem::Problem(std::unique_ptr<const Solver> made, const std::vector<bool>& varies)
    : solver(std::move(made)), roles(varies.size(), role::plain) {
  int own_variable = -1;
  for (Index k = 0; k < static_cast<Index>(varies.size()); ++k) {
    if (!varies[k]) continue;
    const bool is_own = k >= solver->first_own_input && k < solver->first_own_input + solver->own_input_count;
    roles[k] = is_own && own_variable >= 0 ? own_variable : static_cast<int>(inputs.size());
    if (roles[k] != own_variable) inputs.push_back(is_own ? -1 : k);
    if (is_own) own_variable = roles[k];
  }
  // A product of jets of third order takes so many multiplications.
  constexpr int most_variables = 14;
  constexpr double most_operations = 1e6;
  const int count = static_cast<int>(inputs.size());
  is_narrow =
      count <= most_variables &&
      static_cast<double>(solver->formula_size) * partial_count(2 * count, max_order) <= most_operations;
}

Expansion::Expansion(std::shared_ptr<const Problem> problem, std::vector<double> points)
    : problem_(std::move(problem)),
      points_(std::move(points)),
      input_count_(static_cast<Index>(problem_->roles.size())),
      output_count_(problem_->solver->output_count),
      point_count_(static_cast<Index>(points_.size()) / input_count_),
      variable_count_(static_cast<int>(problem_->inputs.size())),
      troubles_(point_count_) {
  tensor(0, 0);
}

bool Expansion::is_of(const Problem& problem, const std::vector<double>& points) const {
  return &problem == problem_.get() && points == points_;
}

void Expansion::run(const Jets& jets, const Roles& roles, Index count, const OnLane& fill,
                    const OnLane& read) const {
  if (count == 0) return;
  std::vector<int> widths;
  for (const int role : roles) widths.push_back(role == role::plain ? 1 : jets.size());
  const int most = lanes_for(problem_->solver->state_size * jets.size(), count);
  for (Index first = 0; first < count; first += most) {
    const int lane_count = static_cast<int>(std::min<Index>(most, count - first));
    const Numbers x(widths, lane_count), y(output_count_, jets.size(), lane_count);
    Task task{jets, roles, x, y, lane_count, std::vector<Trouble>(lane_count)};
    for (int lane = 0; lane < lane_count; ++lane) fill(first + lane, task, lane);
    problem_->solver->solve(task);
    for (int lane = 0; lane < lane_count; ++lane) read(first + lane, task, lane);
  }
}

void Expansion::fill_values(Index point, const Task& task, int lane) const {
  for (Index k = 0; k < input_count_; ++k) task.x(k, lane) = points_[point * input_count_ + k];
}

const double* Expansion::tensor(Index point, int order) {
  if (static_cast<int>(tensors_.size()) <= order) tensors_.resize(order + 1);
  const Jets& jets = order == 0 ? Jets::none() : Jets::complete(variable_count_, order);
  const Index count = jets.count(order), size = output_count_ * count;
  if (!tensors_[order].empty()) return &tensors_[order][point * size];

  std::vector<double> all(point_count_ * size, NAN);
  std::vector<Index> solvable;
  for (Index k = 0; k < point_count_; ++k)
    if (!troubles_[k]) solvable.push_back(k);
  const Roles& roles = problem_->roles;
  const auto fill = [&](Index k, const Task& task, int lane) {
    fill_values(solvable[k], task, lane);
    for (Index input = 0; order > 0 && input < input_count_; ++input)
      if (roles[input] >= 0) task.x.row(input, 1 + roles[input])[lane] = 1;
  };
  const auto read = [&](Index k, const Task& task, int lane) {
    if (order == 0) troubles_[k] = task.troubles[lane];
    double* next = &all[solvable[k] * size];
    for (Index output = 0; !task.troubles[lane] && output < output_count_; ++output) {
      const double* from = task.y.row(output, jets.first(order)) + lane;
      for (Index part = 0; part < count; ++part) *next++ = from[part * task.y.stride];
    }
  };
  if (order == 0 || problem_->is_narrow) {
    run(jets, roles, static_cast<Index>(solvable.size()), fill, read);
  } else {  // the order is 1
    for (const Index k : solvable) {
      const std::vector<double> columns = along(k, {}, true);
      for (Index entry = 0; entry < size; ++entry)
        all[k * size + entry] = columns[entry % count * output_count_ + entry / count];
    }
  }
  return &(tensors_[order] = std::move(all))[point * size];
}

std::vector<double> Expansion::along(Index point, const Directions& directions, bool by_each) const {
  const int given = static_cast<int>(directions.size());
  const Jets& jets = Jets::mixed(given + by_each);
  const Index count = by_each ? variable_count_ : 1;
  std::vector<double> results(count * output_count_, NAN);
  Roles roles = problem_->roles;
  for (int& role : roles) role = role >= 0 ? role::any : role;
  const auto fill = [&](Index variable, const Task& task, int lane) {
    fill_values(point, task, lane);
    for (Index k = 0; k < input_count_; ++k) {
      if (roles[k] == role::plain) continue;
      for (int d = 0; d < given; ++d) task.x.row(k, 1 + d)[lane] = directions[d][k];
      if (by_each) task.x.row(k, 1 + given)[lane] = problem_->roles[k] == variable;
    }
  };
  const auto read = [&](Index variable, const Task& task, int lane) {
    for (Index k = 0; !task.troubles[lane] && k < output_count_; ++k)
      results[variable * output_count_ + k] = task.y.row(k, jets.size() - 1)[lane];
  };
  if (!troubles_[point]) run(jets, roles, count, fill, read);
  return results;
}

void Expansion::weigh(const Jets& jets, const Directions& directions, Index output) {
  weights_.assign(jets.first(static_cast<int>(directions.size()) + 1), 0);
  weights_[0] = 1;
  for (int order = 0; order < static_cast<int>(directions.size()); ++order) {
    for (int v = 0; v < variable_count_; ++v) {
      const Index input = problem_->input_of(v, output);
      const double step = input < 0 ? 0 : directions[order][input];
      for (int part = jets.first(order); step != 0 && part < jets.first(order + 1); ++part)
        weights_[jets.next(part, v)] += strong_multiply(weights_[part], step);
    }
  }
}

void Expansion::push(Index point, const Directions& directions, double* y) {
  const int order = static_cast<int>(directions.size());
  if (order > 1 && !problem_->is_narrow) {
    const std::vector<double> results = along(point, directions, false);
    return void(std::copy(results.begin(), results.end(), y));
  }
  const Solver& solver = *problem_->solver;
  const double* next = tensor(point, order);
  const Jets& jets = Jets::complete(variable_count_, order);
  for (Index k = 0; k < output_count_; ++k) {
    if (k == 0 || solver.own_input(k) != solver.own_input(k - 1)) weigh(jets, directions, k);
    double sum = 0;
    for (int part = jets.first(order); part < jets.size(); ++part)
      sum += strong_multiply(weights_[part], *next++);
    y[k] = sum;
  }
}

void Expansion::pull(Index point, const double* weights, const Directions& directions, double* x) {
  const int order = static_cast<int>(directions.size()) + 1;
  if (order > 1 && !problem_->is_narrow) {
    const std::vector<double> results = along(point, directions, true);
    for (int v = 0; v < variable_count_; ++v) {
      for (Index k = 0; k < output_count_; ++k) {
        const Index input = problem_->input_of(v, k);
        if (input >= 0) x[input] += strong_multiply(weights[k], results[v * output_count_ + k]);
      }
    }
    return;
  }
  const Solver& solver = *problem_->solver;
  const double* next = tensor(point, order);
  const Jets& jets = Jets::complete(variable_count_, order);
  const int first = jets.first(order), count = jets.count(order);
  for (Index k = 0; k < output_count_;) {  // outputs with the same own input are summed first
    const Index leader = k, own = solver.own_input(k);
    sums_.assign(count, 0);
    for (; k < output_count_ && (solver.own_input_count == 0 || solver.own_input(k) == own);
         ++k, next += count)
      for (int part = 0; weights[k] != 0 && part < count; ++part) sums_[part] += weights[k] * next[part];
    weigh(jets, directions, leader);
    for (int v = 0; v < variable_count_; ++v) {
      const Index input = problem_->input_of(v, leader);
      for (int part = jets.first(order - 1); input >= 0 && part < first; ++part)
        x[input] += strong_multiply(weights_[part], sums_[jets.next(part, v) - first]);
    }
  }
}

}  // namespace tmbpy::solve
