// The runtime takes lists in braces, whose length a compiler knows. Here it is known only on reading.
#pragma once

#include <cstring>

#include "frontends/python/interpreter/reader.hpp"

namespace tmbpy::python::interpreter {

// The values of a list in braces, from left to right. `Item` is Value or Argument.
template <class Item>
class Evaluated {
 public:
  Evaluated(const List& list, Frame& frame) {
    items_.reserve(list.items.size());
    for (std::size_t k = 0; k < list.items.size(); ++k) {
      if constexpr (std::is_same_v<Item, Argument>) {
        items_.emplace_back(list.keywords[k], list.items[k](frame));
      } else {
        items_.push_back(list.items[k](frame));
      }
    }
    // Only a compiler may construct one. In libstdc++ and libc++ alike, it is a pointer and a count.
    const struct {
      const Item* first;
      std::size_t count;
    } fields{items_.data(), items_.size()};
    static_assert(sizeof braces_ == sizeof fields);
    std::memcpy(static_cast<void*>(&braces_), &fields, sizeof fields);
  }
  Evaluated(const Evaluated&) = delete;

  std::initializer_list<Item> braces() const { return braces_; }

 private:
  std::vector<Item> items_;
  std::initializer_list<Item> braces_;
};

}  // namespace tmbpy::python::interpreter
