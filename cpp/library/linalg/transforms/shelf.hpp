// The tables of data that a model reads at parameters. Graphs name them by number, so the model keeps them.
#pragma once

#include <memory>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "tmbpy/api.hpp"

namespace tmbpy::linalg {

class TMBPY_API Shelf {
 public:
  // From then on, its tables read as NaN.
  ~Shelf();

  // Equal tables share a number. It is -1 if the next is still in use. Only runs add, and those take turns.
  double number_of(std::vector<double> entries);
  // Of the model that is running.
  static std::weak_ptr<Shelf> current;

 private:
  struct Kept {
    std::unique_ptr<const std::vector<double>> entries;
    std::size_t number;
  };
  std::unordered_map<std::string_view, Kept> by_bytes_;
};

}  // namespace tmbpy::linalg
