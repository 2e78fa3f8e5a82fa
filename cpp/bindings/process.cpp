// The runtime as a part of a Python process: Ctrl-C, stopping other threads, the end, a container's quota,
// and how it was built.
#include <thread>

#include "base/memory.hpp"
#include "base/system.hpp"
#include "bindings/bindings.hpp"
#include "tmbpy/abi.hpp"

namespace tmbpy::bindings {
namespace {

using namespace std::chrono_literals;

// A thread that has not polled within this time is in a library's routine, and is left there.
constexpr auto longest_wait_at_exit = 2s;

std::atomic<int> working_threads{0};
thread_local int own_releases = 0;

void count_work(int change) {
  own_releases += change;
  working_threads += change;
}

// Python has ended by now, and the destructors of the runtime, the models and the BLAS are about to run.
void stop_working_threads() {
  interrupt_all_threads();
  const auto deadline = std::chrono::steady_clock::now() + longest_wait_at_exit;
  while (working_threads > 0 && std::chrono::steady_clock::now() < deadline) std::this_thread::sleep_for(1ms);
}

// Within a destructor, the compiler could drop the cleanup that puts the thread to sleep.
__attribute__((noinline)) void take_gil(PyThreadState* state) {
  or_sleep_at_exit([&] { return PyEval_RestoreThread(state), true; });
}

bool check_signals() {
  const py::gil_scoped_acquire acquire;
  return PyErr_CheckSignals() != 0;
}

// Once it is set, long calls are interrupted on the threads that heed it. Each keeps it alive meanwhile.
struct Stop {
  std::atomic<bool> is_set{false};
};

const Section section([](py::module_& module) {
  const py::object main_thread = py::module_::import("threading").attr("main_thread")();
  set_interrupt_check(check_signals, main_thread.attr("ident").cast<unsigned long>());
  Py_AtExit(stop_working_threads);
  os::at_fork(nullptr, nullptr, [] { working_threads = own_releases; });

  py::class_<Stop>(module, "Stop")
      .def(py::init())
      .def("set", [](Stop& stop) { stop.is_set = true; })
      .def("is_set", [](const Stop& stop) { return stop.is_set.load(); });
  module.def("heed", [](std::optional<const Stop*> stop) { heed(stop ? &(*stop)->is_set : nullptr); });

  module.attr("cxx_library") = TMBPY_CXX_LIBRARY;
  module.attr("built_by") = TMBPY_BUILT_BY;
  module.attr("zig_target") = TMBPY_ZIG_TARGET;

  module.def("processor_quota", [] { return current_quota().processors; });
  module.def("read_quota", [](const std::string& root) {
    const Quota quota = read_quota(root);
    return std::pair(quota.bytes, quota.processors);
  });
});

}  // namespace

void sleep_for_ever() {
  count_work(-own_releases);
  for (;;) std::this_thread::sleep_for(24h);
}

GilReleased::GilReleased() {
  count_work(1);
  state_ = PyEval_SaveThread();
}

GilReleased::~GilReleased() {
  count_work(-1);
  take_gil(state_);
}

}  // namespace tmbpy::bindings
