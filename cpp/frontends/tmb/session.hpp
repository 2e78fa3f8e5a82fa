// The state of one run of a template.
#pragma once

#include <csetjmp>
#include <exception>
#include <list>
#include <map>
#include <set>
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

// What kernels.cpp has recorded, by the names that it has given to the operands.
struct Algebra {
  template <class Result>
  using Results = std::unordered_map<std::uint64_t, Result>;

  std::unordered_map<std::string, std::uint64_t> names;
  Results<linalg::Vector> solutions;
  Results<Real> products;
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
