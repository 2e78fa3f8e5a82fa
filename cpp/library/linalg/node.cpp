#include "library/linalg/node.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <string_view>
#include <unordered_map>

#include "numeric/sparse/elimination.hpp"
#include "tmbpy/error.hpp"

namespace tmbpy::linalg {
namespace {

// Skips the work for a zero direction or weight, so that a node in a branch not taken passes on no NaN.
class SkippingZeros final : public Evaluation {
 public:
  SkippingZeros(std::unique_ptr<Evaluation> inner, Index inputs, Index outputs)
      : inner_(std::move(inner)), inputs_(inputs), outputs_(outputs) {}

  void forward(const double* x, double* y) override { inner_->forward(x, y); }
  void tangent(const double* dx, double* dy) override {
    if (any(dx, inputs_)) return inner_->tangent(dx, dy);
    std::fill_n(dy, outputs_, 0.0);
  }
  void reverse(const double* weights, double* gradient) override {
    if (any(weights, outputs_)) return inner_->reverse(weights, gradient);
    std::fill_n(gradient, inputs_, 0.0);
  }
  void curvature(const double* weights, const double* dx, double* product) override {
    if (any(weights, outputs_) && any(dx, inputs_)) return inner_->curvature(weights, dx, product);
    std::fill_n(product, inputs_, 0.0);
  }

 private:
  static bool any(const double* values, Index count) {
    return std::any_of(values, values + count, [](double value) { return value != 0; });
  }

  std::unique_ptr<Evaluation> inner_;
  Index inputs_, outputs_;
};

class Node final : public MatrixFunction {
 public:
  Node(const char* name, std::vector<Index> structure, Index inputs, Index outputs, EvaluationMaker make)
      : name_(name),
        structure_(std::move(structure)),
        inputs_(inputs),
        outputs_(outputs),
        make_(std::move(make)) {}

  const char* name() const override { return name_; }
  Index output_count() const override { return outputs_; }
  std::unique_ptr<Evaluation> evaluation() const override {
    return std::make_unique<SkippingZeros>(make_(), inputs_, outputs_);
  }
  bool is(std::string_view name, const std::vector<Index>& structure) const {
    return name == name_ && structure == structure_;
  }

 private:
  const char* name_;
  std::vector<Index> structure_;
  Index inputs_, outputs_;
  EvaluationMaker make_;
};

// The functions that this thread has made and some tape still holds, by their number of inputs.
thread_local std::unordered_map<Index, std::vector<std::weak_ptr<const Node>>> living_nodes;

// The rows of each connected part of a square matrix's graph, ascending.
sparse::Lists<Index> connected_parts(const Matrix& a) {
  std::vector<Index> leader(a.rows), number(a.rows);
  std::iota(leader.begin(), leader.end(), 0);
  const auto find = [&](Index i) {
    while (leader[i] != i) i = leader[i] = leader[leader[i]];
    return i;
  };
  Index count = a.rows;
  for (Index j = 0; j < a.rows && count > 1; ++j) {
    for (Index i = 0; i < a.rows; ++i) {
      if (is_zero(a(i, j)) || find(i) == find(j)) continue;
      leader[find(i)] = find(j);
      --count;
    }
  }
  for (Index i = 0, next = 0; i < a.rows; ++i)
    if (leader[i] == i) number[i] = next++;
  return sparse::collect<Index>(count, [&](auto add) {
    for (Index i = 0; i < a.rows; ++i) add(number[find(i)], i);
  });
}

}  // namespace

bool is_constant(const Vector& values) {
  return std::none_of(values.begin(), values.end(), [](const Real& x) { return x.depends_on_parameters(); });
}

std::vector<double> values_of(const Vector& values) {
  std::vector<double> result(values.size());
  std::transform(values.begin(), values.end(), result.begin(), [](const Real& x) { return x.value(); });
  return result;
}

bool allows_node(const Vector& inputs) { return is_constant(inputs) || wants_matrix_node(inputs); }

Vector apply_shared_node(const char* name, std::vector<Index> structure, Index output_count,
                         const std::function<EvaluationMaker()>& prepare, const Vector& inputs) {
  const auto input_count = static_cast<Index>(inputs.size());
  auto& known = living_nodes[input_count];
  known.erase(std::remove_if(known.begin(), known.end(), [](const auto& node) { return node.expired(); }),
              known.end());
  for (const auto& candidate : known)
    if (const auto node = candidate.lock(); node && node->is(name, structure))
      return tmbpy::apply(node, inputs);
  const auto node =
      std::make_shared<const Node>(name, std::move(structure), input_count, output_count, prepare());
  known.push_back(node);
  return tmbpy::apply(node, inputs);
}

Vector joined(Vector first, const Vector& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

void require_square(Index rows, Index columns, const char* purpose) {
  if (rows != columns)
    fail(ErrorKind::value, "%s needs a square matrix, not one of shape (%td, %td)", purpose, rows, columns);
}

Matrix by_blocks(const Matrix& a, const std::function<Matrix(const Matrix&)>& function) {
  const sparse::Lists<Index> parts = connected_parts(a);
  if (parts.size() == 1) return function(a);
  Matrix result(a.rows, a.rows);
  for (Index part = 0; part < parts.size(); ++part) {
    const sparse::Span<Index> rows = parts[part];
    Matrix block(rows.size(), rows.size());
    for (Index j = 0; j < rows.size(); ++j)
      for (Index i = 0; i < rows.size(); ++i) block(i, j) = a(rows[i], rows[j]);
    block = function(block);
    for (Index j = 0; j < rows.size(); ++j)
      for (Index i = 0; i < rows.size(); ++i) result(rows[i], rows[j]) = block(i, j);
  }
  return result;
}

}  // namespace tmbpy::linalg
