// NumPy's basic and advanced indexing.
#include <cmath>
#include <map>

#include "base/memory.hpp"
#include "frontends/python/lookup.hpp"
#include "frontends/python/pandas/pandas.hpp"
#include "record/callback.hpp"
#include "record/nest.hpp"

namespace tmbpy::python {
namespace {

// Such as "5" or "group[17] = 5".
std::string describe_index(const Value& index) {
  const std::string from = label(index);
  return (from.empty() ? "" : from + " = ") + to_string(index);
}

[[noreturn]] void refuse_float(const Value& index) {
  fixed_value(index.number, "an index");
  const double value = index.number.value();
  fail(ErrorKind::index, "the index %s is %s", describe_index(index).c_str(),
       std::isnan(value)            ? "missing"
       : value != std::floor(value) ? "not a whole number"
                                    : "a float, and must be an integer. Use int(), .astype(int) or //");
}

Array to_index_array(const Value& index) {
  if (!is_numeric(index)) fail(ErrorKind::index, "an array cannot be indexed by '%s'", type_name(index));
  Array positions = as_array(index);
  if (positions.dtype != Type::real) return positions;
  if (positions.size() == 0) return copy_as(positions, Type::integer);
  for (const Real& element : positions) {
    if (element.value() != std::floor(element.value())) refuse_float(positions.scalar(element));
  }
  refuse_float(positions.scalar(*positions.data));
}

// An index, split into the view that its slices make and the offsets into it that its arrays pick.
class Subscript {
 public:
  // Unless it `may_follow` the parameters, an index that depends on them is an error.
  Subscript(const Array& array, const Value* indices, Index count, bool may_follow = false)
      : array_(array), view(array) {
    view.shape = view.strides = {};
    std::vector<Array> arrays;
    Index consumed = 0, ellipses = 0;
    for (const Value* index = indices; index != indices + count; ++index) {
      if (index->type == Type::real) refuse_float(*index);
      if (is_array_index(*index)) {
        const Array& picks = arrays.emplace_back(to_index_array(*index));
        consumed += picks.dtype == Type::boolean ? picks.rank() : 1;
      } else {
        consumed += index->type == Type::integer || index->type == Type::slice;
        ellipses += index->type == Type::ellipsis;
      }
    }
    if (ellipses > 1) fail(ErrorKind::index, "an index can have only one ellipsis");
    if (consumed > array.rank()) {
      fail(ErrorKind::index, "too many indices: %s has shape %s, but %td were given", name_of(array).c_str(),
           to_string(array.shape).c_str(), consumed);
    }
    has_ellipsis = ellipses > 0;
    const Array* picks = arrays.data();
    for (const Value* index = indices; index != indices + count; ++index) {
      if (index->type == Type::integer || is_array_index(*index)) note_pick(index - indices);
      if (may_follow && is_moving_index(*index)) {
        moving_.push_back({is_array_index(*index) ? *picks++ : as_array(*index), axis_++, index->from_end});
        offsets_.emplace_back(Type::integer, moving_.back().positions.shape);
      } else if (is_array_index(*index)) {
        pick(*picks++, index->from_end);
      } else if (index->type == Type::integer) {
        view.data += offset(*index);
        ++axis_;
      } else if (index->type == Type::slice) {
        slice(resolve_slice(index->steps, array.shape[axis_]));
      } else if (index->is_none()) {
        add_axis(1, 0);
      } else {
        for (Index k = consumed; k < array.rank(); ++k) slice({0, array.shape[axis_], 1});
      }
    }
    while (axis_ < array.rank()) slice({0, array.shape[axis_], 1});
  }

  bool is_basic() const { return offsets_.empty(); }

  Selection selection() const {
    Dims picked;
    for (const Array& offsets : offsets_)
      picked = broadcast_shapes(picked, offsets.shape, ErrorKind::index, "index arrays");
    // The picked axes go among the view's, and both the view and the offsets are spread over them all.
    const int later = view.rank() - picked_axis_;
    Array spread = view;
    spread.shape = view.shape.without_last(later) + picked + view.shape.last(later);
    spread.strides =
        view.strides.without_last(later) + Dims::repeated(picked.size(), 0) + view.strides.last(later);
    Selection result{spread.shape, {}};
    require_memory(sizeof(Real) * static_cast<double>(spread.size()), "this selection");
    result.elements.reserve(spread.size());
    for (Real& element : spread) result.elements.push_back(&element);
    for (const Array& offsets : offsets_) {
      Real** element = result.elements.data();
      for (const Real& offset : spread_over(offsets, spread.shape))
        *element++ += static_cast<Index>(offset.value());
    }
    return result;
  }

