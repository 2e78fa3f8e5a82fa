// Reverse differentiation of Traced arithmetic, and atomic functions, whose derivatives come from it.
#include "tmb/traced.hpp"

#include <algorithm>
#include <deque>
#include <memory>
#include <utility>

#include "frontends/tmb/session.hpp"
#include "tmbpy/function.hpp"

namespace tmbpy::tmb {
namespace {

// An operation is kept at the number of its first output. Variables and further outputs are empty steps.
struct Step {
  TracedValues inputs, outputs;
  Pullback pullback;
};

// A deque, since a pullback adds steps while its own is in use.
thread_local std::deque<Step> steps;
thread_local int depth = 0;

Index step_count() { return static_cast<Index>(steps.size()); }

bool is_constant(const TracedValues& x) {
  return std::all_of(x.begin(), x.end(), [](const Traced& value) { return value.node() < 0; });
}

bool is_zero(const Traced& x) {
  return x.node() < 0 && !x.real().depends_on_parameters() && x.real().value() == 0;
}

linalg::Vector reals(const TracedValues& x) {
  linalg::Vector result;
  for (const Traced& value : x) result.push_back(value.real());
  return result;
}

template <class Container>
TracedValues constants(const Container& x) {
  return TracedValues(x.begin(), x.end());
}

// The gradient of y by the `count` steps from `first` on. Unless `traced`, it cannot be differentiated again.
TracedValues sweep(const Traced& y, Index first, Index count, bool traced) {
  TracedValues adjoints(static_cast<std::size_t>(std::max(y.node() + 1 - first, count)));
  if (y.node() >= first) adjoints[y.node() - first] = 1;
  for (Index number = y.node(); number >= first + count; --number) {
    const Step& step = steps[number];
    const auto begin = adjoints.begin() + (number - first);
    const auto end = begin + std::min<Index>(step.outputs.size(), adjoints.end() - begin);
    if (std::all_of(begin, end, is_zero)) continue;
    TracedValues weights(begin, end);
    weights.resize(step.outputs.size());
    const TracedValues parts =
        traced ? step.pullback(step.inputs, step.outputs, weights)
               : step.pullback(constants(reals(step.inputs)), constants(reals(step.outputs)), weights);
    for (std::size_t k = 0; k < parts.size(); ++k) {
      if (const Index input = step.inputs.at(k).node(); input >= first) adjoints[input - first] += parts[k];
    }
  }
  adjoints.resize(count);
  return adjoints;
}

// Puts aside the derivatives that are being taken: what follows is a computation of its own on plain numbers.
class Apart {
 public:
  Apart() : depth_(std::exchange(depth, 0)) {}
  ~Apart() {
    depth = depth_;
    steps.resize(steps_);
  }

 private:
  int depth_;
  std::size_t steps_ = steps.size();
};

// A template's code that runs from the tape has nobody to tell of an error, so it gives no values.
template <class Compute>
TracedValues attempt(const Compute& compute) {
  const Apart apart;
  WayOut way_out;
  if (setjmp(way_out.place)) return {};
  try {
    return compute();
  } catch (const std::exception&) {
    return {};
  }
}

Traced dot(const TracedValues& x, const double* y) {
  Traced total;
  for (const Traced& value : x) total += value * *y++;
  return total;
}

// An atomic function of many values, as a node on the tape.
class AtomicNode : public MatrixFunction {
 public:
  AtomicNode(const Atomic& atomic, Index inputs, Index outputs)
      : atomic_(atomic), inputs_(inputs), outputs_(outputs) {}
  const char* name() const override { return atomic_.name; }
  Index output_count() const override { return outputs_; }
  std::unique_ptr<Evaluation> evaluation() const override { return std::make_unique<Point>(*this); }

 private:
  class Point : public Evaluation {
   public:
    explicit Point(const AtomicNode& node) : node_(node) {}

    void forward(const double* x, double* y) override {
      x_.assign(x, x + node_.inputs_);
      write(y, node_.outputs_, [&] { return y_ = call_atomic(node_.atomic_, x_); });
    }
    // The pullback is linear in its weights, and its derivative by them is J.
    void tangent(const double* dx, double* dy) override {
      const auto along = [&](const TracedValues& w) {
        return TracedValues{dot(node_.atomic_.pullback(x_, y_, w), dx)};
      };
      write(dy, node_.outputs_, [&] { return jacobian(along, TracedValues(node_.outputs_, 1)); });
    }
    void reverse(const double* weights, double* gradient) override {
      write(gradient, node_.inputs_, [&] { return pullback(x_, y_, weights); });
    }
    void curvature(const double* weights, const double* dx, double* product) override {
      const auto along = [&](const TracedValues& x) {
        return TracedValues{dot(pullback(x, call_atomic(node_.atomic_, x), weights), dx)};
      };
      write(product, node_.inputs_, [&] { return jacobian(along, x_); });
    }

