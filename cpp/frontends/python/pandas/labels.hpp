// The labels along one axis of a Series or DataFrame, or the levels of a Categorical.
#pragma once

#include <optional>
#include <variant>

#include "frontends/python/run.hpp"
#include "run/labels.hpp"

namespace tmbpy::python {

class Labels {
 public:
  using Key = std::variant<double, std::string_view>;
  using Kind = Keys::Kind;
  static constexpr Index absent = -1, repeated = -2;

  // `owner` names the input in messages.
  Labels(std::string owner, const Keys& given);
  explicit Labels(std::string owner) : owner(std::move(owner)) {}
  // Those at these positions.
  Labels(const Labels& whole, const std::vector<Index>& positions);

  // 0, 1, 2 and so on, which pandas gives to an axis that has no labels.
  static std::shared_ptr<const Labels> counting(Index size);

  Index size() const { return static_cast<Index>(keys.size()); }
  // The position of a label, or `absent`, or `repeated`.
  Index find(const Key& key) const;
  bool operator==(const Labels& other) const;
  // Whether both hold the same labels once each, in whatever order.
  bool is_permutation_of(const Labels& other) const;
  // How the labels that are numbers lie.
  struct Numbers {
    double least, greatest;
    bool are_whole;          // all the labels are whole numbers
    bool are_positions;      // all the labels are 0, 1, 2 and so on
    bool overlap_positions;  // some lie from 0 to size() - 1
  };
  const Numbers& numbers() const;
  // Fails unless they are plain.
  Value at(Index position) const;
  // An array if they are all numbers, and otherwise a list.
  Value all() const;
  // Such as "y (1, 2, 3, ...)".
  std::string describe() const;

  std::string owner;
  Kind kind = Kind::plain;
  bool has_numbers = false;  // which an integer could name
  bool is_sortable = true;   // whether pandas sorts them as the keys sort
  bool is_of_pandas_2 = false;
  std::vector<Key> keys;

 private:
  mutable std::vector<Index> table_;
  mutable std::unordered_map<Key, Index> positions_;
  mutable std::optional<Numbers> numbers_;
};

// Null where the rows have no labels, as in polars.
using LabelsPointer = std::shared_ptr<const Labels>;

// The label that a number or a text names. The code of a Categorical names its level.
Labels::Key to_key(const Value& x);

}  // namespace tmbpy::python
