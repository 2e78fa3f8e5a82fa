// Makes one node of the tape from a formula on jets.
#pragma once

#include <algorithm>

#include "library/math/constants.hpp"
#include "library/math/jet.hpp"
#include "tmbpy/function.hpp"

namespace tmbpy::stats {

// Runs the formula over a block, with the arguments that are set in `active` as the jet's variables.
template <const auto& formula, int Variables, int Order, std::size_t... Argument>
void evaluate_on_jets(const Block& block, unsigned active, std::index_sequence<Argument...>) {
  using Jet = jets::Jet<Variables, Order>;
  constexpr int arity = sizeof...(Argument);
  constexpr auto powers = partial_orders[Variables];

  Jet arguments[arity];
  int argument_of[max_arity] = {};
  for (int k = 0, variable = 0; k < arity; ++k) {
    if ((active >> k & 1) == 0) continue;
    arguments[k] = Jet::variable(0, variable);
    argument_of[variable++] = k;
  }

  const int wanted = Order < 2 ? Jet::size : partial_count(Variables, block.order);
  double* outputs[Jet::size] = {};
  double factors[Jet::size] = {};
  for (int k = 0; k < wanted; ++k) {
    int times[max_arity] = {};
    for (int v = 0; v < Variables; ++v) times[argument_of[v]] = powers[k][v];
    outputs[k] = block.partials[partial_number(arity, times[0], times[1], times[2])];
    factors[k] = factorials[times[0]] * factorials[times[1]] * factorials[times[2]];
  }

  for (int i = 0; i < block.count; ++i) {
    ((arguments[Argument][0] = block.arguments[Argument][i]), ...);
    const bool defined = (!std::isnan(arguments[Argument].value()) && ...);
    const Jet result = defined ? formula(arguments[Argument]...) : Jet(NAN);
    for (int k = 0; k < wanted; ++k) outputs[k][i] = std::isnan(result[0]) ? NAN : factors[k] * result[k];
  }
}

// Picks the smallest jet that serves. Second order shares the code of third, which keeps the library small.
template <const auto& formula, int Arity, int Variables = Arity>
void evaluate_formula(const Block& block) {
  constexpr auto arguments = std::make_index_sequence<Arity>();
  const unsigned active = block.order == 0 ? 0 : block.active & ((1u << Arity) - 1);
  if (__builtin_popcount(active) < Variables) {
    for (int k = 1; k < partial_count(Arity, block.order); ++k)
      std::fill_n(block.partials[k], block.count, 0);
    if constexpr (Variables > 1) return evaluate_formula<formula, Arity, Variables - 1>(block);
    return evaluate_on_jets<formula, 1, 0>(block, 0, arguments);
  }
  if (block.order == 1) return evaluate_on_jets<formula, Variables, 1>(block, active, arguments);
  evaluate_on_jets<formula, Variables, 3>(block, active, arguments);
}

// Records formula(arguments...). The formula is a generic lambda, and never sees a NaN.
template <const auto& formula, class... Reals>
Real node(const char* name, const Reals&... arguments) {
  static const Function function{name, sizeof...(Reals), evaluate_formula<formula, sizeof...(Reals)>};
  return apply(function, arguments...);
}

}  // namespace tmbpy::stats
