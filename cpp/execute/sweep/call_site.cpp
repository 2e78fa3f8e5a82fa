#include "execute/sweep/call_site.hpp"

#include <algorithm>
#include <map>
#include <utility>

namespace tmbpy {

constexpr Port::Side inputs = Port::inputs, outputs = Port::outputs;

std::vector<CallSite> CallSite::list(const Schedule& schedule) {
  constexpr std::size_t most_kept = 256;  // more frames outgrow the cache
  std::map<const Subgraph*, std::shared_ptr<SharedFrame>> latest;
  std::vector<CallSite> sites;
  for (const Schedule::Call& call : schedule.calls) {
    std::shared_ptr<SharedFrame>& frame = latest[call.subgraph.get()];
    const bool takes_turns = schedule.calls.size() > most_kept && call.subgraph->is_quick();
    if (!frame || !takes_turns) frame = std::make_shared<SharedFrame>(*call.subgraph);
    sites.push_back({call, frame});
  }
  struct Chain {
    CallSite *first, *last;
  };
  std::map<const Subgraph*, Chain> chains;
  for (CallSite& site : sites) {
    site.has_lanes_ = site.call.subgraph->application_with_lanes() != no_node;
    if (!site.has_lanes_) continue;
    Chain& chain = chains[site.call.subgraph.get()];
    const Slot newest = *std::max_element(site.call.inputs.begin(), site.call.inputs.end());
    if (chain.first && newest < chain.first->call.begin) {
      chain.last = chain.last->next_fellow_ = &site;
    } else {
      chain = {&site, &site};
    }
  }
  return sites;
}

void CallSite::enter() {
  frame_->holder = &call;
  frame_->has_adjoints = false;
  set({0, inputs}, values_);
}

void CallSite::set_adjoints(Lane adjoints) {
  if (frame_->holder != &call) enter();
  if (!std::exchange(frame_->has_adjoints, true)) set({0, outputs}, adjoints);
}

bool CallSite::is_zero(Port::Side side, Lane numbers) const {
  const auto is_zero_at = [=](Slot slot) { return numbers[slot] == 0; };
  if (side == inputs) return std::all_of(call.inputs.begin(), call.inputs.end(), is_zero_at);
  for (Slot slot = call.begin; slot < call.end; ++slot)
    if (!is_zero_at(slot)) return false;
  return true;
}

void CallSite::set(Port port, Lane numbers) {
  if (frame_->holder != &call) enter();
  const Slot *slots = call.inputs.first, begin = call.begin;
  if (port.side == inputs) return frame_->set(port, [=](Slot k) { return numbers[slots[k]]; });
  frame_->set(port, [=](Slot k) { return numbers[begin + k]; });
}

void CallSite::add(Port port, Lane totals) {
  const Slot *slots = call.inputs.first, begin = call.begin;
  if (port.side == inputs) return frame_->get(port, [=](Slot k, double x) { totals[slots[k]] += x; });
  frame_->get(port, [=](Slot k, double x) { totals[begin + k] += x; });
}

void CallSite::solve_with_fellows() {
  std::vector<Frame*> frames;
  for (CallSite* site = this; site; site = site->next_fellow_) {
    site->values_ = values_;
    if (site != this && site->is_current()) continue;
    site->enter();
    frames.push_back(site->frame_.get());
  }
  Frame::compute_together(frames);
}

void CallSite::forward(Lane values) {
  values_ = values;
  frame_->has_adjoints = false;
  if (!has_lanes_) enter();
  if (has_lanes_ && !is_current()) solve_with_fellows();
  frame_->get({0, outputs}, [y = &values[call.begin]](Slot k, double x) { y[k] = x; });
}

void CallSite::reverse(Lane adjoints) {
  if (is_zero(outputs, adjoints)) return;
  frame_->has_adjoints = false;
  set({0, outputs}, adjoints);
  add({0, inputs}, adjoints);
}

void CallSite::forward_tangents(Lane tangents) {
  if (is_zero(inputs, tangents)) return;
  set({1, inputs}, tangents);
  add({1, outputs}, tangents);
}

void CallSite::reverse_motion(Lane adjoints, Motion motion) {
  if (is_zero(inputs, motion.tangents) || is_zero(outputs, adjoints)) return reverse(motion.adjoints);
  set_adjoints(adjoints);
  set({1, inputs}, motion.tangents);
  set({1, outputs}, motion.adjoints);
  add({1, inputs}, motion.adjoints);
}

void CallSite::forward_pair(Lane s, Lane w, Lane both) {
  forward_tangents(w);
  forward_tangents(s);
  if (is_zero(inputs, s) || is_zero(inputs, w)) return;
  set({2, inputs}, w);
  add({2, outputs}, both);
}

void CallSite::reverse_pair(Lane adjoints, Motion s, Motion w, Lane both) {
  reverse_motion(adjoints, w);
  const bool has_weight =
      !is_zero(outputs, adjoints) || !is_zero(outputs, s.adjoints) || !is_zero(outputs, w.adjoints);
  if (!has_weight || (is_zero(inputs, s.tangents) && is_zero(inputs, w.tangents))) return reverse(s.adjoints);
  set_adjoints(adjoints);
  set({1, inputs}, s.tangents), set({1, outputs}, s.adjoints);
  add({1, inputs}, s.adjoints);
  set({2, inputs}, w.tangents), set({2, outputs}, w.adjoints);
  add({2, inputs}, both);
}

}  // namespace tmbpy
