// The model's members, its functions and their statements.
#include <filesystem>
#include <fstream>
#include <memory>
#include <sstream>
#include <utility>

#include "frontends/python/interpreter/interpreter.hpp"
#include "frontends/python/interpreter/reader.hpp"

namespace tmbpy::python {
namespace interpreter {
namespace {

// The captures are the routine, the model, and then the variables.
Value run_routine(const void* captures, Scope& scope) {
  const auto words = static_cast<void* const*>(captures);
  const Routine& routine = *static_cast<const Routine*>(words[0]);
  const int captured = static_cast<int>(routine.captured.size());
  std::vector<Value> own(routine.variable_count - captured);
  Frame frame{*static_cast<RunningModel*>(words[1]), &scope, std::vector<Value*>(routine.variable_count)};
  for (int k = 0; k < routine.variable_count; ++k)
    frame.variables[k] = k < captured ? static_cast<Value*>(words[2 + k]) : &own[k - captured];
  routine.body(frame);
  return std::move(frame.result);
}

// `advance` says whether there is another round.
template <class Advance>
Flow repeat(const Statement& body, Frame& frame, Advance advance) {
  while (advance()) {
    const Flow flow = body(frame);
    if (flow == Flow::returned) return flow;
    if (flow == Flow::broken) break;
  }
  return Flow::next;
}

}  // namespace

Lambda::Lambda(const Routine& routine, Frame& outer)
    : captures_{const_cast<Routine*>(&routine), &outer.model} {
  for (const int variable : routine.captured) captures_.push_back(outer.variables[variable]);
}

Body Lambda::body() const {
  Body body([](Scope&) { return Value(); });
  body.captures = captures_.data();
  body.size = captures_.size() * sizeof(void*);
  body.run = run_routine;
  return body;
}

Reader::Reader(std::string text) : tokens_(std::move(text)) {
  tokens_.skip_past("using Run::Run;");
  while (tokens_.accept("const Value")) {
    const int slot = member(tokens_.take());
    tokens_.expect("=");
    initialisers_.emplace_back(slot, expression());
    tokens_.expect(";");
  }
  tokens_.expect("Real evaluate() { return objective(");
  objective_ = expression();
  tokens_.expect(");");
  // Any other name has been taken for a member.
  if (members_.size() != initialisers_.size())
    fail(ErrorKind::runtime, "the model's C++ uses a name that needs a compiler");
}

Real Reader::run(Context& context) const {
  RunningModel model(context);
  model.members.resize(members_.size());
  Frame frame{model};
  for (const auto& [slot, initial] : initialisers_) model.members[slot] = initial(frame);
  return model.objective(objective_(frame));
}

int Reader::member(std::string_view name) {
  return members_.try_emplace(name, static_cast<int>(members_.size())).first->second;
}

int Reader::variable(std::string_view name) {
  const auto found = names_.variables.find(name);
  if (found == names_.variables.end()) tokens_.refuse();
  return found->second;
}

const Routine& Reader::routine() {
  Routine& routine = routines_.emplace_back();
  Names outer = std::exchange(names_, {});
  for (const auto& [name, slot] : outer.shared) {
    routine.captured.push_back(slot);
    names_.shared.emplace_back(name, names_.variables[name] = names_.count++);
  }
  tokens_.expect("(Scope& scope) -> Value");
  routine.body = block();
  routine.variable_count = std::exchange(names_, std::move(outer)).count;
  return routine;
}

Statement Reader::block() {
  std::vector<Statement> statements;
  for (tokens_.expect("{"); !tokens_.accept("}");) {
    if (tokens_.accept("const auto")) {
      const std::string_view name = tokens_.take();
      tokens_.expect("= [&]");
      const Routine& inner = routine();
      names_.routines[name] = &inner;
    } else if (!tokens_.accept(";")) {
      statements.push_back(statement());
    }
  }
  return [statements = std::move(statements)](Frame& frame) {
    for (const Statement& statement : statements)
      if (const Flow flow = statement(frame); flow != Flow::next) return flow;
    return Flow::next;
  };
}

Statement Reader::declaration(bool is_shared) {
  const std::string_view name = tokens_.take();
  const int slot = names_.variables[name] = names_.count++;
  if (is_shared) names_.shared.emplace_back(name, slot);
  tokens_.expect(is_shared ? "= scope.shared" : "=");
  return [slot, is_shared, initial = expression()](Frame& frame) {
    if (is_shared) {
      frame.variables[slot] = &frame.scope->shared(initial(frame));
    } else {
      *frame.variables[slot] = initial(frame);
    }
    return Flow::next;
  };
}

Statement Reader::statement() {
  if (tokens_.accept("line(")) {
    const int number = tokens_.take_int();
    tokens_.expect(")");
    return [number](Frame& frame) { return frame.model.line(number), Flow::next; };
  }
  if (tokens_.accept("if (")) {
    Expression condition = expression();
    tokens_.expect(")");
    Statement body = block(), otherwise = tokens_.accept("else") ? block() : nullptr;
    return [condition = std::move(condition), body = std::move(body),
            otherwise = std::move(otherwise)](Frame& frame) {
      if (condition(frame)) return body(frame);
      return otherwise ? otherwise(frame) : Flow::next;
    };
  }
  if (tokens_.accept("while (true)"))
    return [body = block()](Frame& frame) { return repeat(body, frame, [] { return true; }); };
  if (tokens_.accept("for (Loop loop{")) {
    Expression iterable = expression();
    tokens_.expect("}; loop.next(");
    const int item = variable(tokens_.take());
    tokens_.expect(");)");
    return [item, iterable = std::move(iterable), body = block()](Frame& frame) {
      Loop loop(iterable(frame));
      return repeat(body, frame, [&] { return loop.next(*frame.variables[item]); });
    };
  }
  if (tokens_.accept("poll_interrupt()")) return [](Frame&) { return poll_interrupt(), Flow::next; };
  if (tokens_.accept("break")) return [](Frame&) { return Flow::broken; };
  if (tokens_.accept("continue")) return [](Frame&) { return Flow::continued; };
  if (tokens_.accept("return"))
    return [result = expression()](Frame& frame) { return frame.result = result(frame), Flow::returned; };
  // The translator begins no other statement with Value.
  if (tokens_.accept("Value")) return declaration(tokens_.accept("&"));
  tokens_.accept("(void)");
  return [work = expression()](Frame& frame) { return work(frame), Flow::next; };
}

}  // namespace interpreter

const Library& load_interpreted(const std::string& path) {
  static auto& loaded = *new std::map<std::string, Library>;
  if (const auto known = loaded.find(path); known != loaded.end()) return known->second;
  std::ostringstream text;
  if (!(text << std::ifstream(std::filesystem::u8path(path), std::ios::binary).rdbuf()))
    fail(ErrorKind::runtime, "the translated model cannot be loaded from %s", path.c_str());
  const auto reader = std::make_shared<const interpreter::Reader>(text.str());
  const auto entry = [reader](Context& context, Real& objective) { objective = reader->run(context); };
  return loaded[path] = {entry, 0, nullptr};
}

}  // namespace tmbpy::python
