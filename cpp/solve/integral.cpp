// Cuts an integral at its switches, and evaluates an interval of each lane's quadrature at a time.
#include <algorithm>
#include <cmath>

#include "solve/quadrature.hpp"
#include "solve/solvers.hpp"
#include "solve/switches.hpp"
#include "solve/tangent.hpp"
#include "tmbpy/error.hpp"

namespace tmbpy::solve {
namespace {

// A looser tolerance would make the objective rough where the intervals change.
constexpr double loosest = 1e-10, tightest = 1e-13;
constexpr std::size_t most_switches = 5000;

// The routines take x and the parameters, and the last two take the modes too.
struct Integrand {
  Index parameter_count, switch_count;
  SharedRoutine scaled;  // times a last input
  SharedRoutine modes, margins, rates;
};

// Finds the switches of one lane, between points of a grid at which the modes differ.
class Cutter {
 public:
  Cutter(const Integrand& integrand, const Task& task)
      : integrand_(integrand),
        task_(task),
        probe_(*integrand.modes, 1, task.x),
        x_(1, task.jets.size(), task.lane_count),
        modes_(integrand.switch_count, 1, task.lane_count),
        results_(integrand.switch_count, task.jets.size(), task.lane_count) {}

  // Appends those between the last of the `cuts` and `to`. False if there are too many.
  bool cut(int lane, const Parts& to, std::vector<Parts>& cuts) {
    constexpr int even_count = 32, nearest = 40;  // the second is a power of ½
    probe_.choose(lane);
    std::vector<double> grid;
    for (const Half& half : halves_of(cuts.back(), to)) {
      const auto add = [&](double u) { grid.push_back(half.anchor[0] + half.scale[0] * half.w(u)); };
      for (int k = 1; k <= even_count; ++k) add(0.5 * k / even_count);
      for (int k = nearest; k > 6; k -= half.shape == Half::Shape::far ? 1 : 6) add(std::ldexp(1, -k));
    }
    std::sort(grid.begin(), grid.end());
    const double from = cuts.back()[0];
    const auto is_an_end = [&](double x) { return x <= from || x >= to[0]; };
    grid.erase(std::remove_if(grid.begin(), grid.end(), is_an_end), grid.end());
    if (grid.empty()) return true;

    double low = grid.front();
    std::vector<double> before = probe_(&low);
    for (const double end : grid) {
      while (!holds(before, end)) {
        double high = end;
        for (double x = (low + high) / 2; x > low && x < high && high - low > 1e-30 * (end - low);
             x = (low + high) / 2)
          (holds(before, x) ? low : high) = x;
        const std::vector<double> after = probe_(&high);
        const auto first = std::mismatch(before.begin(), before.end(), after.begin()).first - before.begin();
        if (low > cuts.back()[0] + 1e-14 * std::abs(low)) cuts.push_back(moving(lane, low, before, first));
        if (cuts.size() > most_switches || ++searches_ > most_switches * task_.lane_count * 2) return false;
        before = after, low = high;
      }
      low = end;
    }
    return true;
  }

 private:
  bool holds(const std::vector<double>& modes, double x) {
    const auto is_same = [](double a, double b) { return a == b || (std::isnan(a) && std::isnan(b)); };
    return std::equal(modes.begin(), modes.end(), probe_(&x).begin(), is_same);
  }

  // The point with the derivatives that keep a margin at 0. Each correction makes one more order exact.
  Parts moving(int lane, double x, const std::vector<double>& modes, Index margin) {
    Parts parts(task_.jets.size());
    parts[0] = x;
    if (task_.jets.order == 0) return parts;
    x_.set(0, lane, x);
    for (Index k = 0; k < modes_.size(); ++k) modes_(k, lane) = modes[k];
    if (!margins_) {
      const std::initializer_list<Runner::Source> inputs = {x_, task_.inputs(0, integrand_.parameter_count),
                                                            modes_};
      margins_.emplace(*integrand_.margins, task_.jets, inputs);
      rates_.emplace(*integrand_.rates, Jets::none(), inputs);
    }
    rates_->run(results_);
    const double rate = results_.row()[margin * results_.stride + lane];
    for (int order = 0; order < task_.jets.order && std::isnormal(rate); ++order) {
      margins_->run(results_);
      for (int part = 1; part < task_.jets.size(); ++part)
        x_.row(0, part)[lane] = parts[part] -= results_.part(margin, part, lane) / rate;
    }
    return parts;
  }

