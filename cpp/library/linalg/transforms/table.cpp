// A table of data is read by a Function of its number and a place, so terms that read tables can be batched.
// Any other table is read through masks.
#include <algorithm>
#include <atomic>
#include <cmath>

#include "library/linalg/node.hpp"
#include "library/linalg/transforms/shelf.hpp"
#include "record/nest.hpp"
#include "tmbpy/decompositions.hpp"
#include "tmbpy/function.hpp"

namespace tmbpy::linalg {
namespace {

using Numbers = std::vector<double>;

// By number. Those are taken in turn, so that one is not soon used again.
constexpr std::size_t most_tables = 1 << 22;
std::atomic<const Numbers*> tables[most_tables];
std::size_t next_number = 0;

template <double (*read)(const Numbers&, double)>
void read_tables(const Block& block) {
  for (int i = 0; i < block.count; ++i) {
    const double number = block.arguments[0][i];
    const Numbers* table =
        number >= 0 && number < most_tables ? tables[static_cast<Index>(number)].load() : nullptr;
    block.partials[0][i] = table ? read(*table, block.arguments[1][i]) : NAN;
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

std::weak_ptr<Shelf> Shelf::current;

Shelf::~Shelf() {
  for (const auto& [bytes, kept] : by_bytes_) tables[kept.number] = nullptr;
}

double Shelf::number_of(Numbers given) {
  auto entries = std::make_unique<const Numbers>(std::move(given));
  const std::string_view bytes(reinterpret_cast<const char*>(entries->data()),
                               entries->size() * sizeof(double));
  if (const auto found = by_bytes_.find(bytes); found != by_bytes_.end()) return found->second.number;
  const std::size_t number = std::exchange(next_number, (next_number + 1) % most_tables);
  if (tables[number]) return -1;
  tables[number] = by_bytes_.emplace(bytes, Kept{std::move(entries), number}).first->second.entries.get();
  return number;
}

Table::Table(Vector entries) : entries_(std::move(entries)) {}

double Table::number() const {
  if (!number_) {
    const bool is_data = entries_.size() > 2 &&
                         std::none_of(entries_.begin(), entries_.end(),
                                      [](const Real& x) { return x.depends_on_parameters() || can_fail(x); });
    const std::shared_ptr<Shelf> shelf = Shelf::current.lock();
    number_ = is_data && shelf ? shelf->number_of(values_of(entries_)) : -1;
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
