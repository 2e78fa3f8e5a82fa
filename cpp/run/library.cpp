#include "run/library.hpp"

#include <unwind.h>

#include <map>
#include <utility>

#include "base/system.hpp"

namespace tmbpy {
namespace {

os::Symbol require_symbol(const std::string& path, const char* name) {
  const os::Symbol symbol = os::load_symbol(path, name);
  if (symbol.address) return symbol;
  const auto names = [&](const char* text) { return symbol.failure.find(text) != std::string::npos; };
  fail(ErrorKind::runtime, "the compiled model cannot be loaded: %s. %s", symbol.failure.c_str(),
       names("GLIBCXX") || names("CXXABI")
           ? "Its compiler is newer than the C++ library of this process. Set CXX to the compiler that built "
             "tmbpy, which `tmbpy info` names, or pip install tmbpy again with this one."
           : "For the remedy, run: tmbpy info");
}

// Each costs microseconds, and a run far from the optimum can give millions of values that are not finite.
constexpr int most_traces = 50000;
// No library is larger, so an address further from its start is in another.
constexpr std::uintptr_t largest_offset = 1 << 30;

struct Running {
  const Library* library;
  std::uintptr_t outer_frame;  // none of the library's frames lie beyond it
  int traces;
};
thread_local Running running;

const CallStack* trace_stack() {
  if (++running.traces > most_traces) return nullptr;
  CallStack::Offsets offsets;
  _Unwind_Backtrace(
      [](_Unwind_Context* frame, void* found) {
        if (_Unwind_GetCFA(frame) > running.outer_frame) return _URC_END_OF_STACK;
        const std::uintptr_t offset = _Unwind_GetIP(frame) - 1 - running.library->start;
        if (offset < largest_offset)
          static_cast<CallStack::Offsets*>(found)->push_back(static_cast<std::uint32_t>(offset));
        return _URC_NO_REASON;
      },
      &offsets);
  if (offsets.empty()) return nullptr;
  // A Place owns nothing, so each distinct stack is kept for good. Runs take turns, so this needs no lock.
  static auto& stacks = *new std::map<std::pair<const Library*, CallStack::Offsets>, CallStack>;
  const CallStack stack{&running.library->find_line, offsets};
  return &stacks.try_emplace({running.library, offsets}, stack).first->second;
}

}  // namespace

void* load_symbol(const std::string& path, const char* name) { return require_symbol(path, name).address; }

const Library& load_library(const std::string& path, CallStack::FindLine find_line) {
  static auto& loaded = *new std::map<std::string, Library>;
  if (const auto known = loaded.find(path); known != loaded.end()) return known->second;
  const os::Symbol entry = require_symbol(path, "tmbpy_model");
  return loaded[path] = {reinterpret_cast<decltype(&tmbpy_model)>(entry.address), entry.library_start,
                         std::move(find_line)};
}

Real run_library(const Library& library, Context& context) {
  running = {&library, reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0)), 0};
  current_place() = {};
  if (library.find_line) current_place().trace = trace_stack;
  Real objective;
  try {
    library.entry(context, objective);
  } catch (const Error&) {
    throw;
  } catch (const std::bad_alloc&) {
    fail(ErrorKind::memory, "the model has run out of memory");
  } catch (const std::exception& error) {
    fail(ErrorKind::runtime, "%s", error.what());
  }
  return objective;
}

}  // namespace tmbpy
