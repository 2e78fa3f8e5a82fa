#include "solve/solver.hpp"

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <deque>

#include "record/faults.hpp"
#include "record/subgraphs.hpp"
#include "solve/expansion.hpp"
#include "solve/recent.hpp"

namespace tmbpy::solve {
namespace {

// What the derivatives of one call read.
struct Solved {
  std::shared_ptr<Expansion> expansion;
  Index point;
};

// Within another solver, each derivative of a call is a call of its own at the same point.
std::shared_ptr<Expansion> expand_at(const std::shared_ptr<const Problem>& problem,
                                     const std::vector<double>& x) {
  constexpr std::size_t most_kept = 16;
  thread_local std::deque<std::shared_ptr<Expansion>> latest;
  for (const std::shared_ptr<Expansion>& known : latest)
    if (known->is_of(*problem, x)) return known;
  const auto made = std::make_shared<Expansion>(problem, x);
  latest.push_front(made);
  if (latest.size() > most_kept) latest.pop_back();
  return made;
}

// Each takes x, the solver's result y, and directions. Only what y keeps is read, so nothing passes back to
// it. Push gives the derivative of y along the directions. Pull takes weights before them, and gives the
// gradient of the weighted sum of that.
template <bool is_pull>
class Derivative final : public Operation {
  static constexpr Index first_direction = 2 + is_pull;

  void value(const Operands& x, Result* y) const override {
    const Solved& solved = x.kept<Solved>(1);
    double* result = y[0].matrix.assign(x[!is_pull].rows, 1).values.data();
    const auto is_zero = [](double number) { return number == 0; };
    for (Index k = 2; k < x.size(); ++k)
      if (std::all_of(x[k].values.begin(), x[k].values.end(), is_zero)) return;
    Expansion::Directions directions;
    for (Index k = first_direction; k < x.size(); ++k) directions.push_back(x[k].values.data());
    if (is_pull) return solved.expansion->pull(solved.point, x[2].values.data(), directions, result);
    solved.expansion->push(solved.point, directions, result);
  }
  Reads pattern(Index input) const override { return input == 1 ? Reads::nothing : Reads::all; }

  // Both are parts of one form, which is linear in the weights and symmetric in the directions.
  Expressions pullback(const Expressions& x, const Expressions&, const Expressions& w) const override {
    Expressions form = x, parts(x.size());
    form.insert(is_pull ? form.end() : form.begin() + 2, w[0]);
    const auto without = [&](Index k) {
      Expressions rest = form;
      rest.erase(rest.begin() + k);
      return rest;
    };
    parts[0] = call<Derivative<true>>(form)[0];
    if (is_pull) parts[2] = call<Derivative<false>>(without(2))[0];
    for (Index k = first_direction; k < static_cast<Index>(x.size()); ++k)
      parts[k] = call<Derivative<true>>(without(k + !is_pull))[0];
    return parts;
  }
};

class Solve final : public Operation {
 public:
  explicit Solve(std::shared_ptr<const Problem> problem) : problem_(std::move(problem)) {}
  const std::shared_ptr<const Problem>& problem() const { return problem_; }

 private:
  void give(Solved solved, Result& y) const {
    const Index count = problem_->solver->output_count;
    if (y.matrix.rows != count) y.matrix.assign(count, 1);
    std::copy_n(solved.expansion->values(solved.point), count, y.matrix.data());
    Solved* const before = std::any_cast<Solved>(&y.kept);  // its storage serves again
    (before ? *before : y.kept.emplace<Solved>()) = std::move(solved);
  }
  void value(const Operands& x, Result* y) const override { give({expand_at(problem_, x[0].values), 0}, *y); }
  void values(const std::vector<Operands>& x, const std::vector<Result*>& y) const override {
    std::vector<double> points;
    points.reserve(x.size() * problem_->roles.size());
    for (const Operands& each : x) points.insert(points.end(), each[0].values.begin(), each[0].values.end());
    const auto expansion = std::make_shared<Expansion>(problem_, std::move(points));
    for (std::size_t k = 0; k < y.size(); ++k) give({expansion, static_cast<Index>(k)}, *y[k]);
  }
  bool is_dear() const override { return true; }
  bool has_lanes() const override { return true; }
  Expressions pullback(const Expressions& x, const Expressions& y, const Expressions& w) const override {
    return call<Derivative<true>>({x[0], y[0], w[0]});
  }

  std::shared_ptr<const Problem> problem_;
};

}  // namespace

Reals apply(const char* name, const Callback& callback, const Reals& more,
            const std::vector<double>& settings, const MakeSolver& make) {
  Reals inputs = callback.parameters;
  inputs.insert(inputs.end(), more.begin(), more.end());
  std::vector<double> x;
  std::vector<bool> varies;
  std::vector<Index> identities;
  std::map<std::array<std::uint32_t, 3>, Index> numbers;
  std::string key = name + ('\0' + fingerprint(callback.formula));
  for (const Real& input : inputs) {
    x.push_back(input.value());
    varies.push_back(input.depends_on_parameters());
    const std::array place{RealAccess::tape(input), RealAccess::nest(input), RealAccess::address(input)};
    identities.push_back(varies.back() ? numbers.emplace(place, numbers.size()).first->second : -1);
    key += varies.back() ? std::to_string(identities.back()) + ' ' : " ";
  }
  key += '\0' + std::to_string(callback.variable_count) + '\0';
  key.append(reinterpret_cast<const char*>(settings.data()), settings.size() * sizeof(double));

  thread_local Recent<Subgraph> recent;
  const std::shared_ptr<const Subgraph> subgraph = recent.find(key, [&] {
    std::unique_ptr<const Solver> solver = make(varies);
    const auto problem = std::make_shared<const Problem>(std::move(solver), varies, identities);
    const auto formula = [solve = std::make_shared<const Solve>(problem)](const Expressions& column) {
      return call(solve, column);
    };
    return std::make_shared<const Subgraph>(name, Layouts{{static_cast<Index>(x.size())}},
                                            Layouts{{problem->solver->output_count}}, formula);
  });
  Reals outputs = tmbpy::apply(subgraph, inputs);

  const auto is_nan = [](const Real& number) { return std::isnan(number.value()); };
  const auto is_at_fault = [&](const Real& number) { return is_nan(number) && RealAccess::fault(number); };
  if (!is_nan(outputs.front()) || std::any_of(inputs.begin(), inputs.end(), is_at_fault)) return outputs;
  const Graph& graph = subgraph->graph();
  const auto& solve =
      static_cast<const Solve&>(*graph.application(graph[subgraph->application_with_lanes()]).callee);
  const Trouble trouble = expand_at(solve.problem(), x)->trouble(0);
  if (!trouble) return outputs;
  char words[256];
  std::snprintf(words, sizeof words, trouble.words, trouble.number);
  const std::uint32_t fault = FaultLog::blame_in_words(
      std::string(name) + " fails: " + words +
      (callback.complaint.empty() ? "" : ". Its function may have raised this: " + callback.complaint));
  for (Real& output : outputs)
    RealAccess::marks(output) = (RealAccess::marks(output) & RealAccess::random_mark) | fault;
  return outputs;
}

}  // namespace tmbpy::solve
