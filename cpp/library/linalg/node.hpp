// Matrix operations as single nodes of the tape.
#pragma once

#include <functional>
#include <memory>

#include "record/guards.hpp"
#include "tmbpy/function.hpp"
#include "tmbpy/linalg.hpp"

namespace tmbpy::linalg {

using Evaluation = MatrixFunction::Evaluation;

// Up to this size, a factorisation is shorter as scalar code, which the engine can also batch.
inline constexpr Index tiny_size = 4;

bool is_constant(const Vector& values);
std::vector<double> values_of(const Vector& values);

// Whether apply_node() may be given these inputs.
bool allows_node(const Vector& inputs);

using EvaluationMaker = std::function<std::unique_ptr<Evaluation>()>;

// Records one node, or just evaluates it if the inputs are constants. Calls with the same name and
// `structure` share one function, which is prepared once; so the engine can also merge those whose inputs are
// equal.
Vector apply_shared_node(const char* name, std::vector<Index> structure, Index output_count,
                         const std::function<EvaluationMaker()>& prepare, const Vector& inputs);

// The same, for the evaluation Operation(sizes...).
template <class Operation, class... Sizes>
Vector apply_node(const char* name, Index output_count, const Vector& inputs, Sizes... sizes) {
  const auto make = [=] { return std::make_unique<Operation>(sizes...); };
  return apply_shared_node(name, {sizes...}, output_count, [&] { return make; }, inputs);
}

Vector joined(Vector first, const Vector& second);
void require_square(Index rows, Index columns, const char* purpose);

// Applies a function of a square matrix to each of its independent diagonal blocks, whose rows need not be
// adjacent. That saves work, and keeps the zeros between them known, which a node would hide.
Matrix by_blocks(const Matrix& a, const std::function<Matrix(const Matrix&)>& function);

}  // namespace tmbpy::linalg
