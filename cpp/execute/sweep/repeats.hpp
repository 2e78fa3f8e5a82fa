// Finds the arithmetic that a graph repeats, whatever loops wrote it.
//
// Calls of functions split the nodes into stages, so that a recursion is left with only what feeds it. Smooth
// functions of one number within it count as arithmetic. The
// arithmetic of a stage is cut wherever few values are in use, as between the turns of a loop. Cuts depend on
// the nodes near them alone, so they fall in step again after a subject's end or a missing observation.
#pragma once

#include <string_view>

#include "execute/sweep/cone.hpp"
#include "numeric/lanes/runs.hpp"

namespace tmbpy {

// A body with its lines, and all that is known of its use.
struct KnownBody : Body {
  std::vector<BodyLine> own_lines;
  std::vector<std::uint16_t> outputs;  // the lines that are read from outside
  int highest_order = 0;               // of the sweeps that will run it
  Index repeat_count = 0;
  bool has_calls = false;
  int rank = -1;              // among those that are worth compiling, or -1
  KnownBody* turn = nullptr;  // while they are sought: the whole turn of a loop that tends to follow it
};

struct Repeats {
  struct Repeat {
    KnownBody* body;
    std::uint32_t first_line, first_input, first_constant;  // the first is a place in Cone::computed
  };

  Buffer<Repeat> all;
  Buffer<NodeId> inputs;
  Buffer<double> constants;
};

// How hard schedules will be used.
struct Demand {
  double fits = 0;         // how many they will serve
  int order = 0;           // of the highest sweep that a fit takes
  double vectors = 1;      // of four directions each, in a Hessian
  bool is_narrow = false;  // whether it is mostly one recursion, whose runs would be short
};

// Whether so many lines could repay the compiling of any body.
bool may_pay(const Demand& demand, Index line_count);

class RepeatFinder {
 public:
  // For cones with so many lines in all.
  RepeatFinder(const Graph& graph, const Demand& demand, Index line_count);

  // Sorts the computed nodes by stage.
  Repeats operator()(Cone& cone);
  // Whether the cones so far show that too little recurs, as when data choose every operation.
  bool is_fruitless() const;
  // After the last cone. Ranks the bodies that pay for their compiling, and gives them.
  std::vector<std::shared_ptr<KnownBody>> choose();

 private:
  // Gives where each stage ends. The even ones hold the arithmetic.
  std::vector<std::uint32_t> sort_by_stage(Cone& cone);
  void cut_stage(const Cone& cone, std::uint32_t begin, std::uint32_t end, Repeats& repeats);
  std::uint32_t length_of_turn(const Repeats& repeats) const;
  // After another repeat. Null unless a whole turn of a loop starts here.
  const Body* add_turn(const Cone& cone, std::uint32_t begin, std::uint32_t end, Repeats& repeats);
  // Writes `lines_`, and the inputs and constants of a repeat whose body is still to be found.
  Repeats::Repeat write_lines(const Cone& cone, std::uint32_t begin, std::uint32_t end, Repeats& repeats);
  KnownBody& add_repeat(Repeats::Repeat repeat, Repeats& repeats);

  // While stages are sought, the earliest and the latest that a node can have. Then the register that it last
  // had, and the last place that uses it.
  struct Marks {
    std::uint32_t first, last;
  };

  // Gives list[k], and asks for what a pass along the list in this direction will soon read.
  NodeId visit(const Buffer<NodeId>& list, std::size_t k, int direction) const;

  const Graph& graph_;
  const Demand demand_;
  const bool unrolls_;
  std::vector<bool> may_be_step_;  // of each of the graph's functions
  Buffer<Marks> marks_;
  std::vector<BodyLine> lines_;
  std::vector<std::uint32_t> lines_with_constants_;
  Index line_count_ = 0, familiar_count_ = 0;  // the second in bodies that had recurred often
  std::vector<std::shared_ptr<KnownBody>> bodies_;
  std::unordered_map<std::string_view, KnownBody*> by_lines_;
};

}  // namespace tmbpy
