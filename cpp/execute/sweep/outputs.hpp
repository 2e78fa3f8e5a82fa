// Values that a model gives beside its objective, as functions of all the free parameters x.
#pragma once

#include "execute/sweep/sweep.hpp"

namespace tmbpy {

class Outputs {
 public:
  // Takes a row's number, its count of entries, their columns and their values. False ends the visit.
  using RowVisitor = std::function<bool(Index, Index, const std::int32_t*, const double*)>;

  Outputs(const Schedule& schedule, const std::vector<double>& x);

  std::vector<double> values() const;
  // J × directions, both column-major, where J is the Jacobian.
  std::vector<double> tangents(const std::vector<double>& directions, Index count);
  // Jᵀ weights.
  std::vector<double> gradient(const std::vector<double>& weights);
  // Each row of J, as a sparse vector over the entries k of x with columns[k] >= 0. A row costs only what its
  // output needs. False if the visit was ended.
  bool for_each_row(const std::vector<std::int32_t>& columns, const RowVisitor& visit);

 private:
  void break_ties();

  const Schedule& schedule_;
  std::size_t input_count_;
  Sweep sweep_;
};

}  // namespace tmbpy
