// The state of one run of a template.
#pragma once

#include <csetjmp>
#include <exception>
#include <list>
#include <map>
#include <set>
#include <string_view>
#include <unordered_map>

#include "tmb/runtime.hpp"

namespace tmbpy::tmb {

// Where abandon() goes on this thread while it lives. Its maker calls setjmp.
struct WayOut {
  WayOut();
  WayOut(const WayOut&) = delete;
  ~WayOut();

  std::jmp_buf place;
  std::exception_ptr reason;
  WayOut* outer;
};

// The vectors that kernels.cpp has met, and what it has recorded for pairs of them.
struct Algebra {
  struct Known {
    linalg::Vector values;
    std::uint64_t number;
    const Known* unit;  // of which it is `scale` times
    double scale = 1;
  };
  template <class Result>
  using Results = std::unordered_map<std::uint64_t, Result>;

  std::list<Known> vectors;
  std::unordered_map<std::string_view, Known*> names;  // by the bytes of their values
  Results<const Known*> solutions;
  Results<Real> products;
  linalg::Vector spare;
};

struct Session {
  Context& context;
  bool classifying = false;

  WayOut way_out = {};

  // What REAL(), INTEGER() and VECTOR_ELT() point into.
  std::map<const Input*, std::vector<double>> doubles = {};
  std::map<const Input*, std::vector<int>> integers = {};
  std::map<std::pair<const Input*, Index>, Input> elements = {};
  std::vector<const Input*> integer_items{};  // those that the template has read
  // The objects that the template has made, and the values of those that it may report.
  std::list<Input> made = {};
  std::map<const Input*, Report> reportables = {};
  // The atomic functions whose branches masks cannot replace.
  std::set<const char*> unmasked = {};
  Algebra algebra = {};
  // The last name that getListElement() did not find, to explain a later use of its result.
  std::string last_missing = {};
};

Session& session();
// False in the code of an atomic function, when a plan runs that.
bool is_running();

}  // namespace tmbpy::tmb
