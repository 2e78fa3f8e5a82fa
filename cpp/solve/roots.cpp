// Roots and minima. Their derivatives come from the implicit function theorem, and never from the search.
#include <algorithm>

#include "solve/parts.hpp"
#include "solve/searches.hpp"
#include "solve/solvers.hpp"
#include "solve/switches.hpp"
#include "solve/tangent.hpp"

namespace tmbpy::solve {
namespace {

// The inputs after the parameters: the start, the two ends, or the bounds and then the start if there is one.
enum class Kind { newton, iteration, bracket, minimum };

class RootSolver final : public Solver {
 public:
  RootSolver(const Callback& callback, Kind kind, std::vector<bool>& varies)
      : kind_(kind), size_(callback.variable_count), first_(static_cast<Index>(callback.parameters.size())) {
    std::fill(varies.begin() + first_ + (kind == Kind::minimum ? 2 * size_ : 0), varies.end(), false);
    const Nodes variables = node_run(0, size_);
    Formula formula = callback.formula;
    objective_ = Routine::of(formula);
    if (kind == Kind::minimum) formula.outputs = jacobian(formula.graph, formula.outputs, variables);
    if (kind == Kind::minimum && size_ == 1) note_switches(callback.formula);
    residuals_ = Routine::of(formula);
    formula_size = formula.graph.size();
    const Nodes entries = jacobian(formula.graph, formula.outputs, variables);
    formula.outputs.insert(formula.outputs.end(), entries.begin(), entries.end());
    slopes_ = Routine::of(std::move(formula));
    output_count = size_ + (kind == Kind::minimum);
    state_size = 4 * size_;
  }

 private:
  // A root, with the input of the bound that holds each variable, or -1.
  struct Found {
    Trouble trouble;
    Point x;
    std::vector<Index> bounds;
    std::optional<dense::LuFactor> factor;  // of the Jacobian, if derivatives are wanted
    Index kink = -1;                        // the switch at which a minimum lies
  };

  // A minimum at a kink is a root of that switch's margin.
  void note_switches(const Formula& objective) {
    Switches switches(objective, 1);
    if (switches.count() == 0) return;
    switches.modes.outputs.resize(switches.count());
    modes_ = Routine::of(switches.modes);
    Formula margins = switches.modes;
    Nodes inputs = node_run(0, margins.input_count);
    inputs.insert(inputs.end(), margins.outputs.begin(), margins.outputs.end());
    margins.outputs = insert(switches.margins, inputs, margins.graph);
    margins_ = Routine::of(margins);
    margins.outputs = jacobian(margins.graph, margins.outputs, {0});
    margin_rates_ = Routine::of(std::move(margins));
  }

  void try_kink(System& system, const Task& task, int lane, double lower, double upper, Found& found) const {
    Probe modes(*modes_, 1, task.x), rates(*margin_rates_, 1, task.x);
    modes.choose(lane), rates.choose(lane);
    found.kink = search_kink(system, modes, lower, upper, found.x[0]);
    if (found.kink < 0) return;
    found.trouble = {};
    dense::Array rate(1, 1);
    rate(0, 0) = rates(found.x.data())[found.kink];
    found.factor.emplace(std::move(rate));
  }

  Found search(System& system, const Task& task, int lane) const {
    for (Probe* probe : {&system.residuals, &system.slopes, &system.objective}) probe->choose(lane);
    const auto given = [&](Index first, Index count) {
      Point numbers;
      for (Index k = first_ + first; k < std::min(first_ + first + count, task.x.size()); ++k)
        numbers.push_back(task.x(k, lane));
      return numbers;
    };
    Found found{{}, given(0, size_), std::vector<Index>(size_, -1), {}};
    if (kind_ == Kind::bracket) {
      found.trouble = search_between(system, given(0, 1)[0], given(1, 1)[0], found.x[0]);
    } else if (kind_ == Kind::minimum) {
      const Point lower = given(0, size_), upper = given(size_, size_);
      found.x = given(2 * size_, size_);
      if (found.x.empty()) found.x = {search_grid(system, lower[0], upper[0])};
      found.trouble = search_minimum(system, lower, upper, found.x);
      if (found.trouble && modes_) try_kink(system, task, lane, lower[0], upper[0], found);
      if (found.kink >= 0) return found;
      for (Index k = 0; k < size_; ++k)
        if (found.x[k] == lower[k] || found.x[k] == upper[k])
          found.bounds[k] = first_ + k + (found.x[k] == lower[k] ? 0 : size_);
    } else {
      if (kind_ == Kind::iteration) iterate(system, found.x);
      found.trouble = search_root(system, found.x);
    }
    if (found.trouble || task.jets.order == 0) return found;
    const Point& slopes = system.slopes(found.x.data());
    dense::Array matrix(size_, size_);
    Layout{size_, size_}.for_each_entry([&](Index i, Index j) {
      matrix(i, j) = found.bounds[i] >= 0 || found.bounds[j] >= 0 ? i == j : slopes[size_ + i + j * size_];
    });
    found.factor.emplace(std::move(matrix));
    return found;
  }

