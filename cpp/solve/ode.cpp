// A differential equation as a solver.
#include <algorithm>

#include "solve/integration.hpp"
#include "solve/parts.hpp"

namespace tmbpy::solve {
namespace {

// An objective and its gradient agree only to the tolerance, which with SciPy's default would stall a fit. So
// one that is too loose is replaced by one that is safe.
constexpr double loosest = 1e-6, safe = 1e-8, tightest = 1e-12;

class OdeSolver final : public Solver {
 public:
  OdeSolver(const Callback& callback, const std::vector<bool>& varies, const OdeOptions& options)
      : equation_(callback, varies, options) {
    first_own_input = equation_.time_input(0);
    own_input_count = static_cast<Index>(varies.size()) - first_own_input;
    output_count = own_input_count * equation_.size + !options.events.empty();
    for (const Event& event : options.events) output_count += 1 + event.capacity * (1 + equation_.size);
    first_order = 1;
    formula_size = callback.formula.graph.size();
    state_size = (dormand_prince::stages + 4) * equation_.size;
    if (std::count(varies.begin() + first_own_input, varies.end(), true) == 0) own_input_count = 0;
  }

 private:
  void solve(Task& task) const override { Integration(equation_, task).run(); }
  Index own_input(Index output) const override {
    return output < own_input_count * equation_.size ? first_own_input + output / equation_.size : -1;
  }

  Equation equation_;
};

Reals solve_whole(const char* name, const Callback& slope, const Reals& start, const Real& from,
                  const Real& toward, const Reals& times, OdeOptions options) {
  constexpr double least_absolute = 1e-100;
  const double tightening = options.relative > loosest ? safe / options.relative : 1;
  options.relative = std::max(tightening * options.relative, tightest);
  std::vector<double> settings{options.relative, options.longest_step};
  for (double& absolute : options.absolute)
    settings.push_back(absolute = std::clamp(tightening * absolute, least_absolute, options.relative));
  for (const Event& event : options.events)
    settings.insert(settings.end(), {event.direction, double(event.terminal), double(event.capacity)});
  Reals more = start;
  more.insert(more.end(), {from, toward});
  more.insert(more.end(), times.begin(), times.end());
  return apply(name, slope, more, settings, [&](std::vector<bool>& varies) {
    varies[slope.parameters.size() + start.size() + 1] = false;  // of `toward`
    return std::make_unique<OdeSolver>(slope, varies, options);
  });
}

}  // namespace

Reals solve_ode(const char* name, const Callback& slope, const Reals& start, const Real& from,
                const Real& toward, const Reals& times, const OdeOptions& options) {
  if (!options.events.empty()) return solve_whole(name, slope, start, from, toward, times, options);
  Reals all(times.size() * start.size());
  for (auto [variables, states] : find_parts(slope, 1, true)) {
    variables.insert(variables.begin(), 0);
    OdeOptions own{options.relative, {}, options.longest_step, {}};
    for (const NodeId k : states) own.absolute.push_back(options.absolute[k]);
    const Reals found =
        solve_whole(name, part_of(slope, variables, states), pick(start, states), from, toward, times, own);
    for (std::size_t k = 0; k < found.size(); ++k)
      all[k / states.size() * start.size() + states[k % states.size()]] = found[k];
  }
  return all;
}

}  // namespace tmbpy::solve
