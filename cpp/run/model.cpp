#include "run/model.hpp"

#include <algorithm>
#include <cmath>

#include "base/interrupt.hpp"
#include "base/system.hpp"
#include "execute/sweep/outputs.hpp"
#include "ir/ties.hpp"
#include "library/linalg/decompositions/survey.hpp"
#include "record/faults.hpp"
#include "run/rounding.hpp"
#include "tmbpy/linalg.hpp"
#include "tmbpy/random.hpp"

namespace tmbpy {
namespace {

// A forked child gets a new one, since the thread that holds the old one does not exist there.
std::timed_mutex* run_mutex = new std::timed_mutex;
[[maybe_unused]] const bool fork_handler =
    os::at_fork(nullptr, nullptr, [] { run_mutex = new std::timed_mutex; });

// The engine's last bits may differ from those with which the model ran at `x`, and then a branch would not
// hold even there. The engine's value is no cure: beyond an edge, it stands for the way that was not
// recorded. So such a branch is held by the parameters that it depends on, at their values in `x`.
void pin_disputed_branches(Recording& recording, const std::vector<double>& x) {
  if (recording.branches.empty()) return;
  const Schedule schedule(recording.graph, recording.branches);
  const std::vector<double> found = Outputs(schedule, x).values();
  std::vector<NodeId> disputed, branches;
  std::vector<double> values;
  for (std::size_t k = 0; k < found.size(); ++k) {
    const double recorded = recording.branch_values[k];
    const bool agree = found[k] == recorded || (std::isnan(found[k]) && std::isnan(recorded));
    (agree ? branches : disputed).push_back(recording.branches[k]);
    if (agree) values.push_back(recorded);
  }
  if (disputed.empty()) return;
  const std::vector<std::uint8_t> uses = recording.graph.count_uses(disputed);
  for (NodeId input = 0; input < x.size(); ++input) {
    if (!uses[input]) continue;
    branches.push_back(input);
    values.push_back(x[input]);
  }
  recording.branches = std::move(branches);
  recording.branch_values = std::move(values);
}

std::vector<double> plain(const std::vector<Real>& values) {
  std::vector<double> numbers(values.size());
  std::transform(values.begin(), values.end(), numbers.begin(), std::mem_fn(&Real::value));
  return numbers;
}

// Far enough to part eigenvalues that differ by the square of the distance.
std::vector<double> moved_a_little(std::vector<double> x) {
  for (std::size_t k = 0; k < x.size(); ++k) x[k] += 4096 * (nearby_value(x[k], k) - x[k]);
  return x;
}

struct AllParametersSeen {};

}  // namespace

Report::Report(const RealArray& array) : kind(Kind::array), shape(array.shape), values(plain(array.values)) {}

Report::Report(const linalg::SparseMatrix& matrix)
    : kind(Kind::sparse),
      shape{matrix.rows, matrix.columns},
      values(plain(matrix.values)),
      starts(matrix.starts),
      rows(matrix.indices) {}

Report::Report(std::vector<Report> list) : kind(Kind::list), items(std::move(list)) {}

std::string Input::label(Index position) const {
  if (shape.empty()) return name;
  if (kind == Kind::sparse) {
    const Index column = std::upper_bound(starts.begin(), starts.end(), position) - starts.begin() - 1;
    position = rows[position] + column * shape[0];
  }
  std::string text = name + "[";
  for (const Index extent : shape) {
    text += std::to_string(position % extent) + ",";
    position /= extent;
  }
  text.back() = ']';
  return text;
}

class Model::Pass final : public Context {
 public:
  enum class Purpose { order, evaluate, simulate, record };

  Pass(const Model& model, std::vector<Real> x, Purpose purpose, std::uint64_t seed = 0)
      : library_(model.library_), given_(model.given_), x_(std::move(x)), purpose_(purpose), seeds_(seed) {}
  ~Pass() { current_place() = {}; }

  Real execute() {
    const Real objective = run_library(library_, *this);
    run.value = objective.value();
    run.fault = faults_.explain(objective);
    return objective;
  }

  bool has_data(const std::string& name) const override { return given_.data.count(name) != 0; }
  bool has_parameter(const std::string& name) const override { return find_parameter(name) != nullptr; }