  // The selection has 0 for each index that depends on parameters. Each of its elements so begins a table,
  // which runs along the axes of those indices.
  std::vector<Real> read(const Selection& selection) const {
    std::vector<Real> results(selection.elements.size());
    Array block = array_;
    block.shape = block.strides = {};
    for (const Moving& index : moving_) {
      const auto size = static_cast<double>(array_.shape[index.axis]);
      if (size == 0) fail(ErrorKind::index, "an empty array cannot be indexed");
      Real* place = results.data();
      for (Real position : spread_over(index.positions, selection.shape)) {
        if (index.from_end) position = where(less(position, -0.5), position + size, position);
        if (block.rank() > 0)
          position = where(less(abs(position - (size - 1) / 2), size / 2), position, -HUGE_VAL);
        *place = *place * size + position, ++place;
      }
      block.shape.push_back(array_.shape[index.axis]), block.strides.push_back(array_.strides[index.axis]);
    }
    std::map<const Real*, linalg::Table> tables;
    for (std::size_t k = 0; k < results.size(); ++k) {
      block.data = selection.elements[k];
      if (moving_.empty()) {
        results[k] = *block.data;
        continue;
      }
      auto found = tables.find(block.data);
      if (found == tables.end()) found = tables.emplace(block.data, table_of(elements(block))).first;
      poll_interrupt();
      results[k] = found->second[results[k]];
    }
    return results;
  }

 private:
  struct Moving {
    Array positions;
    int axis;
    bool from_end;
  };

  Array spread_over(const Array& picks, const Dims& shape) const {
    return broadcast_to(reshaped(picks, picks.shape + Dims::repeated(view.rank() - picked_axis_, 1)), shape);
  }

  static bool is_array_index(const Value& index) {
    return index.type != Type::integer && index.type != Type::slice && index.type != Type::ellipsis &&
           !index.is_none();
  }

  // Picks that stand side by side keep their place among the axes. Otherwise they come first.
  void note_pick(Index position) {
    if (last_pick_ < 0) picked_axis_ = view.rank();
    if (last_pick_ >= 0 && last_pick_ != position - 1) picked_axis_ = 0;
    last_pick_ = position;
  }

  void add_axis(Index size, Index stride) {
    view.shape.push_back(size);
    view.strides.push_back(stride);
  }

  void slice(const Stride& stride) {
    if (stride.count > 0) view.data += stride.start * array_.strides[axis_];
    add_axis(stride.count, stride.count > 1 ? stride.step * array_.strides[axis_] : 0);
    ++axis_;
  }

  Index offset(const Value& index) const {
    return checked_position(index, array_.shape[axis_], &array_, axis_) * array_.strides[axis_];
  }

  void pick(const Array& picks, bool from_end) {
    if (picks.dtype == Type::boolean) return pick_by_mask(picks);
    Real* slot = offsets_.emplace_back(Type::integer, picks.shape).data;
    for (const Real& element : picks) {
      Value index = picks.scalar(element);
      index.from_end = from_end;
      *slot++ = static_cast<double>(offset(index));
    }
    ++axis_;
  }

  void pick_by_mask(const Array& mask) {
    const Dims covered(array_.shape.begin() + axis_, array_.shape.begin() + axis_ + mask.rank());
    if (mask.shape != covered) {
      fail(ErrorKind::index, "a mask of shape %s does not match the shape %s", to_string(mask.shape).c_str(),
           to_string(covered).c_str());
    }
    if (mask.rank() == 0) offsets_.emplace_back(Type::integer, Dims{fixed_value(*mask.data, "a mask") != 0});
    for (const Value& positions : collect(nonzero(mask))) pick(array_of(positions), false);
  }

  const Array& array_;
  std::vector<Array> offsets_;
  std::vector<Moving> moving_;
  int axis_ = 0, picked_axis_ = 0;
  Index last_pick_ = -1;