  static bool is_as_before(const Task& task, int lane) {
    for (Index k = 0; lane > 0 && k < task.x.size(); ++k)
      if (task.x(k, lane) != task.x(k, lane - 1)) return false;
    return lane > 0;
  }

  void solve(Task& task) const override {
    System system{{*residuals_, size_, task.x}, {*slopes_, size_, task.x}, {*objective_, size_, task.x}};
    std::vector<std::shared_ptr<const Found>> roots;
    for (int lane = 0; lane < task.lane_count; ++lane) {
      roots.push_back(is_as_before(task, lane) ? roots.back()
                                               : std::make_shared<Found>(search(system, task, lane)));
      const Found& root = *roots.back();
      task.troubles[lane] = root.trouble;
      for (Index k = 0; k < size_; ++k)
        root.bounds[k] < 0 ? task.y.set(k, lane, root.x[k]) : task.y.copy(k, lane, task.x, root.bounds[k]);
    }
    const std::initializer_list<Runner::Source> inputs = {{task.y, 0, size_}, task.inputs(0, first_)};
    if (task.jets.order > 0) find_derivatives(task, roots, inputs);
    if (kind_ == Kind::minimum)
      Runner(*objective_, task.jets, inputs).run(task.y.row(size_), task.lane_count);
  }

  // With the lower orders of x in place, the residuals' next order is J times what x lacks of it.
  void find_derivatives(const Task& task, const std::vector<std::shared_ptr<const Found>>& roots,
                        std::initializer_list<Runner::Source> inputs) const {
    const bool has_kink =
        std::any_of(roots.begin(), roots.end(), [](const auto& root) { return root->kink >= 0; });
    const Numbers residuals(size_ + (has_kink ? margins_->formula.output_count() : 0), task.jets.size(),
                            task.lane_count);
    Runner runner(*residuals_, task.jets, inputs);
    dense::Array changes;
    for (int order = 1; order <= task.jets.order; ++order) {
      runner.run(residuals);
      if (has_kink) Runner(*margins_, task.jets, inputs).run(residuals.row(size_), task.lane_count);
      const Layout layout{size_, task.jets.count(order)};
      const auto part = [&](Index j) { return task.jets.first(order) + static_cast<int>(j); };
      for (int lane = 0; lane < task.lane_count; ++lane) {
        const Found& root = *roots[lane];
        if (root.trouble) continue;
        changes.assign(layout.rows, layout.columns);
        layout.for_each_entry([&](Index i, Index j) {
          changes(i, j) =
              root.bounds[i] < 0 ? residuals.part(root.kink < 0 ? i : size_ + root.kink, part(j), lane) : 0;
        });
        changes = root.factor->solve(std::move(changes), false);
        layout.for_each_entry([&](Index i, Index j) { task.y.row(i, part(j))[lane] -= changes(i, j); });
      }
    }
  }

  const Kind kind_;
  const Index size_, first_;  // the second is the input after the parameters
  SharedRoutine objective_, residuals_, slopes_;
  SharedRoutine modes_, margins_, margin_rates_;  // if a function of one variable has switches
};

Reals apply(const char* name, const Callback& callback, Kind kind, const Reals& more) {
  return solve::apply(name, callback, more, {static_cast<double>(kind)}, [&](std::vector<bool>& varies) {
    return std::make_unique<RootSolver>(callback, kind, varies);
  });
}

}  // namespace

Reals find_root(const char* name, const Callback& residuals, const Reals& start, bool iterates) {
  const Kind kind = iterates ? Kind::iteration : Kind::newton;
  const std::vector<Part> parts = find_parts(residuals, 0, false);
  const auto is_square = [](const Part& part) { return part.variables.size() == part.outputs.size(); };
  if (!std::all_of(parts.begin(), parts.end(), is_square)) return apply(name, residuals, kind, start);
  Reals roots(start.size());
  for (const auto& [variables, outputs] : parts) {
    const Reals own = apply(name, part_of(residuals, variables, outputs), kind, pick(start, variables));
    for (std::size_t k = 0; k < own.size(); ++k) roots[variables[k]] = own[k];
  }
  return roots;
}

Real find_root_between(const char* name, const Callback& residual, const Real& from, const Real& to) {
  return apply(name, residual, Kind::bracket, {from, to})[0];
}

Reals find_minimum(const char* name, const Callback& objective, const Reals& start, const Reals& lower,
                   const Reals& upper) {
  Reals more = lower;
  more.insert(more.end(), upper.begin(), upper.end());
  more.insert(more.end(), start.begin(), start.end());
  return apply(name, objective, Kind::minimum, more);
}

}  // namespace tmbpy::solve
