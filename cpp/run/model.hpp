// A compiled model with its inputs, and the ways to run it.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "base/error.hpp"
#include "record/recorder.hpp"
#include "tmbpy/context.hpp"

namespace tmbpy {

struct Parameter {
  Input start;
  std::vector<Index> positions;  // of each entry among the free parameters, or -1 to hold it at its start
};

struct NamedArray {
  std::string name;
  Shape shape;
  std::vector<double> values;
};

struct Run {
  double value = 0;
  std::optional<Blame> fault;
  std::vector<NamedArray> reports, adreports;
};

struct Tape {
  Run run;
  Index branch_count;
  Blame first_branch;
  std::optional<Recording> recording;
};

// Immutable. Runs take turns, since CppAD's state is static and a model may have statics too.
class TMBPY_API Model {
 public:
  using Data = std::map<std::string, std::shared_ptr<const Input>>;

  Model(const std::string& library, Data data, std::vector<Parameter> parameters,
        std::vector<bool> is_random);

  std::vector<std::string> parameter_order(const std::vector<double>& x) const;
  Run run(const std::vector<double>& x, bool simulate, std::uint64_t seed) const;
  // `tilted` is empty, or gives each adreported value r a fixed effect ε; where true, ε r joins the
  // objective.
  Tape record(std::vector<double> x, const std::vector<bool>& tilted) const;
  // Where the model computes some nodes of its graph, which `choose` picks in ascending order.
  std::vector<Blame> locate(const std::vector<double>& x,
                            const std::function<std::vector<NodeId>(Recording&)>& choose) const;
  Derivatives cppad_derivatives(const std::vector<double>& x, const std::vector<double>& at,
                                const std::vector<double>& weights) const;

 private:
  class Pass;

  void check_size(const std::vector<double>& x) const;
  Tape record_once(const std::vector<double>& x, const std::vector<bool>& tilted) const;

  decltype(&tmbpy_model) entry_;
  Data data_;
  std::vector<Parameter> parameters_;
  std::vector<bool> is_random_;
};

}  // namespace tmbpy
