// A compiled model with its inputs, and the ways to run it.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "library/linalg/transforms/shelf.hpp"
#include "record/recorder.hpp"
#include "run/labels.hpp"
#include "run/library.hpp"
#include "run/one_step.hpp"

namespace tmbpy {

struct Parameter {
  Input start;
  std::vector<Index> positions;  // of each entry among the free parameters, or -1 to hold it at its start
};

struct Run {
  using Reports = std::vector<std::pair<std::string, Report>>;

  double value = 0;
  std::optional<Blame> fault;
  Reports reports, adreports;
};

struct Tape : Run {
  Index branch_count;
  Place first_branch;
  std::optional<Recording> recording;
};

// All that a model is given.
struct Given {
  std::map<std::string, std::shared_ptr<Input>> data;
  std::vector<Parameter> parameters;
  std::vector<bool> is_random;  // for each free parameter
  std::map<std::string, InputLabels> labels;
  std::optional<OneStep> one_step;
};

// Immutable. Runs take turns, since CppAD's state is static and a model may have statics too.
class TMBPY_API Model {
 public:
  Model(const Library& library, Given given);

  std::vector<std::string> parameter_order(const std::vector<double>& x) const;
  Run run(const std::vector<double>& x, bool simulate, std::uint64_t seed) const;
  // `tilted` is empty, or gives each adreported value r a fixed effect ε; where true, ε r joins the
  // objective.
  Tape record(std::vector<double> x, const std::vector<bool>& tilted,
              Audience audience = Audience::planner) const;
  // Where the model computes some nodes of its graph, which `choose` picks in ascending order.
  std::vector<Place> locate(const std::vector<double>& x,
                            const std::function<std::vector<NodeId>(Recording&)>& choose,
                            Audience audience = Audience::planner) const;
  Derivatives cppad_derivatives(const std::vector<double>& x, const std::vector<double>& at,
                                const std::vector<double>& weights) const;

 private:
  class Pass;

  // Checks that `x` has the size of the free parameters, and waits until no other model runs.
  std::unique_lock<std::timed_mutex> begin(const std::vector<double>& x) const;
  Tape record_once(const std::vector<double>& x, const std::vector<bool>& tilted, Audience audience) const;

  const Library& library_;
  Given given_;
  std::shared_ptr<linalg::Shelf> shelf_ = std::make_shared<linalg::Shelf>();
};

}  // namespace tmbpy
