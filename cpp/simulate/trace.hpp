// A Python model read as a recipe for its data.
//
// A trace is a recording in which observations are variables too, and each density leaves a site. Its graph
// says exactly what each first argument is made of, what the other arguments need, and what else the
// objective holds. The order in which the model happens to compute things plays no part.
#pragma once

#include <deque>
#include <functional>

#include "run/model.hpp"
#include "tmbpy/random.hpp"

namespace tmbpy::simulation {

using Numbers = std::vector<double>;

// One density, applied to one number or one vector.
struct Site {
  std::string name() const { return place.function; }

  bool is_discrete;
  // It may give fewer than `size` values, if its arguments are invalid.
  std::function<Numbers(const Numbers& arguments, stats::Generator&)> draw;
  bool is_stale = false;       // `draw` has built in the recorded values of variables that are drawn
  std::uint32_t position = 0;  // among the sites

  Place place = current_place();
  Index number = 0;  // of its first element, among all that the run has given to densities
  Index size = 1;
  // The variable's elements, and then the arguments, are `count` values from `first` on.
  Index first = 0, count = 0;
};

// What a model fills while it is traced.
struct Tracer {
  // Null unless the calling thread is tracing.
  static Tracer*& active();
  // Keeps the site, and returns its log density, marked as such on the tape.
  Real add(Site site, const std::vector<Real>& variable, const std::vector<Real>& arguments,
           const Real& log_density);
  stats::Generator generator_for(Index number) const;

  std::uint64_t seed = 0;
  // Then an elementwise density's formula is not recorded: its log density is given as a constant.
  bool is_brief = false;
  Index elements = 0;
  std::deque<Site> sites;
  Buffer<Real> values;  // the model adreports them last of all
};

// What an input is. A node has the roles of all that it depends on.
using Roles = std::uint8_t;
namespace role {
enum Role : Roles {
  fixed = 1,
  random = 2,
  observed = 4,
  held = 8,
  // The model draws these itself, or they are data to leave alone.
  given_effect = 16,
  given_data = 32,
  scalar = 64,
  density = 128,
};
inline constexpr Roles drawn = random | observed, given = given_effect | given_data;
inline constexpr Roles parameter = fixed | random | held | given_effect;
}  // namespace role

struct Inputs {
  Numbers values;
  std::vector<Roles> roles;
  std::vector<Index> arrays;  // numbers the array to which each belongs
  std::function<std::string(Index)> label;
};

[[noreturn]] void refuse(std::string message, const Place& place = {});

class Trace {
 public:
  struct Term {
    NodeId node;
    double weight;
  };
  // The model is what the graph says only while this node keeps its value, or for a mask its truth.
  struct Condition {
    NodeId node;
    double value;
    bool is_mask;
    NodeId term = no_node;  // the term written by hand that jumps here, if that is what it is
  };

  Trace(const Model& model, Inputs inputs, std::uint64_t seed);

  const Graph& graph() const { return recording_.graph; }
  NodeId input_count() const { return static_cast<NodeId>(inputs.values.size()); }
  NodeRange variable(const Site& site) const;
  NodeRange arguments(const Site& site) const;
  Roles roles_of(NodeRange nodes) const;
  bool calls(NodeId id, const Function& function) const;

  // Sets values[id] from those of its operands.
  void evaluate(NodeId id);
  // The derivative of a node at those values, by one of its operands or by two. NaN for a matrix operation.
  double partial(NodeId id, int by, int again_by = -1) const;
  // Marks the nodes, and all that they depend on.
  std::vector<bool> ancestors(const std::vector<NodeId>& nodes) const;
  // Marks the nodes that pass the test, and all that depend on them.
  std::vector<bool> descendants(const std::function<bool(NodeId)>& is_source) const;
  // The first input with one of these roles on which the node depends.
  NodeId find_input(NodeId id, Roles wanted) const;
  // In a first argument such as (log(y) - mu) / sd, the part that holds the data: log(y). Else no_node.
  // `is_offset` is set if parameters are added to it, which is how a prediction uses a covariate.
  NodeId subject(NodeId id, Roles data, bool* is_offset = nullptr) const;

  // For messages: the name of an input, and the line that computes a node, which takes two more recordings.
  std::string label(NodeId input) const { return inputs.label(input); }
  Place locate(NodeId node) const;
  // Whether the model raises an error at the present values of the inputs.
  bool is_rejected() const;

  Inputs inputs;
  Tracer tracer;
  std::vector<Roles> roles;
  Numbers values;
  // The objective is Σ weights × log density of each site, plus these terms, plus a constant.
  Numbers weights;
  std::vector<Term> terms;
  std::vector<Condition> conditions;

 private:
  void record(std::uint64_t seed, bool is_brief);
  bool needs_formulas() const;
  void split_objective();
  void note_jumps();

  const Model& model_;
  Recording recording_{Graph(0), {}, 0, {}, {}, {}};
  const NodeId* site_nodes_ = nullptr;
};

}  // namespace tmbpy::simulation
