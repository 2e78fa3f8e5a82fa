#include "record/guard_list.hpp"

#include "ir/primitives.hpp"
#include "record/nest.hpp"
#include "record/recorder.hpp"
#include "tmbpy/function.hpp"

namespace tmbpy {

Guard GuardList::add(Guard first, Guard second) {
  entries_.push_back({first, second, 0});
  Recorder::count_operation(0);
  return static_cast<Guard>(entries_.size() - 1);
}

Guard GuardList::watch(const Real& x) { return add(0, RealAccess::address(x)); }

Guard GuardList::join(Guard a, Guard b) {
  const auto [older, newer] = std::minmax(a, b);
  if (newer >= entries_.size()) return 0;  // a template's static variable has kept it from another recording
  const Entry &entry = entries_[newer], &last = entries_.back();
  if (entry.first && (entry.first == older || entry.second == older)) return newer;
  return last.first == older && last.second == newer ? static_cast<Guard>(entries_.size() - 1)
                                                     : add(older, newer);
}

Real GuardList::variable_of(Guard guard, const Real& like) {
  if (guard == 0 || guard >= entries_.size()) return 0;
  const Nest::Uncaptured uncaptured;
  const auto at = [&](std::uint32_t address) { return RealAccess::variable_at(address, 0, like); };
  for (std::vector<Guard> waiting{guard}; !waiting.empty();) {
    Entry& entry = entries_[waiting.back()];
    if (entry.address) {
      waiting.pop_back();
    } else if (!entry.first) {
      entry.address = RealAccess::address(apply(primitive::zero, at(entry.second)));
    } else if (const std::uint32_t a = entries_[entry.first].address, b = entries_[entry.second].address;
               a && b) {
      entry.address = RealAccess::address(at(a) + at(b));
    } else {
      waiting.push_back(a ? entry.second : entry.first);
    }
  }
  return at(entries_[guard].address);
}

std::vector<std::uint32_t> GuardList::watched_by(Guard guard) const {
  std::vector<std::uint32_t> addresses;
  if (guard >= entries_.size()) return addresses;
  Buffer<bool> is_reached(guard + 1);
  for (is_reached[guard] = true; guard > 0; --guard) {
    if (!is_reached[guard]) continue;
    const Entry& entry = entries_[guard];
    entry.first ? void(is_reached[entry.first] = is_reached[entry.second] = true)
                : addresses.push_back(entry.second);
  }
  return addresses;
}

}  // namespace tmbpy