  const Integrand& integrand_;
  const Task& task_;
  Probe probe_;
  const Numbers x_, modes_, results_;
  std::optional<Runner> margins_, rates_;
  std::size_t searches_ = 0;
};

// The inputs after the parameters are the limits, and then the break points.
class IntegralSolver final : public Solver {
 public:
  IntegralSolver(const Callback& callback, const std::vector<bool>& varies, double tolerance)
      : tolerance_(tolerance) {
    const Formula& formula = callback.formula;
    const auto parameter_count = static_cast<Index>(callback.parameters.size());
    Formula scaled(formula.input_count + 1);
    for (const NodeId value : insert(formula, node_run(0, formula.input_count), scaled.graph))
      scaled.outputs.push_back(scaled.graph.multiply(value, static_cast<NodeId>(formula.input_count)));
    Switches switches(formula, 1);
    switches.modes.outputs.resize(switches.count());
    Formula rates = switches.margins;
    rates.outputs = jacobian(rates.graph, rates.outputs, {0});

    std::vector<bool> parameters{false};
    parameters.insert(parameters.end(), varies.begin(), varies.begin() + parameter_count);
    const std::vector<bool> moves = readers_of(switches.margins.graph, parameters);
    cuts_vary_ = std::count(varies.begin() + parameter_count, varies.end(), true) > 0;
    for (const NodeId margin : switches.margins.outputs) cuts_vary_ = cuts_vary_ || moves[margin];
    integrand_ = {parameter_count,
                  switches.count(),
                  Routine::of(scaled),
                  Routine::of(switches.modes),
                  Routine::of(switches.margins),
                  Routine::of(rates)};
    output_count = formula.output_count();
    formula_size = formula.graph.size();
    state_size = Quadrature::node_count * output_count;
  }

 private:
  std::vector<Half> find_halves(Task& task, int lane, Cutter* cutter) const {
    std::vector<Parts> points;
    for (Index k = integrand_.parameter_count; k < task.x.size(); ++k) {
      Parts& parts = points.emplace_back();
      for (int part = 0; part < task.jets.size(); ++part) parts.push_back(task.x.part(k, part, lane));
      if (std::isnan(parts[0])) return task.troubles[lane] = {"a limit is NaN"}, std::vector<Half>{};
    }
    const bool falls = points[1][0] < points[0][0];
    const Parts from = points[falls], to = points[!falls];
    if (std::isinf(from[0]) && from[0] == to[0]) return {};
    if (std::isinf(from[0]) && std::isinf(to[0])) points.emplace_back(from.size());
    points.erase(std::remove_if(points.begin(), points.end(),
                                [&](const Parts& x) { return x[0] <= from[0] || x[0] >= to[0]; }),
                 points.end());
    std::sort(points.begin(), points.end());
    points.push_back(to);
    std::vector<Parts> cuts{from};
    for (const Parts& point : points) {
      if (cutter && !cutter->cut(lane, point, cuts))
        return task.troubles[lane] = {"its function has too many kinks or jumps"}, std::vector<Half>{};
      cuts.push_back(point);
    }
    std::vector<Half> halves;
    for (std::size_t k = 1; k < cuts.size(); ++k) {
      if (cuts[k - 1] == cuts[k]) continue;
      for (Half& half : halves_of(cuts[k - 1], cuts[k])) {
        half.sign *= falls ? -1 : 1;
        halves.push_back(std::move(half));
      }
    }
    return halves;
  }

