#include "run/rounding.hpp"

#include <algorithm>
#include <climits>
#include <cmath>
#include <cstdio>
#include <string_view>
#include <utility>

namespace tmbpy {
namespace {

thread_local Rounding* current = nullptr;

Blame complaint(const Input& item, Index position) {
  const double value = item.values[position];
  char number[32];
  std::snprintf(number, sizeof number, "%.17g", value);
  const char* wanted = value == std::trunc(value) ? " as 32-bit integers, but " : " as integers, but ";
  return {"the template reads " + item.name + wanted + item.label(position) + " is " + number, fixed_place()};
}

template <class T>
void mix(std::size_t& hash, const T* first, std::size_t count = 1) {
  const std::string_view bytes(reinterpret_cast<const char*>(first), count * sizeof(T));
  hash = 31 * hash + std::hash<std::string_view>()(bytes);
}

template <class T>
void mix(std::size_t& hash, const std::vector<T>& values) {
  mix(hash, values.data(), values.size());
}

}  // namespace

Rounding::Rounding(Index outward) : outward_(outward), outer_(std::exchange(current, this)) {}
Rounding::~Rounding() { current = outer_; }

std::vector<int> Rounding::integers(const Input& item, bool may_round) {
  std::vector<int> result;
  result.reserve(item.values.size());
  bool has_rounded = false;
  for (const double value : item.values) {
    const auto position = static_cast<Index>(result.size());
    const bool fits = std::abs(value) <= INT_MAX;
    int whole = fits ? static_cast<int>(value) : INT_MIN;
    if (!std::isnan(value) && !(fits && whole == value)) {
      if (!may_round) throw Error(ErrorKind::value, complaint(item, position));
      has_rounded = true;
      if (current && ++current->fraction_count_ <= current->outward_) {
        whole = !fits ? INT_MAX : whole + (value > 0 ? 1 : -1);
        if (current->fraction_count_ == current->outward_) current->last_outward_ = complaint(item, position);
      }
    }
    result.push_back(whole);
  }
  if (current && has_rounded) current->rounded_items_.emplace_back(result.begin(), result.end());
  return result;
}

void Rounding::mix_report(std::size_t& hash, const Report& report) const {
  if (!std::count(rounded_items_.begin(), rounded_items_.end(), report.values)) mix(hash, report.values);
  mix(hash, report.starts);
  mix(hash, report.rows);
  for (const Report& item : report.items) mix_report(hash, item);
}

std::size_t Rounding::digest(const Run& run) const {
  std::size_t hash = 0;
  mix(hash, &run.value);
  for (const auto& [name, report] : run.adreports) mix(hash, report.values);
  for (const auto& [name, report] : run.reports) mix_report(hash, report);
  return hash;
}

// Values alone would miss an index into parameters that all start at 0.
std::size_t Rounding::digest(const Tape& tape) const {
  std::size_t hash = digest(static_cast<const Run&>(tape));
  const Recording& recording = *tape.recording;
  const Graph& graph = recording.graph;
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    mix(hash, &node);
    if (node.op == Op::call) hash += reinterpret_cast<std::size_t>(&graph.function(node));
    if (node.op == Op::application) mix(hash, graph.application(node).inputs);
  }
  mix(hash, &recording.objective);
  mix(hash, recording.reports);
  return hash;
}

}  // namespace tmbpy