  const Input& data(const std::string& name) const override {
    if (!has_data(name)) {
      std::string given;
      for (const auto& item : given_.data) given += (given.empty() ? "" : ", ") + item.first;
      fail(ErrorKind::value, "the model needs the data item '%s', which is missing; %s", name.c_str(),
           has_parameter(name) ? "it is among the parameters instead" : ("the data hold: " + given).c_str());
    }
    const Input& input = *given_.data.at(name);
    if (input.kind == Input::Kind::unusable) fail(ErrorKind::type, "%s", input.text.c_str());
    return input;
  }

  RealArray parameter(const std::string& name) override {
    const Parameter* found = find_parameter(name);
    if (!found) {
      std::string given;
      for (const Parameter& other : given_.parameters)
        given += (given.empty() ? "" : ", ") + other.start.name;
      fail(ErrorKind::value, "the model needs the parameter '%s', which is missing; %s", name.c_str(),
           has_data(name) ? "it is among the data instead" : ("the parameters are: " + given).c_str());
    }
    if (std::find(order.begin(), order.end(), name) == order.end()) order.push_back(name);
    if (purpose_ == Purpose::order && order.size() == given_.parameters.size()) throw AllParametersSeen();

    RealArray array{found->start.shape, {}};
    array.values.reserve(found->positions.size());
    for (const Index position : found->positions) {
      array.values.push_back(position < 0 ? found->start.real(static_cast<Index>(array.values.size()))
                                          : x_[position]);
    }
    return array;
  }

  const InputLabels* labels(const std::string& name) const override {
    const auto found = given_.labels.find(name);
    return found == given_.labels.end() ? nullptr : &found->second;
  }
  const OneStep* one_step() const override { return given_.one_step ? &*given_.one_step : nullptr; }

  bool is_recording() const override { return purpose_ == Purpose::record; }
  bool is_simulating() const override { return purpose_ == Purpose::simulate; }
  std::uint64_t next_seed() override { return static_cast<std::uint64_t>(seeds_.uniform() * 0x1p53); }

  void report(const std::string& name, Report value) override {
    if (is_recording()) return;
    const auto [place, is_new] = report_places_.try_emplace(name, run.reports.size());
    if (is_new) {
      run.reports.emplace_back(name, std::move(value));
    } else {
      run.reports[place->second].second = std::move(value);
    }
  }

  void adreport(const std::string& name, const RealArray& value) override {
    run.adreports.emplace_back(name, value);
    if (is_recording()) adreported.insert(adreported.end(), value.values.begin(), value.values.end());
  }

  Run run;
  std::vector<Real> adreported;
  std::vector<std::string> order;

 private:
  const Parameter* find_parameter(const std::string& name) const {
    for (const Parameter& parameter : given_.parameters) {
      if (parameter.start.name == name) return &parameter;
    }
    return nullptr;
  }

