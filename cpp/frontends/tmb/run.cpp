// Runs a template, and turns whatever goes wrong in it into an error that points to its line.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <memory>
#include <numeric>
#include <utility>

#include "base/error.hpp"
#include "base/interrupt.hpp"
#include "frontends/tmb/preemption.hpp"
#include "frontends/tmb/session.hpp"
#include "record/nest.hpp"

namespace tmbpy::tmb {
namespace {

thread_local Session* active = nullptr;
thread_local WayOut* innermost = nullptr;

// An int does not know where it came from, but R's codes overrun in a telling way.
std::string codes_from_one(Index index, Index extent) {
  if (!active || index != extent) return "";
  for (const Input* item : active->integer_items) {
    const auto [least, most] = std::minmax_element(item->values.begin(), item->values.end());
    if (item->values.empty() || !(*least >= 1) || *most != static_cast<double>(index)) continue;
    return ". Indices count from 0, but " + item->name + " holds no 0, and " +
           item->label(most - item->values.begin()) + " is " + std::to_string(index);
  }
  return "";
}

[[noreturn]] void leave(WayOut& way_out, std::exception_ptr reason) {
  way_out.reason = std::move(reason);
  std::longjmp(way_out.place, 1);
}

bool mentions(const char* text, const char* part) { return std::strstr(text, part) != nullptr; }

}  // namespace

WayOut::WayOut() : outer(std::exchange(innermost, this)) {}
WayOut::~WayOut() { innermost = outer; }

bool is_running() { return active != nullptr; }

Session& session() {
  if (!active) fail(ErrorKind::runtime, "TMB's functions work only on the thread that runs the objective");
  return *active;
}

Real run(Context& context, Real (*body)()) {
  const std::unique_ptr<Session> own(new Session{context});
  struct Activation {
    ~Activation() { active = nullptr; }
  } activation;
  active = own.get();

  const Preemption preemption(reinterpret_cast<void*>(body),
                              [] { leave(session().way_out, std::make_exception_ptr(Interrupted())); });
  if (setjmp(own->way_out.place)) {
    Nest::innermost = nullptr;
    std::rethrow_exception(own->way_out.reason);
  }
  return body();
}

// A second try would construct again, and so destroy twice, the variables that the first had reached.
void run_once(Context& context, Real (*body)()) {
  static auto& failures = *new std::map<Real (*)(), std::exception_ptr>;
  const auto [known, is_new] = failures.try_emplace(body);
  std::exception_ptr& failure = known->second;
  if (is_new) {
    const Blame cut_short{"the template's global variables were left half made; start Python again", {}};
    failure = std::make_exception_ptr(Error(ErrorKind::runtime, cut_short));  // should Ctrl-C come
    try {
      run(context, body);
      failure = nullptr;
    } catch (const std::exception&) {
      failure = std::current_exception();
    }
  }
  if (failure) std::rethrow_exception(failure);
}

Context& context() { return session().context; }
stats::Generator& generator() {
  poll_interrupt();
  thread_local stats::Generator stream;
  return stream = stats::Generator(context().next_seed());
}
bool& classifying() { return session().classifying; }

void index_failed(Index index, Index extent, int axis) {
  if (index == std::numeric_limits<int>::min()) fail(ErrorKind::index, "an index is missing (NA)");
  const std::string where = axis < 0 ? "" : "axis " + std::to_string(axis) + " of ";
  fail(ErrorKind::index, "index %td is out of range for %ssize %td%s", index, where.c_str(), extent,
       codes_from_one(index, extent).c_str());
}

void require_size(const char* operation, Index first, Index second) {
  if (first != second)
    fail(ErrorKind::value, "sizes %td and %td do not match in %s", first, second, operation);
}

void eigen_failed(const char* condition) {
  if (std::uncaught_exceptions()) return;
  if (mentions(condition, "resize()")) fail(ErrorKind::value, "the sizes do not match in an assignment");
  // Eigen explains some of its conditions, in a string at the end.
  if (const char* explanation = std::strchr(condition, '"')) {
    fail(ErrorKind::value, "Eigen refuses the operation: %.*s",
         static_cast<int>(std::strcspn(explanation + 1, "\"")), explanation + 1);
  }
  if (mentions(condition, "dataPtr == 0")) fail(ErrorKind::value, "a block cannot have a negative size");
  if (mentions(condition, "<")) {
    fail(ErrorKind::index, "an index, row, column or block is out of range");
  }
  if (mentions(condition, "==")) fail(ErrorKind::value, "the sizes do not match (Eigen needs %s)", condition);
  fail(ErrorKind::value, "Eigen refuses the operation unless %s", condition);
}

void abandon(ErrorKind kind, const char* message, const char* detail) {
  std::exception_ptr error;
  try {
    fail(kind, "%s%s", message, detail);
  } catch (...) {
    error = std::current_exception();
  }
  if (!innermost) std::rethrow_exception(error);
  leave(*innermost, std::move(error));
}

Index flat_position(const Index* indices, Index count, const int* extents, Index rank) {
  for (Index axis = count; axis < rank; ++axis) {
    if (extents[axis] != 1) fail(ErrorKind::index, "an array of %td axes is given %td indices", rank, count);
  }
  Index position = 0;
  for (Index axis = count; axis-- > 0;) {
    if (axis >= rank && indices[axis] != 0) {
      fail(ErrorKind::index, "an array of %td axes is given %td indices", rank, count);
    }
    const Index extent = axis < rank ? extents[axis] : 1;
    position = position * extent + checked(indices[axis], extent, static_cast<int>(axis));
  }
  return position;
}

std::vector<Index> permuted_positions(const Shape& shape, const Shape& order) {
  Shape axes(shape.size()), strides(shape.size());
  std::iota(axes.begin(), axes.end(), 0);
  if (!std::is_permutation(order.begin(), order.end(), axes.begin(), axes.end()))
    fail(ErrorKind::value, "perm() needs each of the array's %zu axes once, counted from 0", shape.size());
  std::exclusive_scan(shape.begin(), shape.end(), strides.begin(), Index{1}, std::multiplies<>());
  // Each further axis repeats the positions so far, one stride apart.
  std::vector<Index> positions = {0};
  for (const Index axis : order) {
    const Index known = static_cast<Index>(positions.size());
    positions.resize(known * shape[axis]);
    for (Index k = known; k < known * shape[axis]; ++k) positions[k] = positions[k - known] + strides[axis];
  }
  return positions;
}

double plain_value(const Real& x) {
  const bool is_classified = active && std::exchange(active->classifying, false);
  if (!x.depends_on_parameters()) return x.value();
  if (is_classified || !std::isfinite(x.value())) {
    // The result follows the branches, since a callback is led down each of them.
    if (-HUGE_VAL < x && x < HUGE_VAL) return std::isfinite(x.value()) ? x.value() : 0;
    return x == x ? (x > 0 ? HUGE_VAL : -HUGE_VAL) : NAN;
  }
  // A mode is found only to a tolerance, so its last digits must not call for another recording.
  constexpr int bits_kept = 24;
  const double scale = std::ldexp(1.0, bits_kept - std::ilogb(std::abs(x.value()) + 1));
  branch(x.depends_on_random_effects() ? rint(x * scale) : x);
  return x.value();
}

int plain_integer(const Real& x) {
  const double whole = branch(trunc(x));
  // What R's NA becomes.
  if (!(std::abs(whole) <= std::numeric_limits<int>::max())) return std::numeric_limits<int>::min();
  return static_cast<int>(whole);
}

}  // namespace tmbpy::tmb
