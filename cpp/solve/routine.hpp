// A formula that solvers evaluate on jets, in lanes.
#pragma once

#include <map>
#include <optional>
#include <utility>

#include "execute/kernel/kernel.hpp"
#include "ir/formula.hpp"
#include "ir/frame.hpp"
#include "solve/jets.hpp"

namespace tmbpy::solve {

// The code of a formula for one kind of jets.
struct Program {
  explicit Program(const Formula& lifted);

  Nodes rows;                    // of the inputs, those that it reads
  Formula formula{0};            // of those
  std::optional<Kernel> kernel;  // unless it holds an application, and so runs one lane at a time
};

// A formula with the programs that have been made of it. Threads share it.
class Routine {
 public:
  // There is one for equal formulas, so that each program is made once.
  static std::shared_ptr<const Routine> of(Formula formula);
  explicit Routine(Formula formula) : formula(std::move(formula)) {}

  std::shared_ptr<const Program> program(const Jets& jets, const Roles& roles) const;

  const Formula formula;

 private:
  // It only grows, and needs no lock that a fork could leave held.
  using Programs = std::map<std::vector<int>, std::shared_ptr<const Program>>;
  mutable std::shared_ptr<const Programs> programs_ = std::make_shared<const Programs>();
};

using SharedRoutine = std::shared_ptr<const Routine>;

// A routine with the places of its inputs, for one thread.
class Runner {
 public:
  // Some consecutive numbers. Without roles, those that have derivatives have any.
  struct Source {
    Source(const Numbers& numbers) : Source(numbers, 0, numbers.size()) {}
    Source(const Numbers& numbers, Index first, Index count, const int* roles = nullptr)
        : numbers(numbers), first(first), count(count), roles(roles) {}

    const Numbers& numbers;
    Index first, count;
    const int* roles;
  };

  // Without roles, the outputs have all their parts.
  Runner(const Routine& routine, const Jets& jets, std::initializer_list<Source> inputs,
         const Roles& outputs = {});

  // Gives the first `lane_count` lanes of the outputs, from row `y` on.
  void run(double* y, int lane_count);
  void run(const Numbers& y) { run(y.row(), y.lane_count); }

 private:
  void run_lane(int lane);

  std::shared_ptr<const Program> program_;
  int stride_;
  std::vector<Kernel::Stream> streams_;
  Kernel::Scratch scratch_;
  std::vector<double> values_;
  std::map<const Subgraph*, Frame> frames_;
};

// A routine's values for one problem at a time, as a search needs them.
class Probe {
 public:
  // Its inputs are the variables, and then the first of the numbers `x`.
  Probe(const Routine& routine, Index variable_count, const Numbers& x);

  void choose(int lane);
  const std::vector<double>& operator()(const double* variables);

 private:
  const Numbers& x_;
  const Index variable_count_;
  const Numbers inputs_, outputs_;
  Runner runner_;
  std::vector<double> values_;
};

// y = start + Σ factors[k] × rows[k], over `length` numbers. `start` may be null, or y itself.
inline void combine(double* y, const double* start, std::initializer_list<const double*> rows,
                    std::initializer_list<double> factors, Index length) {
  lanes().row_loops.combine(y, start, rows.begin(), factors.begin(), static_cast<int>(rows.size()), length);
}

}  // namespace tmbpy::solve
