// autodiff::, and the atomic functions for which a template gives the reverse code.
#include <algorithm>
#include <cmath>
#include <utility>

#include "frontends/tmb/session.hpp"
#include "record/nest.hpp"
#include "record/subgraphs.hpp"
#include "tmb/derivatives.hpp"

namespace tmbpy::tmb {
namespace {

using linalg::Vector;

// An operation that runs a template's code afresh at each point, since that may branch on the values. It
// takes columns and gives one for each of `sizes`; the code sees each lot joined end to end.
class Coded : public Operation {
 public:
  Coded(VectorFunction code, std::vector<Index> input_sizes, std::vector<Index> sizes)
      : code_(std::move(code)), input_sizes_(std::move(input_sizes)), sizes_(std::move(sizes)) {}

 private:
  Index output_count() const override { return static_cast<Index>(sizes_.size()); }

  void value(const Operands& x, Result* y) const override {
    Vector inputs;
    for (Index k = 0; k < x.size(); ++k) inputs.insert(inputs.end(), x[k].values.begin(), x[k].values.end());
    const Vector outputs = attempt(inputs);
    auto next = outputs.begin();
    for (const Index size : sizes_) {
      for (double& entry : y++->matrix.assign(size, 1).values)
        entry = next == outputs.end() ? NAN : next++->value();
    }
  }

  Expressions pullback(const Expressions& x, const Expressions&, const Expressions& w) const override {
    Expressions inputs = x;
    std::vector<Index> sizes = input_sizes_;
    std::vector<bool> has_weight;
    for (std::size_t k = 0; k < w.size(); ++k) {
      has_weight.insert(has_weight.end(), sizes_[k], !w[k].is_zero());
      if (w[k].is_zero()) continue;
      inputs.push_back(w[k]);
      sizes.push_back(sizes_[k]);
    }
    const auto reverse = [code = code_, has_weight](const Vector& all) {
      auto weight = all.end() - std::count(has_weight.begin(), has_weight.end(), true);
      Nest nest({all.begin(), weight});
      Vector weights;
      for (const bool is_given : has_weight) weights.push_back(is_given ? *weight++ : 0);
      return nest.pullback(code(nest.variables()), weights);
    };
    return call(std::make_shared<Coded>(reverse, sizes, input_sizes_), inputs);
  }

  // Code that runs from the tape has nobody to tell of an error, so it gives no values.
  Vector attempt(const Vector& inputs) const {
    Nest* const nest = Nest::innermost;
    WayOut way_out;
    if (setjmp(way_out.place)) {
      Nest::innermost = nest;
      return {};
    }
    try {
      return code_(inputs);
    } catch (const std::exception&) {
      return {};
    }
  }

  VectorFunction code_;
  std::vector<Index> input_sizes_, sizes_;
};

// The function itself, whose pullback is the template's reverse code.
class AtomicFunction final : public Coded {
 public:
  AtomicFunction(const Atomic& atomic, Index inputs, Index outputs)
      : Coded(atomic.values, {inputs}, {outputs}) {
    const auto reverse = [&atomic, inputs, outputs](const Vector& all) {
      const auto y = all.begin() + inputs, w = y + outputs;
      return atomic.pullback({all.begin(), y}, {y, w}, {w, all.end()});
    };
    reverse_ = std::make_shared<Coded>(reverse, std::vector{inputs, outputs, outputs}, std::vector{inputs});
  }

 private:
  Expressions pullback(const Expressions& x, const Expressions& y, const Expressions& w) const override {
    return call(reverse_, {x[0], y[0], w[0]});
  }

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
  if (y.empty() ||
      std::none_of(x.begin(), x.end(), [](const Real& each) { return each.depends_on_parameters(); }))
    return y;
  const auto inputs = static_cast<Index>(x.size()), outputs = static_cast<Index>(y.size());
  const auto formula = [&atomic, inputs, outputs](const Expressions& column) {
    return call(std::make_shared<AtomicFunction>(atomic, inputs, outputs), column);
  };
  return tmbpy::apply(atomic.name, {{inputs}}, {{outputs}}, formula, x);
}

}  // namespace tmbpy::tmb
