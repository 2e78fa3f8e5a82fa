// Things that are dear to make, and that the calls of a model's many subjects can share.
#pragma once

#include <memory>
#include <string>
#include <unordered_map>

namespace tmbpy::solve {

template <class T>
class Recent {
 public:
  template <class Make>
  std::shared_ptr<const T> find(const std::string& key, Make make) {
    if (const auto found = known_.find(key); found != known_.end()) return found->second;
    if (known_.size() >= limit_) {  // those that a tape or a plan holds stay
      for (auto entry = known_.begin(); entry != known_.end();)
        entry = entry->second.use_count() == 1 ? known_.erase(entry) : std::next(entry);
      limit_ = 2 * known_.size() + spare_count;
    }
    return known_.emplace(key, make()).first->second;
  }

 private:
  static constexpr std::size_t spare_count = 64;

  std::unordered_map<std::string, std::shared_ptr<const T>> known_;
  std::size_t limit_ = spare_count;
};

}  // namespace tmbpy::solve
