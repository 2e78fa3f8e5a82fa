// An operation on matrices: its value, its pattern and its pullback. Nothing more is written for one. The
// pullback is made of operations in turn, so ir/subgraph.hpp derives every higher order from it.
#pragma once

#include <algorithm>
#include <any>

#include "ir/expression.hpp"
#include "numeric/dense/array.hpp"

namespace tmbpy {

// Which entries of an input the entry (i, j) of an output can change with.
enum class Reads : std::uint8_t { nothing, entry, mirror_entry, row, column, all };

struct Result {
  dense::Array matrix;
  std::any kept;  // for the operations that read this result, such as a factorisation
};

class Operands {
 public:
  Operands(const Result* results, NodeRange nodes) : results_(results), nodes_(nodes) {}

  Index size() const { return nodes_.size(); }
  const dense::Array& operator[](Index k) const { return results_[nodes_.first[k]].matrix; }
  template <class T>
  const T& kept(Index k) const {
    return std::any_cast<const T&>(results_[nodes_.first[k]].kept);
  }

 private:
  const Result* results_;
  NodeRange nodes_;
};

class Operation : public Callable {
 public:
  // Sets each of the results, which hold what the last call left. Where it is undefined, they are NaN.
  virtual void value(const Operands& x, Result* y) const = 0;
  virtual Reads pattern(Index /*input*/) const { return Reads::all; }
  // Whether its value may take long even for small matrices.
  virtual bool is_dear() const { return false; }
  // Whether calls that do not read each other are faster together, through values().
  virtual bool has_lanes() const { return false; }
  virtual void values(const std::vector<Operands>& x, const std::vector<Result*>& y) const {
    for (std::size_t k = 0; k < x.size(); ++k) value(x[k], y[k]);
  }
};

// An operation through which no derivative passes.
class Opaque : public Operation {
  Reads pattern(Index) const final { return Reads::nothing; }
  Expressions pullback(const Expressions&, const Expressions&, const Expressions&) const final { return {}; }
};

// The pullback of an operation that is a derivative by its first input, along each from `first_direction` on.
// Where such derivatives are symmetric, the weight is just one more direction, or takes the place of one.
inline Expressions pull_back_derivative(const std::shared_ptr<const Callable>& derivative,
                                        const Expressions& x, std::size_t first_direction,
                                        Expression weight) {
  Expressions parts(x.size());
  for (std::size_t k = first_direction; k <= x.size(); ++k) {
    Expressions inputs = x;
    inputs.resize(std::max(k + 1, x.size()));
    inputs[k] = weight;
    parts[k % x.size()] = call(derivative, inputs)[0];
  }
  return parts;
}

// Calls an operation that has no members. There is one object of it, so that equal calls are one node.
template <class Kind>
Expressions call(const Expressions& inputs) {
  static const std::shared_ptr<const Callable> only = std::make_shared<const Kind>();
  return call(only, inputs);
}

}  // namespace tmbpy
