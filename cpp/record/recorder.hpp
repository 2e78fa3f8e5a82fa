// One recording on CppAD's tape. CppAD's state is static, so the caller must let only one exist at a time.
#pragma once

#include <memory>
#include <variant>
#include <vector>

#include "ir/subgraph.hpp"
#include "record/guard_list.hpp"
#include "record/linear_map.hpp"
#include "record/recording.hpp"
#include "tmbpy/error.hpp"

namespace tmbpy {

// What CppAD's own sweeps give: see Recorder::sweep.
struct Derivatives {
  double value;
  std::vector<double> gradient, hessian, third;
};

// Who reads a tape. A simulation needs each product of data and parameters on its own, and no guards. CppAD
// can sweep scalar code alone.
enum class Audience { planner, simulation, cppad };

class Recorder {
 public:
  // What an atomic operation on the tape stands for.
  using Callee = std::variant<const Function*, std::shared_ptr<const Subgraph>, LinearMap>;

  Recorder(const std::vector<double>& x, const std::vector<bool>& is_random, Audience audience);
  Recorder(const Recorder&) = delete;
  ~Recorder();

  const std::vector<Real>& variables() const { return variables_; }
  const Place& first_branch() const { return first_branch_; }

  // Notes where the model is when the tape reaches each of these ascending addresses.
  void watch(std::vector<std::uint32_t> addresses);
  const std::vector<Place>& watched_places() const { return watched_places_; }

  // Each of these ends the recording.
  Recording finish(const Real& objective, const std::vector<Real>& reports,
                   Buffer<NodeId>* nodes_by_address = nullptr);
  // The objective at `x`, its gradient, its Hessian H and, unless `weights` is empty, the gradient of
  // Σ weights × H. It shares nothing with the planner, for which it is the oracle.
  Derivatives sweep(const Real& objective, const std::vector<double>& x, const std::vector<double>& weights);

  // For the operations of Real.
  static Recorder* active() { return active_; }
  static void count_operation(std::uint32_t address) {
    if (++operation_count_ >= next_check_) check_progress(address);
  }
  static bool is_for(Audience audience) { return active_ && active_->audience_ == audience; }
  static Index random_effect_count() { return active_ ? active_->random_effect_count_ : 0; }
  Real call(const Function& function, const Real* arguments, double value);
  // `outputs` come with their values. `size` is the callee's own memory, counted in operations.
  void call(Callee callee, const std::vector<Real>& inputs, std::vector<Real>& outputs, std::size_t size = 0);
  void add_branch(const Real& step);

  GuardList guards;

 private:
  class Atomic;
  class Reader;

  static void check_progress(std::uint32_t newest);
  static Atomic& atomic();

  static inline thread_local Recorder* active_ = nullptr;
  static inline std::size_t operation_count_ = 0, next_check_ = 0;

  std::vector<bool> is_random_;
  Index random_effect_count_ = 0;
  Audience audience_;
  std::vector<Real> variables_;
  std::vector<Callee> callees_;     // by CppAD's call_id
  std::unique_ptr<Reader> reader_;  // unless CppAD is to sweep the tape itself
  std::vector<std::size_t> function_ids_;
  std::vector<Real> branches_;
  Place first_branch_;
  std::vector<std::uint32_t> watched_;
  std::vector<Place> watched_places_;
};

}  // namespace tmbpy
