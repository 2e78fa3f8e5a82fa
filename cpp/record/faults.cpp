#include "record/faults.hpp"

#include <cctype>
#include <cstdio>

namespace tmbpy {
namespace {

thread_local FaultLog* current_log = nullptr;

// Later faults go unexplained, which bounds the log's memory.
constexpr std::size_t most_faults = 1 << 21;

std::string show(double x) {
  if (std::isnan(x)) return "NaN";
  char text[32];
  std::snprintf(text, sizeof text, "%.6g", x);
  return text;
}

std::string show_call(const std::string& name, const double* operands, int arity) {
  if (arity == 0) return name;
  if (arity == 2 && std::ispunct(static_cast<unsigned char>(name[0]))) {
    return show(operands[0]) + " " + name + " " + show(operands[1]);
  }
  std::string text = name + "(" + show(operands[0]);
  for (int k = 1; k < arity; ++k) text += ", " + show(operands[k]);
  return text + ")";
}

}  // namespace

FaultLog::FaultLog() { current_log = this; }
FaultLog::~FaultLog() { current_log = nullptr; }

std::uint32_t FaultLog::add(const Fault& fault) {
  if (!current_log || current_log->faults_.size() == most_faults) return 0;
  current_log->faults_.push_back(fault);
  return static_cast<std::uint32_t>(current_log->faults_.size());
}

std::uint32_t FaultLog::blame_operation(const char* name, double result, const Real* operands, Index count) {
  std::uint32_t inherited = 0;
  for (Index k = 0; k < count; ++k) {
    const std::uint32_t fault = RealAccess::fault(operands[k]);
    if (fault && (!inherited || std::isnan(operands[k].value()))) inherited = fault;
    if (fault && std::isnan(operands[k].value())) break;  // a NaN says more than an infinity
  }
  if (inherited && current_log && inherited <= current_log->faults_.size()) {
    Fault fault = current_log->faults_[inherited - 1];
    if (!fault.input || fault.operation) return inherited;
    fault.place = fixed_place();  // data are blamed together with the line that uses them
    fault.operation = name;
    return add(fault);
  }
  Fault fault{fixed_place(), result, name, count <= 3 ? static_cast<int>(count) : 0, {}, nullptr, 0};
  for (int k = 0; k < fault.arity; ++k) fault.operands[k] = operands[k].value();
  return add(fault);
}

std::uint32_t FaultLog::blame_in_words(std::string reason) {
  if (!current_log) return 0;
  const std::uint32_t number =
      add({fixed_place(), NAN, nullptr, 0, {}, nullptr, static_cast<Index>(current_log->reasons_.size())});
  if (number) current_log->reasons_.push_back(std::move(reason));
  return number;
}

std::uint32_t FaultLog::blame_input(const Input& input, Index position) {
  return add({{}, input.values[position], nullptr, 0, {}, &input, position});
}

std::optional<Blame> FaultLog::explain(const Real& x) const {
  if (std::isfinite(x.value())) return std::nullopt;
  const std::uint32_t number = RealAccess::fault(x);
  if (number == 0 || number > faults_.size())
    return Blame{"the model returns " + show(x.value()), current_place()};
  const Fault& fault = faults_[number - 1];
  if (fault.input)
    return Blame{fault.input->label(fault.position) + " is " + show(fault.result), fault.place};
  if (!fault.operation) return Blame{reasons_[fault.position], fault.place};
  std::string message = show_call(fault.operation, fault.operands, fault.arity) + " is " + show(fault.result);
  if (fault.place.function) message += std::string(" in ") + fault.place.function;
  if (fault.place.element >= 0) message += " at element " + std::to_string(fault.place.element);
  return Blame{message, fault.place};
}

Real Input::real(Index position) const {
  Real x = values[position];
  if (!std::isfinite(x.value())) RealAccess::marks(x) = FaultLog::blame_input(*this, position);
  return x;
}

}  // namespace tmbpy
