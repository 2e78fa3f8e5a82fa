#include "solve/expansion.hpp"

#include <algorithm>
#include <cmath>

#include "ir/primitives.hpp"

namespace tmbpy::solve {
namespace {

// The lanes of a run are as many as keep its rows in the cache.
int lanes_for(Index row_count, Index problem_count) {
  constexpr Index rows_in_full_block = 3072;
  const Index most = std::clamp<Index>(rows_in_full_block * block_size / row_count, most_lanes, block_size);
  const Index run_count = (problem_count + most - 1) / most;
  return static_cast<int>(padded((problem_count + run_count - 1) / run_count));
}

}  // namespace

Problem::Problem(std::unique_ptr<const Solver> made, const std::vector<bool>& varies,
                 const std::vector<Index>& identities)
    : solver(std::move(made)), roles(varies.size(), role::plain) {
  std::map<Index, int> variables;
  for (Index k = 0; k < static_cast<Index>(varies.size()); ++k) {
    if (!varies[k]) continue;
    const bool is_own = k >= solver->first_own_input && k < solver->first_own_input + solver->own_input_count;
    const auto [variable, is_new] = variables.emplace(is_own ? -1 : identities[k], inputs.size());
    if (is_new) inputs.push_back(is_own ? -1 : k);
    roles[k] = variable->second;
  }
  for (const int role : roles) free_roles.push_back(role >= 0 ? role::any : role);
  // A product of jets of third order takes so many multiplications.
  constexpr int most_variables = 14;
  constexpr double most_operations = 1e6;
  const int count = static_cast<int>(inputs.size());
  is_narrow =
      count <= most_variables &&
      static_cast<double>(solver->formula_size) * partial_count(2 * count, max_order) <= most_operations;
}

bool Problem::keeps(int order) const {
  constexpr double most_derivatives = 5000, most_numbers = 500'000;
  if (order <= 1 || is_narrow) return true;
  double count = 1;
  for (int k = 0; k < order; ++k) count *= (static_cast<double>(inputs.size()) + k) / (k + 1);
  return count <= most_derivatives && count * static_cast<double>(solver->output_count) <= most_numbers;
}

Expansion::Expansion(std::shared_ptr<const Problem> problem, std::vector<double> points)
    : problem_(std::move(problem)),
      points_(std::move(points)),
      input_count_(static_cast<Index>(problem_->roles.size())),
      output_count_(problem_->solver->output_count),
      point_count_(static_cast<Index>(points_.size()) / input_count_),
      variable_count_(static_cast<int>(problem_->inputs.size())),
      troubles_(point_count_),
      tensors_(2) {
  const int order = problem_->is_narrow && variable_count_ > 0 ? problem_->solver->first_order : 0;
  expand(0, order, points_that(false));
  if (order > 0) expand(0, 0, points_that(true));  // only a derivative may have failed
  known_orders_ = (2 << order) - 1;
}

bool Expansion::is_of(const Problem& problem, const std::vector<double>& points) const {
  return &problem == problem_.get() && points == points_;
}

void Expansion::run(const Jets& jets, const Roles& roles, Index count, const OnLane& fill,
                    const OnLane& read) const {
  if (count == 0) return;
  std::vector<int> widths;
  for (const int role : roles) widths.push_back(role == role::plain ? 1 : jets.size());
  constexpr Index outputs_per_state = 16;  // they are only written once, but must fit in memory
  const Index size = std::max(problem_->solver->state_size, output_count_ / outputs_per_state);
  const int most = lanes_for(size * jets.size(), count);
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

void Expansion::expand(int lowest, int order, const std::vector<Index>& points) {
  const Jets& jets = order == 0 ? Jets::none() : Jets::complete(variable_count_, order);
  const Roles& roles = problem_->roles;
  for (int k = lowest; k <= order; ++k) tensors_[k].resize(point_count_ * output_count_ * jets.count(k), NAN);
  const auto fill = [&](Index k, const Task& task, int lane) {
    fill_values(points[k], task, lane);
    for (Index input = 0; order > 0 && input < input_count_; ++input)
      if (roles[input] >= 0) task.x.row(input, 1 + roles[input])[lane] = 1;
  };
  const auto read = [&](Index k, const Task& task, int lane) {
    if (lowest == 0) troubles_[points[k]] = task.troubles[lane];
    const Index stride = task.y.stride, width = jets.size();
    for (int each = lowest; each <= order && !task.troubles[lane]; ++each) {
      const Index count = jets.count(each);
      double* next = &tensors_[each][points[k] * output_count_ * count];
      const double* from = task.y.row(0, jets.first(each)) + lane;
      for (Index output = 0; output < output_count_; ++output, from += width * stride)
        for (Index part = 0; part < count; ++part) *next++ = from[part * stride];
    }
  };
  run(jets, roles, static_cast<Index>(points.size()), fill, read);
}

std::vector<Index> Expansion::points_that(bool fail) const {
  std::vector<Index> points;
  for (Index k = 0; k < point_count_; ++k)
    if (static_cast<bool>(troubles_[k]) == fail) points.push_back(k);
  return points;
}

// Each derivative of each point has a lane, in which it is the last part of mixed jets.
void Expansion::expand_by_lanes(int order, const std::vector<Index>& points) {
  const Jets& all = Jets::complete(variable_count_, order);
  const Index count = all.count(order);
  const Roles& roles = problem_->roles;
  tensors_[order].resize(point_count_ * output_count_ * count, NAN);
  const auto fill = [&](Index k, const Task& task, int lane) {
    fill_values(points[k / count], task, lane);
    int part = all.first(order) + static_cast<int>(k % count);
    for (int direction = 1; direction <= order; ++direction, part = all.last_steps[part].part) {
      for (Index input = 0; input < input_count_; ++input)
        if (roles[input] == all.last_steps[part].variable) task.x.row(input, direction)[lane] = 1;
    }
  };
  const auto read = [&](Index k, const Task& task, int lane) {
    double* first = &tensors_[order][points[k / count] * output_count_ * count + k % count];
    for (Index output = 0; !task.troubles[lane] && output < output_count_; ++output)
      first[output * count] = task.y.row(output, task.jets.size() - 1)[lane];
  };
  run(Jets::mixed(order), problem_->free_roles, static_cast<Index>(points.size()) * count, fill, read);
}

const double* Expansion::tensor(Index point, int order) {
  if (!(known_orders_ >> order & 1)) {
    tensors_.resize(std::max<std::size_t>(tensors_.size(), order + 1));
    problem_->is_narrow ? expand(order, order, points_that(false))
                        : expand_by_lanes(order, points_that(false));
    known_orders_ |= 1 << order;
  }
  return &tensors_[order][point * tensors_[order].size() / point_count_];
}

std::vector<double> Expansion::along(Index point, const Directions& directions, bool by_each) const {
  const int given = static_cast<int>(directions.size());
  const Jets& jets = Jets::mixed(given + by_each);
  const Index count = by_each ? variable_count_ : 1;
  std::vector<double> results(count * output_count_, NAN);
  const Roles& roles = problem_->free_roles;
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
  weights_.resize(jets.first(static_cast<int>(directions.size()) + 1));
  std::fill(weights_.begin() + 1, weights_.end(), 0);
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
  if (!problem_->keeps(order)) {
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
  if (!problem_->keeps(order)) {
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
