// A solver's answers at some points, with the derivatives that have been asked for so far.
#pragma once

#include "numeric/dense/array.hpp"
#include "solve/solver.hpp"

namespace tmbpy::solve {

// A solver as a function of its variables, which are the inputs that vary.
struct Problem {
  // Inputs with equal `identities` are one number, as a limit and a parameter of the integrand may be.
  Problem(std::unique_ptr<const Solver> solver, const std::vector<bool>& varies,
          const std::vector<Index>& identities);

  // The input that a variable stands for in an output, or -1.
  Index input_of(int variable, Index output) const {
    return inputs[variable] >= 0 ? inputs[variable] : solver->own_input(output);
  }
  // Whether all the derivatives of an order are found and kept. Otherwise each direction that is asked for
  // takes a run.
  bool keeps(int order) const;

  std::unique_ptr<const Solver> solver;
  Roles roles;                // of each input: its variable, or role::plain
  std::vector<Index> inputs;  // of each variable, with -1 for the own inputs
  Roles free_roles;           // the same for any directions
  // Whether it has so few variables that one run on complete jets finds all the derivatives of an order.
  bool is_narrow;
};

class Expansion {
 public:
  using Directions = std::vector<const double*>;  // each has a number for every input

  // The points lie end to end.
  Expansion(std::shared_ptr<const Problem> problem, std::vector<double> points);

  bool is_of(const Problem& problem, const std::vector<double>& points) const;
  const double* values(Index point) const { return &tensors_[0][point * output_count_]; }
  Trouble trouble(Index point) const { return troubles_[point]; }

  // Sets y to the derivative of the outputs along the directions.
  void push(Index point, const Directions& directions, double* y);
  // Adds to x the gradient of the weighted sum of that.
  void pull(Index point, const double* weights, const Directions& directions, double* x);

 private:
  // Fills the inputs of a lane, or reads its outputs.
  using OnLane = std::function<void(Index problem, const Task& task, int lane)>;

  void run(const Jets& jets, const Roles& roles, Index count, const OnLane& fill, const OnLane& read) const;
  void fill_values(Index point, const Task& task, int lane) const;
  // Solves at some of the points on jets of an order, and keeps the orders from `lowest` on.
  void expand(int lowest, int order, const std::vector<Index>& points);
  void expand_by_lanes(int order, const std::vector<Index>& points);
  std::vector<Index> points_that(bool fail) const;
  // For each output, its derivatives of one order, as Jets::complete() has them.
  const double* tensor(Index point, int order);
  // For each variable and output, the derivative along the directions and by that variable. Or, unless
  // `by_each`, just along the directions.
  std::vector<double> along(Index point, const Directions& directions, bool by_each) const;
  // The weights with which the derivatives of their order make up that along the directions.
  void weigh(const Jets& jets, const Directions& directions, Index output);

  std::shared_ptr<const Problem> problem_;
  std::vector<double> points_;
  Index input_count_, output_count_, point_count_;
  int variable_count_;
  std::vector<Trouble> troubles_;
  std::vector<std::vector<double>> tensors_;  // by order
  unsigned known_orders_ = 0;                 // a bit for each
  std::vector<double> weights_, sums_;
};

}  // namespace tmbpy::solve
