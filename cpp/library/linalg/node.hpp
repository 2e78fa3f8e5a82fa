// When a matrix operation is one node of the tape, and how it gets there.
#pragma once

#include <functional>

#include "library/operations/operations.hpp"
#include "numeric/sparse/elimination.hpp"
#include "record/guards.hpp"
#include "record/subgraphs.hpp"
#include "tmbpy/linalg.hpp"

namespace tmbpy::linalg {

// Up to this size, a factorisation is shorter as scalar code, which the engine can also batch.
inline constexpr Index tiny_size = 4;
// So is one without pivoting up to this size, where scalar code is compiled with the loop that holds it.
inline constexpr Index small_size = 8;

bool is_constant(const Vector& values);
bool is_random(const Vector& values);
bool is_finite(const Vector& values);
std::vector<double> values_of(const Vector& values);

// Whether a node is better than scalar code, which would take `work` multiplications for each number that
// the node reads or gives.
bool repays_node(bool is_random, double work);
// The same for the factorisation of a matrix.
bool repays_node(const Matrix& a);
// The multiplications of that for each entry. They are few in a band, whose zeros scalar code keeps.
double factorization_work(const Matrix& a);

inline Layout layout_of(const Matrix& a) { return {a.rows, a.columns}; }
Vector joined(Vector first, const Vector& second);
Vector packed_lower(const Matrix& a);
// The matrices that lie one after another among the numbers.
std::vector<Matrix> matrices_of(const Vector& numbers, const Layouts& layouts);
void require_square(Index rows, Index columns, const char* purpose);

// What messages call a result that is not finite, where the matrix itself is at fault.
inline constexpr char singular_solve[] = "the solution for a singular matrix",
                      singular_determinant[] = "the log-determinant of a singular matrix",
                      indefinite_factor[] = "the factor of a matrix that is not positive definite";
// `result`, blamed on one of those if it is not finite and that `is_cause`.
Real blamed(Real result, bool is_cause, const char* cause);
// A node whose failure on finite numbers can have only that cause.
using tmbpy::apply;
Vector apply(const char* name, const Layouts& inputs, const Layouts& outputs,
             const Subgraph::Formula& formula, const Vector& numbers, const char* cause);

// Whether an Inversion serves a matrix best, and its results, which share one node however often they are
// asked for.
bool repays_inversion(const Matrix& a);
Vector apply_inversion(const Matrix& a, const char* cause);

// The same for a formula that is built on a sparse pattern. That may be large, so it lives only as long as
// the tapes that call it, or until the next such call.
struct OnPattern {
  std::vector<Index> pattern;
  Layouts inputs, outputs;
};
Vector apply(const char* name, OnPattern structure, const std::function<Subgraph::Formula()>& make,
             const Vector& numbers, const char* cause);

// The rows of each of a square matrix's independent diagonal blocks, which need not be adjacent. Taking them
// one at a time saves work, and keeps the zeros between them known, which a node would hide.
sparse::Lists<Index> connected_parts(const Matrix& a);
sparse::Lists<Index> connected_parts(const SparseMatrix& a);
Matrix diagonal_block(const Matrix& a, sparse::Span<Index> rows);
Matrix by_blocks(const Matrix& a, const std::function<Matrix(const Matrix&)>& function);

}  // namespace tmbpy::linalg
