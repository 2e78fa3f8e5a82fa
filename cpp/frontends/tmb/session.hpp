// The state of one run of a template.
#pragma once

#include <csetjmp>
#include <exception>
#include <list>
#include <map>
#include <set>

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
  // The last name that getListElement() did not find, to explain a later use of its result.
  std::string last_missing = {};
};

Session& session();

}  // namespace tmbpy::tmb