  const Library& library_;
  const Given& given_;
  std::vector<Real> x_;
  Purpose purpose_;
  stats::Generator seeds_;
  FaultLog faults_;
  std::map<std::string, std::size_t> report_places_;
};

Model::Model(const Library& library, Given given) : library_(library), given_(std::move(given)) {
  for (const Parameter& parameter : given_.parameters) {
    const auto is_outside = [&](Index position) {
      return position >= static_cast<Index>(given_.is_random.size());
    };
    if (parameter.positions.size() != parameter.start.values.size() ||
        std::any_of(parameter.positions.begin(), parameter.positions.end(), is_outside)) {
      fail(ErrorKind::value, "the positions of '%s' do not fit the free parameters",
           parameter.start.name.c_str());
    }
  }
}

std::unique_lock<std::timed_mutex> Model::begin(const std::vector<double>& x) const {
  if (const std::size_t count = given_.is_random.size(); x.size() != count)
    fail(ErrorKind::value, "the model has %zu free parameters, but was given %zu", count, x.size());
  std::unique_lock turn(*run_mutex, std::defer_lock);
  while (!turn.try_lock_for(waiting_poll_period)) poll_interrupt();
  linalg::Shelf::current = shelf_;
  return turn;
}

std::vector<std::string> Model::parameter_order(const std::vector<double>& x) const {
  const auto turn = begin(x);
  return whichever_way_rounded([&] {
    Pass pass(*this, {x.begin(), x.end()}, Pass::Purpose::order);
    try {
      pass.execute();
    } catch (const AllParametersSeen&) {
    }
    return pass.order;
  });
}

Run Model::run(const std::vector<double>& x, bool simulate, std::uint64_t seed) const {
  const auto turn = begin(x);
  return whichever_way_rounded([&] {
    Pass pass(*this, {x.begin(), x.end()}, simulate ? Pass::Purpose::simulate : Pass::Purpose::evaluate,
              seed);
    pass.execute();
    return std::move(pass.run);
  });
}

Tape Model::record(std::vector<double> x, const std::vector<bool>& tilted, Audience audience) const {
  const auto turn = begin(x);
  x.resize(x.size() + tilted.size());
  Tape tape = whichever_way_rounded([&] {
    linalg::RepeatSurvey survey;
    Tape first = record_once(x, tilted, audience);
    if (!survey.has_met_repeats()) return first;
    survey.start_again();
    try {
      record_once(moved_a_little(x), tilted, audience);
    } catch (const Error&) {  // then no repeat is known to last
    }
    survey.start_again();
    return record_once(x, tilted, audience);
  });
  pin_disputed_branches(*tape.recording, x);
  return tape;
}

Tape Model::record_once(const std::vector<double>& x, const std::vector<bool>& tilted,
                        Audience audience) const {
  const std::size_t free_count = given_.is_random.size();
  std::vector<bool> is_random = given_.is_random;
  is_random.resize(x.size());
  Recorder recorder(x, is_random, audience);
  Pass pass(*this, recorder.variables(), Pass::Purpose::record);
  Real objective = pass.execute();
  if (!tilted.empty() && pass.adreported.size() != tilted.size()) {
    fail(ErrorKind::value, "the model adreports other values when it is recorded than when it is evaluated");
  }
  for (std::size_t k = free_count; k < x.size(); ++k) {
    const Real& report = pass.adreported[k - free_count];
    if (tilted[k - free_count] && std::isfinite(report.value()))
      objective += recorder.variables()[k] * report;
  }
  Recording recording = recorder.finish(objective, pass.adreported);
  if (recording.graph.size() > large_recording) recording.graph.forget_twins(), release_free_memory();
  const auto branch_count = static_cast<Index>(recording.branches.size());
  return {std::move(pass.run), branch_count, recorder.first_branch(), std::move(recording)};
}

// The tape keeps no lines, so this records twice: to learn the nodes' addresses, and to watch for them.
std::vector<Place> Model::locate(const std::vector<double>& x,
                                 const std::function<std::vector<NodeId>(Recording&)>& choose,
                                 Audience audience) const {
  const auto turn = begin(x);
  std::vector<std::uint32_t> addresses;
  {
    Recorder recorder(x, given_.is_random, audience);
    Pass pass(*this, recorder.variables(), Pass::Purpose::record);
    Buffer<NodeId> nodes;
    Recording recording = recorder.finish(pass.execute(), {}, &nodes);
    auto next = nodes.begin();
    for (NodeId id : choose(recording)) {
      const auto found = std::find(next, nodes.end(), id);
      if (found != nodes.end())
        addresses.push_back(static_cast<std::uint32_t>((next = found) - nodes.begin()));
    }
  }
  Recorder recorder(x, given_.is_random, audience);
  recorder.watch(std::move(addresses));
  Pass pass(*this, recorder.variables(), Pass::Purpose::record);
  pass.execute();
  return recorder.watched_places();
}

Derivatives Model::cppad_derivatives(const std::vector<double>& x, const std::vector<double>& at,
                                     const std::vector<double>& weights) const {
  if (at.size() != x.size() || (!weights.empty() && weights.size() != x.size() * x.size()))
    fail(ErrorKind::value, "both points must have n values, and the weights n by n");
  const auto turn = begin(x);
  Recorder recorder(x, given_.is_random, Audience::cppad);
  Pass pass(*this, recorder.variables(), Pass::Purpose::record);
  return recorder.sweep(pass.execute(), at, weights);
}

}  // namespace tmbpy