   private:
    TracedValues pullback(const TracedValues& x, const TracedValues& y, const double* weights) const {
      return node_.atomic_.pullback(x, y, TracedValues(weights, weights + node_.outputs_));
    }

    template <class Compute>
    static void write(double* out, Index count, const Compute& compute) {
      TracedValues values = attempt(compute);
      values.resize(count, NAN);
      for (Index i = 0; i < count; ++i) out[i] = values[i].real().value();
    }

    const AtomicNode& node_;
    TracedValues x_, y_;
  };

  const Atomic& atomic_;
  Index inputs_, outputs_;
};

}  // namespace

void forget_traced_steps() {
  steps.clear();
  depth = 0;
}

TracedValues trace(TracedValues x, const linalg::Vector& y, Pullback pullback) {
  if (y.empty() || is_constant(x)) return constants(y);
  TracedValues outputs;
  for (const Real& value : y) outputs.emplace_back(value, step_count() + static_cast<Index>(outputs.size()));
  steps.push_back({std::move(x), outputs, std::move(pullback)});
  steps.resize(steps.size() + y.size() - 1);
  return outputs;
}

TracedValues jacobian(const TracedFunction& f, const TracedValues& x) {
  // The outermost call drops its steps when it ends. An inner one leaves them for the outer to differentiate.
  struct Level {
    Index start = step_count();
    Level() { ++depth; }
    ~Level() {
      if (--depth == 0) steps.resize(start);
    }
  } level;
  TracedValues variables;
  for (const Traced& value : x) {
    variables.emplace_back(value.real(), step_count());
    steps.push_back({{value}, {variables.back()}, [](const auto&, const auto&, const auto& w) { return w; }});
  }
  TracedValues result;
  for (const Traced& y : f(variables)) {
    poll_interrupt();
    const TracedValues row = sweep(y, level.start, static_cast<Index>(x.size()), depth > 1);
    result.insert(result.end(), row.begin(), row.end());
  }
  return result;
}

linalg::Vector call_atomic(const Atomic& atomic, const linalg::Vector& x) {
  std::vector<double> point;
  for (const Real& value : x) point.push_back(value.value());
  const std::vector<double> y = atomic.values(point);
  if (std::none_of(x.begin(), x.end(), [](const Real& value) { return value.depends_on_parameters(); })) {
    return {y.begin(), y.end()};
  }
  if (y.size() == 1 && x.size() <= max_arity) {
    linalg::Vector padded = x;
    padded.resize(max_arity);
    return {apply(atomic.by_arity[x.size() - 1], padded[0], padded[1], padded[2])};
  }
  if (!wants_matrix_node(x)) {
    fail(ErrorKind::value,
         "the atomic function %s depends on random effects, for which tmbpy allows at most %d inputs and one "
         "output",
         atomic.name, max_arity);
  }
  return tmbpy::apply(std::make_shared<AtomicNode>(atomic, x.size(), y.size()), x);
}

TracedValues call_atomic(const Atomic& atomic, const TracedValues& x) {
  return trace(x, call_atomic(atomic, reals(x)), atomic.pullback);
}

void evaluate_atomic(const Atomic& atomic, int arity, const Block& block) {
  // Each function gives all the partial derivatives of one order, as a tensor.
  TracedFunction tensor = [&](const TracedValues& x) { return call_atomic(atomic, x); };
  for (int order = 0, entries = 1; order <= block.order; ++order, entries *= arity) {
    for (int i = 0; i < block.count; ++i) {
      TracedValues x;
      for (int k = 0; k < arity; ++k) x.push_back(block.arguments[k][i]);
      TracedValues values = attempt([&] { return tensor(x); });
      values.resize(entries, NAN);
      for (int entry = 0; entry < entries; ++entry) {
        int times[max_arity] = {};
        for (int k = 0, rest = entry; k < order; ++k, rest /= arity) ++times[rest % arity];
        block.partials[partial_number(arity, times[0], times[1], times[2])][i] = values[entry].real().value();
      }
    }
    tensor = [lower = tensor](const TracedValues& x) { return jacobian(lower, x); };
  }
}

}  // namespace tmbpy::tmb