  // The nodes of an interval lie side by side in lanes, so that one integral alone fills them. A few take
  // their seats at a time, and each that ends leaves its seat to the next.
  void add_up(const Task& task, std::vector<Quadrature>& sums) const {
    constexpr int nodes = Quadrature::node_count;
    const int seat_count = std::min(block_size / nodes, task.lane_count), lane_count = seat_count * nodes;
    const int width = cuts_vary_ ? task.jets.size() : 1;
    std::vector<int> widths;
    for (Index k = 0; k < integrand_.parameter_count; ++k)
      widths.push_back(task.roles[k] == role::any ? task.x.width(k) : std::min(task.x.width(k), 2));
    const Numbers x(1, width, lane_count), scale(1, width, lane_count), parameters(widths, lane_count);
    const Numbers values(output_count, task.jets.size(), lane_count);
    Runner runner(*integrand_.scaled, task.jets,
                  {x, {parameters, 0, parameters.size(), task.roles.data()}, scale});
    std::vector<Quadrature*> seats(seat_count);
    for (int next = 0;;) {
      poll_interrupt();
      int used = 0;
      for (int seat = 0; seat < seat_count; ++seat) {
        for (; next < task.lane_count && !(seats[seat] && seats[seat]->is_open()); ++next) {
          seats[seat] = &sums[next];
          for (Index k = 0; k < parameters.size(); ++k) {
            for (int part = 0; part < widths[k]; ++part)
              std::fill_n(parameters.row(k, part) + seat * nodes, nodes, task.x.part(k, part, next));
          }
        }
        if (!seats[seat] || !seats[seat]->is_open()) continue;
        used = seat + 1;
        const Half& half = seats[seat]->half();
        for (int k = 0, lane = seat * nodes; k < nodes; ++k, ++lane) {
          const double w = half.w(seats[seat]->node(k));
          for (int part = 0; part < width; ++part)
            x.row(0, part)[lane] = half.anchor[part] + (scale.row(0, part)[lane] = half.scale[part]) * w;
        }
      }
      if (used == 0) return;
      runner.run(values.row(), used * nodes);
      for (int seat = 0; seat < used; ++seat)
        if (seats[seat] && seats[seat]->is_open()) seats[seat]->take(values, seat * nodes);
    }
  }

  void solve(Task& task) const override {
    std::optional<Cutter> cutter;
    if (integrand_.switch_count > 0) cutter.emplace(integrand_, task);
    std::vector<Quadrature> sums;
    for (int lane = 0; lane < task.lane_count; ++lane)
      sums.emplace_back(find_halves(task, lane, cutter ? &*cutter : nullptr), task.jets, output_count,
                        tolerance_);

    add_up(task, sums);
    for (int lane = 0; lane < task.lane_count; ++lane) {
      if (sums[lane].trouble) task.troubles[lane] = sums[lane].trouble;
      for (Index r = 0; r < task.y.row_count(); ++r)
        task.y.row()[r * task.y.stride + lane] = sums[lane].totals[r];
    }
  }

  Integrand integrand_;
  double tolerance_;
  bool cuts_vary_;
};

}  // namespace

Reals integrate(const char* name, const Callback& integrand, const Real& from, const Real& to,
                const Reals& break_points, double tolerance) {
  tolerance = std::clamp(tolerance, tightest, loosest);
  Reals more{from, to};
  more.insert(more.end(), break_points.begin(), break_points.end());
  const auto integral_of = [&](const Callback& part) {
    return apply(name, part, more, {tolerance}, [&](const std::vector<bool>& varies) {
      return std::make_unique<IntegralSolver>(part, varies, tolerance);
    });
  };
  // With many parameters the outputs are taken to be those of different subjects: see solve/parts.hpp.
  constexpr Index many = 8;
  const Reals& parameters = integrand.parameters;
  if (std::count_if(parameters.begin(), parameters.end(), std::mem_fn(&Real::depends_on_parameters)) < many)
    return integral_of(integrand);
  Reals integrals;
  for (const NodeId k : node_run(0, integrand.formula.output_count()))
    integrals.push_back(integral_of(part_of(integrand, {0}, {k}))[0]);
  return integrals;
}

}  // namespace tmbpy::solve
