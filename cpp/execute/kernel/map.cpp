#include "execute/kernel/map.hpp"

#include <algorithm>
#include <numeric>

#include "ir/differentiate.hpp"

namespace tmbpy {

Map::Map(Formula formula, std::vector<int> own_columns, bool with_bends) : columns(std::move(own_columns)) {
  Graph& graph = formula.graph;
  const auto stream_count = static_cast<int>(formula.input_count);
  const NodeId weight = stream_count - 1;
  data_count = static_cast<int>(columns.size());
  input_count = stream_count - data_count - 1;

  const Nodes slopes = differentiate(graph, formula.outputs[0], input_count);
  Nodes outputs = formula.outputs, bends;
  for (int k = 0; k < input_count; ++k) {
    const bool is_datum = slopes[k] >= NodeId(input_count) && slopes[k] < weight;  // as in X β
    slope_columns[k] = is_datum ? slopes[k] - input_count : data_count + slope_count++;
    if (!is_datum) outputs.push_back(slopes[k]);
    if (!with_bends || slopes[k] == no_node) continue;
    const Nodes row = differentiate(graph, slopes[k], k + 1);
    for (int l = 0; l <= k; ++l) {
      if (row[l] == no_node) continue;
      bend_places_.emplace_back(k, l);
      bends.push_back(graph.arithmetic(Op::strong_multiply, weight, row[l]));
    }
  }
  with_slopes_ = Kernel(graph, stream_count, outputs);
  bends_ = Kernel(graph, stream_count, bends);
}

// Each input is spread over one of the blocks.
std::vector<Kernel::Stream> Map::streams_at(const Place& place, Index first_row, double* blocks) const {
  std::vector<Kernel::Stream> streams;
  streams.reserve(2 * input_count + data_count + 2);
  for (int k = 0; k < input_count; ++k, blocks += block_size) {
    std::fill_n(blocks, block_size, place.values[place.inputs[k]]);
    streams.push_back({blocks, false});
  }
  for (int k = 0; k < data_count; ++k)
    streams.push_back({const_cast<double*>(place.data) + k * place.row_count + first_row});
  return streams;
}

void Map::evaluate(const Place& place, double* values, double* slopes, Kernel::Scratch& scratch) const {
  alignas(64) double blocks[most_inputs * block_size];
  std::vector<Kernel::Stream> streams = streams_at(place, 0, blocks);
  streams.insert(streams.end(), {{nullptr, false}, {values}});
  for (int k = 0; k < slope_count; ++k) streams.push_back({slopes + k * place.row_count});
  with_slopes_.run(streams, {}, place.row_count, scratch);
}

void Map::find_bends(const Place& place, const double* weights, double* bends,
                     Kernel::Scratch& scratch) const {
  constexpr Index most_rows = 4 * block_size;  // whose products stay in the cache
  alignas(64) double blocks[most_inputs * block_size];
  std::vector<double> products(bend_places_.size() * most_rows);
  std::fill_n(bends, input_count * input_count, 0);
  for (Index first = 0; first < place.row_count && !products.empty(); first += most_rows) {
    const Index count = std::min(most_rows, place.row_count - first);
    std::vector<Kernel::Stream> streams = streams_at(place, first, blocks);
    streams.push_back({const_cast<double*>(weights) + first});
    for (std::size_t e = 0; e < bend_places_.size(); ++e) streams.push_back({&products[e * most_rows]});
    bends_.run(streams, {}, count, scratch);
    const double* column = products.data();
    for (const auto& [k, l] : bend_places_) {
      bends[l * input_count + k] = bends[k * input_count + l] += std::reduce(column, column + count);
      column += most_rows;
    }
  }
}

}  // namespace tmbpy
