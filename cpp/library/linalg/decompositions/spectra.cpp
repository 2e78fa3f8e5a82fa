// Eigenvalues and singular values.
#include <cmath>

#include "library/linalg/decompositions/survey.hpp"
#include "library/linalg/node.hpp"
#include "library/operations/decompositions.hpp"
#include "tmbpy/decompositions.hpp"

namespace tmbpy::linalg {
namespace {

constexpr char repeated_eigenvalue[] = "the eigenvector of a repeated eigenvalue",
               repeated_singular_value[] = "the vector of a repeated singular value";

struct Spectrum {
  std::vector<Matrix> parts;
  bool has_repeats;
};

// Without a survey, or without parameters, any number of repeats counts as lasting.
RepeatSurvey* survey_of(const Vector& numbers) {
  return is_constant(numbers) ? nullptr : RepeatSurvey::current();
}

// Records a formula that is also told the number of lasting repeats, and also gives the number found.
Spectrum decompose(const char* name, Layout input, Layouts outputs, const Subgraph::Formula& formula,
                   const Vector& numbers, const char* cause, bool allows_repeats = true) {
  RepeatSurvey* survey = survey_of(numbers);
  const double lasting = !allows_repeats ? 0 : survey ? survey->lasting() : 1e18;
  outputs.emplace_back();
  const Vector results = apply(name, {input, {}}, outputs, formula, joined(numbers, {lasting}), cause);
  if (survey) survey->note(results.back().value());
  return {matrices_of(results, outputs), results.back().value() > 0};
}

}  // namespace

Eigensystem symmetric_eigen(const Matrix& a, bool as_scipy) {
  require_square(a.rows, a.columns, "an eigenvalue");
  if (a.rows <= 1) return {{a.rows, 1, a.values}, identity(a.rows)};
  const auto formula = [=](const Expressions& x) {
    return operations::symmetric_eigen(x[0], x[1], as_scipy);
  };
  const auto parts =
      decompose(as_scipy ? "SciPy's symmetric eigenvalues" : "symmetric eigenvalues", Layout::lower(a.rows),
                {{a.rows}, layout_of(a)}, formula, packed_lower(a), repeated_eigenvalue)
          .parts;
  return {parts[0], parts[1]};
}

ComplexEigensystem general_eigen(const Matrix& a, bool wants_vectors) {
  require_square(a.rows, a.columns, "an eigenvalue");
  const Index n = a.rows;
  const Eigensystem empty{{n, 1}, {n, wants_vectors ? n : 0}};
  if (n <= 1) return {{{n, 1, a.values}, wants_vectors ? identity(n) : empty.vectors}, empty};
  const auto search = [](const Expressions& x) { return operations::general_eigen(x[0], x[1]); };
  // Pair by pair, a repeated value has its derivatives to second order, which random effects would exceed.
  const bool allows_repeats = !is_random(a.values) || !RepeatSurvey::current();
  const auto [found, has_repeats] =
      decompose("search for eigenvalues", layout_of(a), {{n, 2}, {n, 2 * n}, {n}}, search, a.values,
                repeated_eigenvalue, allows_repeats);
  const bool may_repeat = has_repeats && allows_repeats;
  const auto follow = [=](const Expressions& x) {
    return operations::eigenpair(x[0], x[1], x[2], x[3], may_repeat);
  };
  const bool varies = !is_constant(a.values);
  ComplexEigensystem result{empty, empty};
  for (Index j = 0; j < n; ++j) {
    const auto first = found[1].values.begin() + 2 * n * j;
    const Real& health = found[2](j, 0);
    Vector pair = joined({found[0](j, 0), found[0](j, 1)}, {first, first + 2 * n});
    if (varies) {
      pair = apply(may_repeat ? "eigenvalue among repeated ones" : "eigenvalue",
                   {layout_of(a), {1, 2}, {n, 2}, {}}, {{1, 2}, {n, 2}}, follow,
                   joined(joined(a.values, pair), {health}));
    }
    result.real.values(j, 0) = pair[0], result.imaginary.values(j, 0) = pair[1];
    if (!wants_vectors) continue;
    Real squares = 0;
    for (Index i = 0; i < 2 * n; ++i) squares += pair[2 + i] * pair[2 + i];
    const Real scale = varies ? health / sqrt(squares) : 1;
    for (Index i = 0; i < n; ++i) {
      result.real.vectors(i, j) = scale * pair[2 + i];
      result.imaginary.vectors(i, j) = scale * pair[2 + n + i];
    }
  }
  return result;
}

SingularValues singular_values(const Matrix& a) {
  const Index k = std::min(a.rows, a.columns);
  if (k == 0) return {{a.rows, 0}, {0, 1}, {a.columns, 0}};
  const bool may_repeat = survey_of(a.values) && survey_of(a.values)->lasting() > 0;
  const auto formula = [=](const Expressions& x) {
    return operations::singular_values(x[0], x[1], may_repeat);
  };
  const auto parts = decompose(may_repeat ? "repeated singular values" : "singular values", layout_of(a),
                               {{a.rows, k}, {k}, {a.columns, k}}, formula, a.values, repeated_singular_value)
                         .parts;
  return {parts[0], parts[1], parts[2]};
}

PseudoInverse pseudo_inverse(const Matrix& a, double relative, double absolute) {
  if (a.values.empty()) return {{a.columns, a.rows}, 0};
  if (a.rows < a.columns) {
    const PseudoInverse tall = pseudo_inverse(transpose(a), relative, absolute);
    return {transpose(tall.inverse), tall.rank};
  }
  // The operation's derivatives hold only if what it drops is mere rounding, and those of the third order
  // only if it drops nothing.
  constexpr double rounding = 1e-10;
  if ((relative <= rounding && absolute == 0) || is_constant(a.values)) {
    const auto formula = [](const Expressions& x) { return operations::pseudo_inverse(x[0], x[1]); };
    const Layouts outputs{{a.columns, a.rows}, {}};
    const auto parts = matrices_of(apply("pseudo-inverse", {layout_of(a), {2}}, outputs, formula,
                                         joined(a.values, {relative, absolute})),
                                   outputs);
    if (!is_random(a.values) || parts[1](0, 0).value() == a.columns) return {parts[0], parts[1](0, 0)};
  }
  auto [u, values, v] = singular_values(a);
  Real rank = 0;
  for (Index j = 0; j < values.rows; ++j) {
    const Real kept = less(relative * values(0, 0) + absolute, values(j, 0));
    rank += kept;
    for (Index i = 0; i < u.rows; ++i) u(i, j) = where(kept, u(i, j), 0);
    for (Index i = 0; i < v.rows; ++i) v(i, j) = where(kept, v(i, j) / values(j, 0), 0);
  }
  return {multiply(v, transpose(u)), rank};
}

}  // namespace tmbpy::linalg
