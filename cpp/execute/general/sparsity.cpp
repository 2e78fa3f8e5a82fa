#include "execute/general/sparsity.hpp"

#include <algorithm>
#include <utility>

#include "analysis/limits.hpp"
#include "base/memory.hpp"
#include "ir/pattern.hpp"
#include "tmbpy/error.hpp"

namespace tmbpy {
namespace {

using Id = LeafSets::Id;

// ir/pattern.hpp, for one call.
SetIds spread(const Schedule::Call& call, const Buffer<Id>& dependence, const SetIds* weights,
              LeafSets& sets) {
  SetIds inputs;
  for (const Slot input : call.inputs) inputs.push_back(dependence[input]);
  return spread(*call.subgraph, inputs, weights, [&](SetIds& ids) { return sets.unite(ids); });
}

// The leaves on which each slot depends, for the slots that a second derivative looks at.
Buffer<Id> find_dependence(const GeneralPart& part, const Buffer<Bend>& bends, LeafSets& sets) {
  const Schedule& schedule = part.schedule;
  std::vector<bool> is_needed(schedule.size()), is_squared(schedule.size());
  for (const Bend& bend : bends) {
    if (part.varies(bend.first)) is_needed[bend.second] = true;
    if (bend.first == bend.second) is_squared[bend.second] = true;
  }
  for (const Schedule::Call& call : schedule.calls) {
    for (Slot input : call.inputs) is_needed[input] = true;
  }
  for (Slot n = schedule.size(); n-- > 0;) {
    for (std::uint32_t e = schedule.starts[n]; is_needed[n] && e < schedule.starts[n + 1]; ++e)
      is_needed[schedule.sources[e]] = true;
  }

  Buffer<Id> dependence(schedule.size());
  std::vector<Id> ids;
  auto call = schedule.calls.begin();
  for (Slot n = 0; n < schedule.size(); ++n) {
    ids.clear();
    if (call != schedule.calls.end() && n == call->begin) {
      for (const Id id : spread(*call, dependence, nullptr, sets)) {
        check_coupling(sets.size(id), sets.size(id));
        dependence[n++] = id;
      }
      n = call++->end - 1;
    } else if (is_needed[n] && part.varies(n)) {
      for (std::uint32_t e = schedule.starts[n]; e < schedule.starts[n + 1]; ++e)
        ids.push_back(dependence[schedule.sources[e]]);
      dependence[n] = n < part.positions.size() ? sets.single(n) : sets.unite(ids);
      if (is_squared[n]) check_coupling(sets.size(dependence[n]), sets.size(dependence[n]));
    }
  }
  return dependence;
}

// For each slot, a list of the sets that it has yet to unite.
class Inboxes {
 public:
  explicit Inboxes(Slot size) : newest_(size) {}

  void send(Slot slot, Id id) {
    if (id == 0 || letters_[newest_[slot]].id == id) return;
    letters_.push_back({id, newest_[slot]});
    newest_[slot] = static_cast<std::uint32_t>(letters_.size() - 1);
  }

  void collect(Slot slot, std::vector<Id>& ids) const {
    for (std::uint32_t k = newest_[slot]; k != 0; k = letters_[k].older) ids.push_back(letters_[k].id);
  }

 private:
  struct Letter {
    Id id;
    std::uint32_t older;
  };
  Buffer<Letter> letters_{{0, 0}};
  Buffer<std::uint32_t> newest_;
};

}  // namespace

Id LeafSets::single(Slot leaf) {
  members_.push_back(leaf);
  return close_set();
}

Id LeafSets::close_set() {
  starts_.push_back(members_.size());
  if (starts_.size() % 1024 == 0) {
    poll_interrupt();
    constexpr double bytes_per_member = 3 * sizeof(Slot);  // while the list of them doubles
    require_memory(bytes_per_member * static_cast<double>(members_.size()),
                   "finding the pattern of the Hessian");
  }
  return static_cast<Id>(starts_.size() - 2);
}

Id LeafSets::unite(std::vector<Id>& ids) {
  std::sort(ids.begin(), ids.end());
  ids.erase(std::unique(ids.begin(), ids.end()), ids.end());
  if (ids.size() <= 1 || (ids.size() == 2 && ids[0] == 0)) return ids.empty() ? 0 : ids.back();

  ++union_count_;
  Id largest = 0;
  for (const Id id : ids) {
    if (size(id) >= size(largest)) largest = id;
    for (std::size_t k = starts_[id]; k < starts_[id + 1]; ++k) {
      const Slot leaf = members_[k];
      if (std::exchange(last_union_[leaf], union_count_) != union_count_) members_.push_back(leaf);
    }
  }
  if (members_.size() - starts_.back() > size(largest)) return close_set();
  members_.resize(starts_.back());
  return largest;
}

// The reverse sweep of a Hessian-vector product, with sets in place of numbers.
Sparsity::Sparsity(const GeneralPart& part, const Buffer<Bend>& bends)
    : sets(part.positions.size()), rows(part.positions.size()) {
  const Schedule& schedule = part.schedule;
  const Buffer<Id> dependence = find_dependence(part, bends, sets);
  Inboxes inboxes(schedule.size());
  const auto send = [&](Slot slot, Id id) {
    if (part.varies(slot)) inboxes.send(slot, id);
  };
  for (const Bend& bend : bends) {
    if (part.varies(bend.first))
      check_coupling(sets.size(dependence[bend.first]), sets.size(dependence[bend.second]));
    send(bend.first, dependence[bend.second]);
  }

  std::vector<Id> ids;
  auto call = schedule.calls.rbegin();
  const auto reach_of = [&](Slot n) {
    ids.clear();
    inboxes.collect(n, ids);
    return sets.unite(ids);
  };
  for (Slot n = schedule.size(); n-- > 0;) {
    if (call != schedule.calls.rend() && n == call->end - 1) {
      SetIds weights;
      for (n = call->begin; n < call->end; ++n) weights.push_back(reach_of(n));
      const Slot* input = call->inputs.data();
      for (const Id reach : spread(*call, dependence, &weights, sets)) send(*input++, reach);
      n = call++->begin;
      continue;
    }
    const Id reach = reach_of(n);
    if (n < rows.size()) rows[n] = reach;
    for (std::uint32_t e = schedule.starts[n]; e < schedule.starts[n + 1]; ++e)
      send(schedule.sources[e], reach);
  }
}

}  // namespace tmbpy
