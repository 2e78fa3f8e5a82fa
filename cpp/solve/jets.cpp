#include "solve/jets.hpp"

#include <algorithm>
#include <cstdint>
#include <map>

namespace tmbpy::solve {

Jets::Jets(int variable_count, int order, bool repeats)
    : variable_count(variable_count), order(order), last_steps{{0, 0}}, firsts_{0, 1} {
  std::vector<std::vector<int>> parts(1);  // the variables of each, ascending
  std::map<std::vector<int>, int> numbers;
  for (int k = 0; k < order; ++k) {
    for (int part = firsts_[k]; part < firsts_[k + 1]; ++part) {
      for (int v = k == 0 ? 0 : parts[part].back() + !repeats; v < variable_count; ++v) {
        std::vector<int> longer = parts[part];
        longer.push_back(v);
        numbers[longer] = size();
        parts.push_back(std::move(longer));
        last_steps.push_back({part, v});
      }
    }
    firsts_.push_back(size());
  }
  for (const std::vector<int>& part : parts) {
    for (int v = 0; v < variable_count; ++v) {
      std::vector<int> longer = part;
      longer.insert(std::upper_bound(longer.begin(), longer.end(), v), v);
      const auto found = numbers.find(longer);
      next_.push_back(found == numbers.end() ? -1 : found->second);
    }
  }
}

std::vector<int> Jets::parts_of(int role) const {
  std::vector<int> parts{0};
  for (int part = 1; role < 0 && role != role::plain && part < size(); ++part) {
    const auto [before, variable] = last_steps[part];
    const bool may_move = role == role::any || (role::plain - role) >> variable & 1;
    if (may_move && std::binary_search(parts.begin(), parts.end(), before)) parts.push_back(part);
  }
  return parts;
}

const Jets& Jets::find(int variable_count, int order, bool repeats) {
  thread_local std::map<std::tuple<int, int, bool>, Jets> known;
  const std::tuple key(variable_count, order, repeats);
  const auto found = known.find(key);
  return (found != known.end() ? found : known.emplace(key, Jets(variable_count, order, repeats)).first)
      ->second;
}

const Jets& Jets::complete(int variable_count, int order) { return find(variable_count, order, true); }
const Jets& Jets::mixed(int order) { return find(order, order, false); }

Numbers::Numbers(const std::vector<int>& widths, int lane_count)
    : lane_count(lane_count), stride(padded(lane_count)) {
  starts_.reserve(widths.size() + 1);
  for (const int width : widths) starts_.push_back(starts_.back() + width);
  storage_.resize(length() + most_lanes);
  const auto address = reinterpret_cast<std::uintptr_t>(storage_.data());
  first_ = storage_.data() + -address % (most_lanes * sizeof(double)) / sizeof(double);
}

}  // namespace tmbpy::solve