 public:
  Array view;
  bool has_ellipsis;
};

// The element that one integer for each axis picks, or null if the index is anything else.
Real* find_element(const Array& array, const Value* indices, Index count) {
  const auto is_integer = [](const Value& index) { return index.type == Type::integer; };
  if (count != array.rank() || !std::all_of(indices, indices + count, is_integer)) return nullptr;
  Real* element = array.data;
  for (int axis = 0; axis < count; ++axis) {
    element += checked_position(indices[axis], array.shape[axis], &array, axis) * array.strides[axis];
  }
  return element;
}

// x[mask] = number picks no elements, so it can follow a mask that depends on parameters.
bool set_by_mask(const Array& array, const Value& index, const Value& value) {
  if (index.type != Type::array || !value.is_number()) return false;
  const Array& given = array_of(index);
  if (given.dtype != Type::boolean || given.shape != array.shape) return false;
  const Array mask = copy_as(given, Type::boolean), number = prepare_store(array, {}, value);
  const Real* flag = mask.data;
  for (Real& element : array) element = where(*flag++, *number.data, element);
  return true;
}

// A mask that depends on parameters may pick among eigenvalues, as in w[np.isreal(w)], since the count of
// those seldom changes. Their order may, so only the count is a branch, and the positions follow.
bool picks_from_spectrum(const Array& mask) {
  if (mask.dtype != Type::boolean || mask.rank() != 1 || !current_run().spectrum_sizes.count(mask.size()))
    return false;
  const std::vector<Real> flags = elements(mask);
  return std::any_of(flags.begin(), flags.end(), may_move) && !is_in_callback();
}

Value following_positions(const Array& mask) {
  std::vector<Real> counts;  // up to each element
  for (const Real& flag : mask) counts.push_back(counts.empty() ? flag : counts.back() + flag);
  std::vector<Real> positions(static_cast<Index>(branch(counts.back())), 0);
  for (std::size_t k = 0; k < positions.size(); ++k)
    for (const Real& count : counts) positions[k] += less(count, k + 0.5);
  return new_array(Array(Type::integer, {static_cast<Index>(positions.size())}, positions));
}

}  // namespace

Index checked_position(const Value& index, Index size, const Array* array, int axis) {
  const double position = fixed_value(index.number, "an index"), extent = static_cast<double>(size);
  if (const Labels* levels = levels_of(index)) require_codes_meant(*levels, size);
  if (position >= 0 && position < extent) return static_cast<Index>(position);
  if (position < 0 && position >= -extent) {
    if (index.from_end) return static_cast<Index>(position + extent);
    fail(ErrorKind::index,
         "the index %s is negative. To count from the end, write it with a minus sign, as in x[-1] or x[-k]",
         describe_index(index).c_str());
  }
  const std::string place = array ? "axis " + std::to_string(axis) + " of " + name_of(*array) : "a sequence";
  fail(ErrorKind::index, "the index %s is out of bounds for %s with size %td%s",
       describe_index(index).c_str(), place.c_str(), size,
       index.origin != 0 && position == extent ? ". Codes must count from 0" : "");
}

Value nonzero(const Array& array) {
  if (picks_from_spectrum(array)) return new_tuple({following_positions(array)});
  std::vector<Index> found;
  Index flat = 0;
  for (const Real& element : array) {
    const bool may_branch = is_nested(element) && is_in_callback();
    if (may_branch ? bool(array.scalar(element)) : fixed_value(element, "a mask that picks elements") != 0)
      found.push_back(flat);
    ++flat;
  }
  std::vector<Value> positions;
  Index stride = array.size();
  for (const Index extent : array.shape) {
    stride /= std::max<Index>(extent, 1);
    positions.push_back(new_array(Array(Type::integer, {static_cast<Index>(found.size())})));
    Real* slot = array_of(positions.back()).data;
    for (const Index position : found) *slot++ = static_cast<double>(position / stride % extent);
  }
  return new_tuple(std::move(positions));
}

Selection select(const Array& array, const Value* indices, Index count) {
  return Subscript(array, indices, count).selection();
}

bool is_moving_index(const Value& index) {
  if (index.type == Type::integer) return may_move(index.number);
  if (index.type != Type::array || array_of(index).dtype != Type::integer) return false;
  for (const Real& position : array_of(index))
    if (may_move(position)) return true;
  return false;
}

Value get_elements(const Array& array, const Value* indices, Index count) {
  for (Index k = 0; k < count; ++k) {
    if (indices[k].type != Type::array || !picks_from_spectrum(array_of(indices[k]))) continue;
    std::vector<Value> picks(indices, indices + count);
    picks[k] = builtin("numpy.zeros_like")(indices[k]);
    Subscript(array, picks.data(), count);  // it checks the mask's length
    picks[k] = following_positions(array_of(indices[k]));
    return get_elements(array, picks.data(), count);
  }
  const bool moves = std::any_of(indices, indices + count, is_moving_index);
  if (const Real* element = moves ? nullptr : find_element(array, indices, count))
    return array.scalar(*element);

  Subscript subscript(array, indices, count, moves);
  if (subscript.is_basic())
    return (subscript.has_ellipsis ? new_array : array_or_scalar)(std::move(subscript.view));
  const Selection selection = subscript.selection();
  Array result(array.dtype, selection.shape, subscript.read(selection));
  result.storage->origin = origin_of_copy(array);
  return array_or_scalar(std::move(result));
}

void set_elements(const Array& array, const Value* indices, Index count, const Value& value) {
  Real* single = find_element(array, indices, count);
  if (single && value.is_number() && array.is_writable) {
    *single = convert(value.number, value.type, array.dtype);
    return;
  }
  if (count == 1 && set_by_mask(array, *indices, value)) return;
  const Subscript subscript(array, indices, count);
  if (subscript.is_basic()) return assign(subscript.view, value);
  const Selection selection = subscript.selection();
  const Array values = prepare_store(array, selection.shape, value);
  Array::Walk walk(values);
  for (Real* element : selection.elements) *element = walk.take();
}

}  // namespace tmbpy::python
