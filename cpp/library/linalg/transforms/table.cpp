// A table of data is read by a Function of its number and a place, so terms that read tables can be batched.
// Any other table is read through masks.
#include <algorithm>
#include <atomic>
#include <cmath>
#include <string_view>
#include <unordered_map>

#include "library/linalg/node.hpp"
#include "record/nest.hpp"
#include "tmbpy/decompositions.hpp"
#include "tmbpy/function.hpp"

namespace tmbpy::linalg {
namespace {

using Numbers = std::vector<double>;

// Plans refer to the tables, so they stay, each once. Only recordings add to them, and those take turns.
constexpr std::size_t most_tables = 1 << 22;
const Numbers* tables[most_tables];
std::atomic<std::size_t> table_count{0};

double number_of(Numbers entries) {
  static auto& known = *new std::unordered_map<std::string_view, std::size_t>;
  const auto bytes = [](const Numbers& x) {
    return std::string_view(reinterpret_cast<const char*>(x.data()), x.size() * sizeof(double));
  };
  if (const auto found = known.find(bytes(entries)); found != known.end()) return found->second;
  if (table_count == most_tables) return -1;
  tables[table_count] = new Numbers(std::move(entries));
  known[bytes(*tables[table_count])] = table_count;
  return table_count++;
}

template <double (*read)(const Numbers&, double)>
void read_tables(const Block& block) {
  const auto count = static_cast<double>(table_count);
  for (int i = 0; i < block.count; ++i) {
    const double number = block.arguments[0][i];
    block.partials[0][i] = number >= 0 && number < count
                               ? read(*tables[static_cast<Index>(number)], block.arguments[1][i])
                               : NAN;
  }
}

double entry_at(const Numbers& table, double position) {
  return position >= 0 && position < table.size() ? table[static_cast<Index>(position)] : NAN;
}

template <bool or_equal>
double place_of(const Numbers& table, double x) {
  const auto is_below = [x](double entry) { return std::isnan(x) || (or_equal ? entry <= x : entry < x); };
  return std::partition_point(table.begin(), table.end(), is_below) - table.begin();
}

const Function entry{"look-up", 2, read_tables<entry_at>, ~1u, Piece::step, 2},
    left_place{"searchsorted", 2, read_tables<place_of<false>>, ~1u, Piece::step, 15},
    right_place{"searchsorted", 2, read_tables<place_of<true>>, ~1u, Piece::step, 15};

constexpr char outside[] = "the element at an index that is out of bounds";

}  // namespace

Table::Table(Vector entries) : entries_(std::move(entries)) {}

double Table::number() const {
  if (!number_) {
    const bool is_data = entries_.size() > 2 &&
                         std::none_of(entries_.begin(), entries_.end(),
                                      [](const Real& x) { return x.depends_on_parameters() || can_fail(x); });
    number_ = is_data ? number_of(values_of(entries_)) : -1;
  }
  return *number_;
}

Real Table::operator[](const Real& position) const {
  const auto count = static_cast<double>(entries_.size());
  const bool is_inside = position.value() >= 0 && position.value() < count;
  if (!position.depends_on_parameters())
    return is_inside ? entries_[static_cast<Index>(position.value())] : nan_where(1, 0, outside);
  if (number() >= 0) return blamed(apply(entry, number(), position), !is_inside, outside);
  // Halves keep the comparisons from ties.
  Real result = entries_[0];
  for (std::size_t k = 1; k < entries_.size(); ++k)
    result = where(less(k - 0.5, position), entries_[k], result);
  return nan_where(1 - less(-0.5, position) * less(position, count - 0.5), result, outside);
}

Real Table::count_below(const Real& x, bool or_equal) const {
  // A solver finds the kinks of the function that it is given by its comparisons.
  if (x.depends_on_parameters() && !is_nested(x) && number() >= 0)
    return apply(or_equal ? right_place : left_place, number(), x);
  Real count = 0;
  for (const Real& edge : entries_) count += or_equal ? less_equal(edge, x) : less(edge, x);
  return where(equal(x, x), count, static_cast<double>(entries_.size()));
}

Real nan_where(const Real& mask, const Real& value, const char* what) {
  if (is_zero(mask)) return value;
  const std::uint32_t fault = mask.value() == 0 ? 0 : FaultLog::blame_in_words(what + std::string(" is NaN"));
  return where(mask, RealAccess::with_marks(NAN, fault), value);
}

}  // namespace tmbpy::linalg
