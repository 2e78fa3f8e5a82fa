#include "execute/sweep/call_site.hpp"

#include <map>

namespace tmbpy {
namespace {

constexpr Port::Side inputs = Port::inputs, outputs = Port::outputs;

// A frame of its own keeps a call's factors from one pass to the next. Calls with no more inputs than this
// share one, since there may be a great many, and computing again costs them less than fetching would.
constexpr std::size_t most_inputs_to_share = 25;

}  // namespace

std::vector<CallSite> make_call_sites(const Schedule& schedule) {
  std::vector<CallSite> sites;
  std::map<const Subgraph*, std::shared_ptr<Frame>> frames;
  for (const Schedule::Call& call : schedule.calls) {
    std::shared_ptr<Frame>& frame = frames[call.subgraph.get()];
    if (!frame || call.inputs.size() > most_inputs_to_share) frame = std::make_shared<Frame>(*call.subgraph);
    sites.emplace_back(call, frame);
  }
  return sites;
}

bool CallSite::is_zero(Port::Side side, Lane numbers) const {
  for (Slot k = 0; k < call.count(side); ++k)
    if (numbers[call.slot(side, k)] != 0) return false;
  return true;
}

void CallSite::set(Port port, Lane numbers) {
  frame_->set(port, [&, k = Slot{0}]() mutable { return numbers[call.slot(port.side, k++)]; });
}

void CallSite::add(Port port, Lane totals) {
  frame_->get(port, [&, k = Slot{0}](double x) mutable { totals[call.slot(port.side, k++)] += x; });
}

void CallSite::forward(Lane values) {
  set({0, inputs}, values);
  frame_->get({0, outputs}, [&, slot = call.begin](double y) mutable { values[slot++] = y; });
}

void CallSite::reverse(Lane values, Lane adjoints) {
  if (is_zero(outputs, adjoints)) return;
  set({0, inputs}, values);
  set({0, outputs}, adjoints);
  add({0, inputs}, adjoints);
}

void CallSite::forward_tangents(Lane values, Lane tangents) {
  if (is_zero(inputs, tangents)) return;
  set({0, inputs}, values);
  set({1, inputs}, tangents);
  add({1, outputs}, tangents);
}

void CallSite::reverse_motion(Lane values, Lane adjoints, Motion motion) {
  if (is_zero(inputs, motion.tangents) || is_zero(outputs, adjoints)) return reverse(values, motion.adjoints);
  set({0, inputs}, values);
  set({0, outputs}, adjoints);
  set({1, inputs}, motion.tangents);
  set({1, outputs}, motion.adjoints);
  add({1, inputs}, motion.adjoints);
}

void CallSite::cross_motions(Lane values, Lane adjoints, Motion s, Motion w, Lane second_tangents,
                             Lane third) {
  if (is_zero(inputs, s.tangents) && is_zero(inputs, w.tangents)) return;
  const Lane given[][2] = {{adjoints, values}, {s.adjoints, s.tangents}, {w.adjoints, w.tangents}};
  bool has_weight = false;
  for (int order = 0; order < Subgraph::order_count; ++order) {
    for (const Port::Side side : {inputs, outputs}) set({order, side}, given[order][side]);
    has_weight |= !is_zero(outputs, given[order][outputs]);
  }
  add({2, outputs}, second_tangents);
  if (has_weight) add({2, inputs}, third);
}

}  // namespace tmbpy
