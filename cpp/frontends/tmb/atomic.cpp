// autodiff::, and the atomic functions for which a template gives the reverse code.
#include <cmath>

#include "frontends/tmb/session.hpp"
#include "library/linalg/node.hpp"
#include "record/nest.hpp"
#include "record/recorded.hpp"
#include "record/subgraphs.hpp"
#include "tmb/derivatives.hpp"

namespace tmbpy::tmb {
namespace {

using linalg::Vector;

// Runs a template's code from the tape, where there is no run for it to abandon. It throws instead.
template <class Code>
Vector attempt(Index count, const Code& code) {
  Nest* const nest = Nest::innermost;
  WayOut way_out;
  if (setjmp(way_out.place)) {
    Nest::innermost = nest;
    std::rethrow_exception(way_out.reason);
  }
  Vector values = code();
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

}  // namespace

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
