#include "execute/general/general_part.hpp"

#include <algorithm>
#include <numeric>

#include "analysis/limits.hpp"
#include "base/disjoint_sets.hpp"
#include "execute/sweep/rows.hpp"
#include "tmbpy/error.hpp"

namespace tmbpy {
namespace {

// In operations. The numbers of such a piece fit in the second-level cache.
constexpr Index piece_size = 12'000;
// It may be so many times as large, for its large components to fill the lanes.
constexpr Index side_by_side = 4, large_component = piece_size / 32;
// Pieces each compute the shallow nodes that they need. If that adds more than this share, there is one
// piece.
constexpr double most_duplication = 0.25;
// In a large model with so few parameters, or so few effects in each separate part, sweeping them all costs
// less than finding the Hessian's pattern.
constexpr std::size_t few_parameters = 32, few_effects = 4;
constexpr Index many_operations = 100'000;

struct Partition {
  std::vector<std::vector<std::uint32_t>> pieces;  // of summands
  Index operation_count = 0, largest_component = 0;
};

// Summands that share a deep node are in one component, and consecutive components fill a piece.
Partition partition(const Graph& graph, const Dependence& dependence, const Buffer<bool>& varies,
                    const std::vector<NodeId>& summands) {
  DisjointSets components(summands.size());
  Buffer<std::uint32_t> owners(*std::max_element(summands.begin(), summands.end()) + 1, no_node);
  const auto claim = [&](NodeId id, std::uint32_t summand) {
    if (owners[id] == no_node) {
      owners[id] = summand;
    } else if (owners[id] != summand && id < dependence.size() &&
               dependence.depth(id) > Dependence::shallow) {
      owners[id] = components.join(owners[id], summand);
    }
  };
  for (std::uint32_t k = 0; k < summands.size(); ++k) claim(summands[k], k);
  std::vector<Index> sizes(summands.size());
  std::vector<bool> has_solver(summands.size());
  std::uint32_t latest = 0;
  Index uncounted = 0;  // of its nodes
  for (auto id = static_cast<NodeId>(owners.size()); id-- > 0;) {
    if (owners[id] == no_node || !varies[id]) continue;
    if (owners[id] != latest) sizes[std::exchange(latest, owners[id])] += std::exchange(uncounted, 0);
    ++uncounted;
    if (graph[id].op == Op::application &&
        subgraph_of(graph.application(graph[id]))->application_with_lanes() != no_node)
      has_solver[owners[id]] = true;
    graph.for_each_operand(id, [&, owner = owners[id]](NodeId operand) { claim(operand, owner); });
  }
  sizes[latest] += uncounted;
  poll_interrupt();

  const std::vector<std::uint32_t> leaders = std::move(components).leaders();
  for (std::uint32_t k = 0; k < summands.size(); ++k) {
    if (leaders[k] != k) sizes[leaders[k]] += sizes[k];
    if (has_solver[k]) has_solver[leaders[k]] = true;
  }
  Partition result;
  std::vector<std::size_t> piece_of(summands.size());
  Index filled = piece_size, large_count = 0;
  for (std::uint32_t k = 0; k < summands.size(); ++k) {
    if (leaders[k] == k) {
      if (filled >= (large_count % side_by_side == 0 ? 1 : side_by_side) * piece_size)
        result.pieces.emplace_back(), filled = large_count = 0;
      // Solvers take nearly all the time, so a piece has as many subjects with them as fill their lanes.
      large_count += !has_solver[k] && sizes[k] > large_component;
      filled += has_solver[k] ? piece_size / block_size + 1 : sizes[k];
      result.operation_count += sizes[k];
      result.largest_component = std::max(result.largest_component, sizes[k]);
      piece_of[k] = result.pieces.size() - 1;
    }
    result.pieces[piece_of[leaders[k]]].push_back(k);
  }
  return result;
}

// Empty if they duplicate too much.
std::vector<Cone> find_cones(ConeFinder& finder, const Partition& parts,
                             const std::vector<NodeId>& summands) {
  std::vector<Cone> cones;
  double total = 0;
  for (const std::vector<std::uint32_t>& piece : parts.pieces) {
    std::vector<NodeId> wanted;
    for (const std::uint32_t k : piece) wanted.push_back(summands[k]);
    total += static_cast<double>(cones.emplace_back(finder(std::move(wanted))).computed.size());
    if (total > (1 + most_duplication) * static_cast<double>(parts.operation_count)) return {};
  }
  return cones;
}

// For each summand, one of the inner variables that it reads. All that it reads are joined in `parts`.
std::vector<std::uint32_t> find_homes(const Graph& graph, const std::vector<Cone>& cones,
                                      const std::vector<NodeId>& summands,
                                      const std::vector<std::int32_t>& inner_positions, DisjointSets& parts) {
  Buffer<std::uint32_t> ends(graph.size());  // 1 more than a node's home, or 0 if it reads no variable
  for (NodeId id = 0; id < inner_positions.size(); ++id) ends[id] = inner_positions[id] + 1;
  for (const Cone& cone : cones) {
    for (const NodeId id : cone.computed) {
      std::uint32_t end = 0;
      for (const NodeId operand : graph.operands(id)) {
        if (const std::uint32_t other = ends[operand]; other && other != end)
          end = end ? parts.join(end - 1, other - 1) + 1 : other;
      }
      ends[id] = end;
    }
  }
  std::vector<std::uint32_t> homes;
  for (const NodeId id : summands) homes.push_back(ends[id] - (ends[id] > 0));
  return homes;
}

// The same where all that each reads is known.
std::vector<std::uint32_t> homes_among(const std::vector<SmallSets::Id>& reads, const SmallSets& sets,
                                       DisjointSets& parts) {
  std::vector<std::uint32_t> homes;
  for (const SmallSets::Id set : reads) {
    homes.push_back(sets[set].size() > 0 ? *sets[set].begin() : 0);
    for (const std::uint32_t place : sets[set]) parts.join(homes.back(), place);
  }
  return homes;
}

std::size_t largest_block(const std::vector<std::uint32_t>& blocks) {
  std::unordered_map<std::uint32_t, std::size_t> sizes;
  std::size_t largest = 0;
  for (const std::uint32_t block : blocks) largest = std::max(largest, ++sizes[block]);
  return largest;
}

// For each summand, all that it reads.
std::vector<SmallSets::Id> find_reads(const Graph& graph, const std::vector<Cone>& cones,
                                      const std::vector<NodeId>& summands,
                                      const std::vector<std::int32_t>& inner_positions, SmallSets& sets) {
  Buffer<SmallSets::Id> read(graph.size());
  for (NodeId id = 0; id < inner_positions.size(); ++id)
    if (inner_positions[id] >= 0) read[id] = sets.single(inner_positions[id]);
  for (const Cone& cone : cones) {
    for (const NodeId id : cone.computed)
      graph.for_each_operand(id, [&](NodeId operand) { read[id] = sets.unite(read[id], read[operand]); });
  }
  std::vector<SmallSets::Id> reads;
  for (const NodeId id : summands) reads.push_back(read[id]);
  return reads;
}

}  // namespace

GeneralPart::GeneralPart(const std::shared_ptr<Graph>& shared, const Dependence& dependence,
                         const Buffer<Summand>& summands, const std::vector<std::int32_t>& inner_positions,
                         Demand demand, Coefficients& coefficients) {
  Graph& graph = *shared;
  std::vector<NodeId> nodes;
  for (const auto& [node, weight] : summands)
    nodes.push_back(weight.is_constant() ? node : graph.multiply(node, weight.node));
  Buffer<bool> varies(graph.size());
  for (NodeId id = 0; id < dependence.size(); ++id) varies[id] = !dependence.is_fixed(id);
  for (const NodeId id : nodes) varies[id] = true;

  if (demand.order < 2) gather_rows(graph, nodes, demand.order);
  Partition parts = partition(graph, dependence, varies, nodes);
  ConeFinder finder(graph, &varies);
  std::vector<Cone> cones = find_cones(finder, parts, nodes);
  if (cones.empty()) {
    parts.pieces.assign(1, std::vector<std::uint32_t>(nodes.size()));
    std::iota(parts.pieces[0].begin(), parts.pieces[0].end(), 0);
    cones = find_cones(finder, parts, nodes);
  }

  std::vector<NodeId> inputs;
  for (Cone& cone : cones) {
    const auto end = std::stable_partition(cone.leaves.begin(), cone.leaves.end(),
                                           [&](NodeId id) -> bool { return varies[id]; });
    inputs.insert(inputs.end(), cone.leaves.begin(), end);
  }
  std::sort(inputs.begin(), inputs.end());
  inputs.erase(std::unique(inputs.begin(), inputs.end()), inputs.end());
  for (const NodeId id : inputs) positions.push_back(inner_positions[id]);

  std::vector<std::uint32_t> homes, reads;
  if (demand.order == 2) {
    DisjointSets sets(inner_positions.size());
    reads = find_reads(graph, cones, nodes, inner_positions, read_sets = SmallSets(deepest_cluster));
    homes = std::count(reads.begin(), reads.end(), SmallSets::too_large)
                ? find_homes(graph, cones, nodes, inner_positions, sets)
                : homes_among(reads, read_sets, sets);
    for (const std::int32_t position : positions) leaders.push_back(sets.leader(position));
  }

  sparsity = [shared, varies, nodes, inputs] {
    return std::make_shared<Sparsity>(*shared, varies, nodes, inputs);
  };
  auto directions = static_cast<double>(std::min(inputs.size(), few_parameters));
  const std::vector<std::uint32_t> blocks =
      demand.order == 2 ? leaders : std::vector<std::uint32_t>(inputs.size());
  const bool is_dense = parts.operation_count > many_operations &&
                        largest_block(blocks) <= (demand.order == 2 ? few_effects : few_parameters);
  if (demand.order == 2 || is_dense) {
    const auto known = is_dense ? std::make_shared<Sparsity>(blocks) : sparsity();
    sparsity = [known] { return known; };
    directions = static_cast<double>(known->entry_count()) / static_cast<double>(inputs.size());
  }
  demand.is_narrow = 2 * parts.largest_component > parts.operation_count;
  demand.vectors = std::max(directions / 4, 1.0);

  for (Schedule& schedule : make_schedules(graph, std::move(cones), demand)) {
    Piece piece{std::move(schedule), {}, {}, {}, {}, coefficients.size()};
    for (const std::uint32_t k : parts.pieces[pieces.size()]) {
      piece.weights.push_back(summands[k].weight.factor);
      if (!homes.empty()) piece.homes.push_back(homes[k]), piece.reads.push_back(reads[k]);
    }
    for (const NodeId leaf : piece.schedule.leaves) {
      if (!varies[leaf])
        coefficients.append({1, leaf});
      else
        piece.variables.push_back(std::lower_bound(inputs.begin(), inputs.end(), leaf) - inputs.begin());
    }
    largest_size = std::max(largest_size, piece.schedule.size());
    operation_count += piece.schedule.operation_count;
    compiled_count += piece.schedule.compiled_count;
    pieces.push_back(std::move(piece));
  }
}

}  // namespace tmbpy
