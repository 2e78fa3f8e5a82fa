#include "tmbpy/catalogue.hpp"

#include <string>
#include <utility>

#include "tmbpy/distributions.hpp"
#include "tmbpy/error.hpp"

namespace tmbpy::stats {
namespace {

template <auto function, Kind kind, std::size_t... K>
Real call(const Real* numbers, const Options& options) {
  if constexpr (kind == Kind::sampler)
    return function(*options.generator, numbers[K].value()...);
  else if constexpr (kind == Kind::special)
    return function(numbers[K]...);
  else if constexpr (kind == Kind::density)
    return function(numbers[K]..., options.log);
  else
    return function(numbers[K]..., {options.lower_tail, options.log});
}

template <auto function, Kind kind, std::size_t... K>
constexpr auto caller(std::index_sequence<K...>) {
  static_assert(sizeof...(K) <= max_entry_arity);
  return call<function, kind, K...>;
}

std::vector<Entry> read_table() {
  constexpr bool scale_or_rate = true, periodic = true;
#define ENTRY(name, kind, reach, arity, ...)                                                                 \
  {#name,      Kind::kind, Reach::reach, arity, caller<name, Kind::kind>(std::make_index_sequence<arity>()), \
   __VA_ARGS__},
#define MEMBER(prefix, kind, reach, variables, name, parameters, support, ...)                              \
  TMBPY_IF_##reach(ENTRY(prefix##name, kind, reach, variables + TMBPY_COUNT parameters, #name, #parameters, \
                         Support::support, __VA_ARGS__))
#define TMBPY_DISTRIBUTION(name, parameters, support, D, P, Q, R, ...) \
  MEMBER(d, density, D, 1, name, parameters, support, __VA_ARGS__)     \
  MEMBER(p, cumulative, P, 1, name, parameters, support, __VA_ARGS__)  \
  MEMBER(q, quantile, Q, 1, name, parameters, support, __VA_ARGS__)    \
  MEMBER(r, sampler, R, 0, name, parameters, support, __VA_ARGS__)
#define TMBPY_SPECIAL(name, arguments, reach, description) \
  ENTRY(name, special, reach, TMBPY_COUNT arguments, #name, #arguments, Support::line, description)
#define TMBPY_OF_VECTORS(...)
  std::vector<Entry> entries = {
#include "tmbpy/function_table.hpp"
  };
  // A distribution's entries follow its density.
  Entry* density = nullptr;
  for (Entry& entry : entries) {
    if (entry.kind == Kind::density) density = &entry;
    if (entry.kind == Kind::cumulative) density->cumulative = &entry;
    if (entry.kind == Kind::sampler) density->sampler = &entry;
  }
  return entries;
}

}  // namespace

const std::vector<Entry>& catalogue() {
  static const std::vector<Entry> entries = read_table();
  return entries;
}

const std::vector<VectorFamily>& vector_families() {
#define TMBPY_DISTRIBUTION(...)
#define TMBPY_SPECIAL(...)
#define TMBPY_OF_VECTORS(name, support) {"d" #name, "r" #name, Support::support, d##name, r##name},
  static const std::vector<VectorFamily> families = {
#include "tmbpy/function_table.hpp"
  };
  return families;
}

const Entry& find_entry(std::string_view name) {
  for (const Entry& entry : catalogue())
    if (name == entry.name) return entry;
  fail(ErrorKind::name, "there is no function called %s", std::string(name).c_str());
}

}  // namespace tmbpy::stats
