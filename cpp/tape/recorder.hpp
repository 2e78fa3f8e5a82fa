// One recording on CppAD's tape. CppAD's state is static, so the caller must let only one exist at a time.
#pragma once

#include <memory>
#include <vector>

#include "tape/recording.hpp"
#include "tmbpy/error.hpp"

namespace tmbpy {

// What CppAD's own sweeps give: see Recorder::sweep.
struct Derivatives {
  double value;
  std::vector<double> gradient, hessian, third;
};

class Recorder {
 public:
  Recorder(const std::vector<double>& x, const std::vector<bool>& is_random, bool allow_matrix_nodes);
  Recorder(const Recorder&) = delete;
  ~Recorder();

  const std::vector<Real>& variables() const { return variables_; }
  const Place& first_branch() const { return first_branch_; }

  // Each of these ends the recording.
  Recording finish(const Real& objective, const std::vector<Real>& reports);
  // The objective at `x`, its gradient, its Hessian H and, unless `weights` is empty, the gradient of
  // Σ weights × H. It shares nothing with the planner, for which it is the oracle.
  Derivatives sweep(const Real& objective, const std::vector<double>& x, const std::vector<double>& weights);

  // For the operations of Real.
  static Recorder* active() { return active_; }
  static void count_operation() {
    if (++operation_count_ % (1 << 16) == 0) check_progress();
  }
  bool allows_matrix_nodes() const { return allow_matrix_nodes_; }
  Real call(const Function& function, const Real* arguments, double value);
  void call(std::shared_ptr<const MatrixFunction> function, const std::vector<Real>& inputs,
            std::vector<Real>& outputs);
  void add_branch(const Real& step);

 private:
  class Atomic;
  class Reader;

  // What an atomic operation on the tape stands for: one of the two.
  struct Callee {
    const Function* function;
    std::shared_ptr<const MatrixFunction> matrix_function;
  };

  static void check_progress();
  static Atomic& atomic();

  static inline Recorder* active_ = nullptr;
  static inline std::size_t operation_count_ = 0;

  std::vector<bool> is_random_;
  bool allow_matrix_nodes_;
  std::vector<Real> variables_;
  std::vector<Callee> callees_;  // by CppAD's call_id
  std::vector<std::size_t> function_ids_;
  std::vector<Real> branches_;
  Place first_branch_;
};

}  // namespace tmbpy
