// The batched part at one point, owned by one thread, which may call in others. Work is cut into fixed pieces
// and added in their order, so no result depends on the number of threads.
#pragma once

#include <atomic>

#include "execute/sweep/total.hpp"
#include "execute/terms/assembly.hpp"

namespace tmbpy {

class BatchEvaluator {
 public:
  // The arrays are laid out as the Coefficients are. Derivatives by the coefficients go to `sensitivities`.
  BatchEvaluator(const BatchedPart& part, int threads, double* coefficients, double* sensitivities);

  // Call the first before the coefficients change, and the second after. An entry of A that is not finite
  // would spoil the gradient even from a branch not taken. So it becomes 0, and its row of z becomes NaN in
  // its place.
  void restore_entries();
  void screen_entries();

  // Moves to u, and overwrites the gradient. If `nearby` is not null, ties are broken as they are there, in
  // this call and in those that follow.
  Total evaluate(const double* u, const InnerPoint* nearby, bool with_curvature, double* gradient);
  bool has_ties() const { return has_ties_; }
  // Adds each term to the place of one variable that it reads.
  void add_shares(double* shares) const;
  // These two move to u, and leave no gradient. The first adds each term to its home among the shares.
  void add_shares_at(const double* u, const std::int32_t* homes, double* shares);
  // The derivatives by u and by the coefficients of the sum in which each term has the weight of its home.
  void add_weighted_gradient(const double* u, const std::int32_t* homes, const double* weights, double* by_u);

  // These need the curvature. The first overwrites its output, and the second adds to its outputs.
  void assemble_hessian(const SymmetricPattern& pattern, const ProductList& list, double* hessian) {
    assembler_.assemble(pattern, list, curvatures_.data(), hessian);
  }
  // The derivatives of Σ weights × hessian, by u and by the coefficients.
  void add_hessian_derivatives(const SymmetricPattern& pattern, const ProductList& list,
                               const double* weights, const double* u, double* by_u);

  // The derivatives of f + directionᵀ ∇f by the coefficients.
  void add_gradient_derivatives(const double* u, const double* direction);

 private:
  struct Worker {
    Kernel::Scratch scratch;
    std::vector<Kernel::Stream> streams, nearby_streams;
    std::vector<double> outputs;              // chunk_size of each
    Buffer<double> moves, curvature_weights;  // of a chunk: A × direction, and the derivatives by B
  };

  template <class Job>
  void for_each_chunk(Job job);

  // `result` starts at the chunk's first row, and its inputs lie a `step` apart.
  void multiply_rows(const BatchedPart::Chunk& chunk, const InnerPoint& point, bool with_offsets,
                     double* result, Index step) const;
  void move_to(const BatchedPart::Chunk& chunk, const double* u);
  void add_transposed(const Buffer<double>& by_row, double* result);
  void set_input_streams(const BatchedPart::Chunk& chunk, Worker& worker);
  void add_row_streams(const BatchedPart::Chunk& chunk, Buffer<double>& rows, Worker& worker) const;
  // Runs one of the kernels that differentiate by z and c, and carries both on to the coefficients. For each
  // chunk it first calls prepare(its number, the worker). With `homes` it weighs each term.
  template <class Prepare>
  void add_derivatives(Kernel Batch::* kernel, const double* u, const double* direction, Prepare prepare,
                       const std::int32_t* homes = nullptr, const double* weights = nullptr);

  const BatchedPart& part_;
  int threads_;
  double *coefficients_, *sensitivities_;
  Assembler assembler_;
  std::vector<Worker> workers_;

  // By row: z, ∂f/∂z, and the derivative by z that a kernel last gave.
  Buffer<double> z_, slopes_, by_z_;
  Buffer<double> curvatures_, curvature_weights_;  // the second only for what no list of products gives
  std::vector<bool> is_undefined_;                 // by row, or empty if none is
  Buffer<double> terms_;
  std::vector<Index> first_terms_{0};               // by chunk
  std::vector<Total> totals_;                       // by chunk
  std::vector<double> column_sums_;                 // by chunk and varying column
  std::vector<std::pair<Index, double>> screened_;  // entries of A, with their values
  int most_varying_ = 0;
  std::atomic<bool> has_ties_ = false;
  const double* nearby_coefficients_ = nullptr;
  Buffer<double> nearby_z_;
};

}  // namespace tmbpy
