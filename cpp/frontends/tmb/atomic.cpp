// autodiff::, and the atomic functions for which a template gives the reverse code.
#include <cmath>

#include "base/error.hpp"
#include "frontends/tmb/session.hpp"
#include "library/linalg/node.hpp"
#include "record/callback.hpp"
#include "record/nest.hpp"
#include "record/recorded.hpp"
#include "record/replay.hpp"
#include "record/subgraphs.hpp"
#include "tmb/derivatives.hpp"

namespace tmbpy::tmb {
namespace {

using linalg::Vector;

// Runs a template's code from the tape, where there is no run for it to abandon. It throws instead.
template <class Code>
Vector attempt(const Code& code) {
  Nest* const nest = Nest::innermost;
  WayOut way_out;
  if (setjmp(way_out.place)) {
    Nest::innermost = nest;
    std::rethrow_exception(way_out.reason);
  }
  return code();
}

template <class Code>
Vector attempt(Index count, const Code& code) {
  Vector values = attempt(code);
  if (static_cast<Index>(values.size()) != count)
    fail(ErrorKind::value, "an atomic function changes its size");
  return values;
}

class AtomicFunction final : public Operation {
 public:
  AtomicFunction(const Atomic& atomic, Index inputs, Index outputs) : atomic_(atomic), outputs_(outputs) {
    const auto reverse = [&atomic, inputs, outputs](const Vector& all) {
      const auto y = all.begin() + inputs, w = y + outputs;
      return attempt(inputs, [&] { return atomic.pullback({all.begin(), y}, {y, w}, {w, all.end()}); });
    };
    reverse_ =
        std::make_shared<Recorded>(reverse, std::vector{inputs, outputs, outputs}, std::vector{inputs});
  }

 private:
  void value(const Operands& x, Result* y) const override {
    double* next = y[0].matrix.assign(outputs_, 1, NAN).values.data();
    const auto code = [&] { return atomic_.values({x[0].values.begin(), x[0].values.end()}); };
    try {
      for (const Real& value : attempt(outputs_, code)) *next++ = value.value();
    } catch (const std::exception&) {  // there is nobody to tell
    }
  }
  bool is_dear() const override { return true; }
  Expressions pullback(const Expressions& x, const Expressions& y, const Expressions& w) const override {
    return call(reverse_, {x[0], y[0], w[0]});
  }

  const Atomic& atomic_;
  Index outputs_;
  std::shared_ptr<const Operation> reverse_;
};

// A series that stops when it has converged has far more, and would be recorded to its greatest length.
constexpr int most_masked_ways = 200;

// Constants stay as they are, so that options cost no branch. A way that raises gives NaN.
Vector masked(const VectorFunction& f, const Vector& x) {
  Vector numbers;
  for (const Real& each : x)
    if (each.depends_on_parameters()) numbers.push_back(each);
  int ways = 0;
  const auto code = [&](const Vector& variables) {
    if (++ways > most_masked_ways) fail(ErrorKind::type, "too many ways");
    Vector all = x;
    auto next = variables.begin();
    for (Real& each : all)
      if (each.depends_on_parameters()) each = *next++;
    try {
      return attempt([&] { return f(all); });
    } catch (Error& error) {
      if (error.kind == ErrorKind::runtime) error.kind = ErrorKind::value;  // that of Rf_error
      throw;
    }
  };
  const Callback callback = record_callback(code, numbers);
  const Formula& formula = callback.formula;
  numbers.insert(numbers.end(), callback.parameters.begin(), callback.parameters.end());
  numbers.resize(formula.graph.size());
  for (NodeId id = 0; id < formula.graph.size(); ++id) replay(formula.graph, id, numbers.data());
  Vector y;
  for (const NodeId id : formula.outputs) y.push_back(numbers[id]);
  return y;
}

}  // namespace

Vector call_masked(const char* name, const VectorFunction& f, const Vector& x) {
  if (linalg::is_constant(x) || !is_running() || session().unmasked.count(name)) return f(x);
  Vector plain;
  for (const Real& each : x) plain.push_back(each.value());
  // Here an error can be told, unless a callback is being led down a way that these values do not take.
  if (!is_in_callback()) f(plain);
  try {
    return masked(f, x);
  } catch (const Error&) {
    session().unmasked.insert(name);
    return f(x);
  }
}

Vector jacobian(const VectorFunction& f, const Vector& x) {
  Nest nest(x);
  Vector rows;
  for (const Real& y : f(nest.variables())) {
    poll_interrupt();
    const Vector row = nest.pullback({y}, {1});
    rows.insert(rows.end(), row.begin(), row.end());
  }
  return rows;
}

Vector call_atomic(const Atomic& atomic, const Vector& x) {
  const Vector y = atomic.values(x);  // here an error can be told
  if (y.empty() || linalg::is_constant(x)) return y;
  const auto inputs = static_cast<Index>(x.size()), outputs = static_cast<Index>(y.size());
  const auto formula = [&atomic, inputs, outputs](const Expressions& column) {
    return call(std::make_shared<AtomicFunction>(atomic, inputs, outputs), column);
  };
  return tmbpy::apply(atomic.name, {{inputs}}, {{outputs}}, formula, x);
}

}  // namespace tmbpy::tmb
