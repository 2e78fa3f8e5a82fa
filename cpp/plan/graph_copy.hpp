// Copies nodes of one graph into another, whose inputs differ.
#pragma once

#include "ir/graph.hpp"

namespace tmbpy {

class GraphCopy {
 public:
  // `images` has a place for each node of the source. An input's image is itself, unless the caller sets it.
  GraphCopy(const Graph& source, Index input_count, Buffer<NodeId>& images)
      : source(source), graph(input_count), images(images) {}

  // Its operands must have their images, or be constants. What has become constant is folded.
  NodeId add(NodeId id);

  const Graph& source;
  Graph graph;
  Buffer<NodeId>& images;

 private:
  NodeId image_of(NodeId id, const Node& node);
  NodeId image_of_call(const Function& function, int partial);

  std::vector<NodeId> operands_;
};

}  // namespace tmbpy
