#include "record/tape.hpp"

#include <algorithm>

#include "record/faults.hpp"

namespace tmbpy::tape {

using Contents = CppAD::local::recorder<double>;
using Owner = CppAD::local::ADTape<double>;
using Atomic = CppAD::atomic_four<double>;

// CppAD keeps these private, but an explicit instantiation may name any member.
template <class Tag, typename Tag::Member Private>
struct Opened {
  friend typename Tag::Member member(Tag) { return Private; }
};
#define TMBPY_OPEN(Tag, name, ...) \
  struct Tag {                     \
    using Member = __VA_ARGS__;    \
    friend Member member(Tag);     \
  };                               \
  template struct Opened<Tag, &name>;
TMBPY_OPEN(Current, AD::tape_ptr, Owner* (*)())
TMBPY_OPEN(OfOwner, Owner::Rec_, Contents Owner::*)
TMBPY_OPEN(Operations, Contents::op_vec_, CppAD::local::pod_vector<CppAD::local::opcode_t> Contents::*)
TMBPY_OPEN(Arguments, Contents::arg_vec_, CppAD::local::pod_vector<CppAD::addr_t> Contents::*)
TMBPY_OPEN(Constants, Contents::all_par_vec_, CppAD::local::pod_vector_maybe<double> Contents::*)
TMBPY_OPEN(AreDynamic, Contents::dyn_par_is_, CppAD::local::pod_vector<bool> Contents::*)
TMBPY_OPEN(Number, Atomic::index_, std::size_t Atomic::*)
#undef TMBPY_OPEN

static Contents& current() { return member(Current())()->*member(OfOwner()); }

Stretch contents() {
  const Contents& tape = current();
  const auto& operations = tape.*member(Operations());
  return {operations.data(), operations.data() + operations.size(), (tape.*member(Arguments())).data(),
          tape.all_par_vec().data(), tape.all_par_vec().size()};
}

void clear() {
  Contents& tape = current();
  (tape.*member(Operations())).resize(0), (tape.*member(Arguments())).resize(0);
  // The first constant is CppAD's own.
  (tape.*member(Constants())).resize(1), (tape.*member(AreDynamic())).resize(1);
}

__attribute__((flatten)) void add_call(const Atomic& atomic, std::size_t call_id, const Real* inputs,
                                       std::size_t input_count, Real* results, std::size_t result_count) {
  using namespace CppAD::local;
  using CppAD::addr_t;
  const auto is_variable = [](const Real& x) { return CppAD::Variable(to_ad(x)); };
  const Real* const variable = std::find_if(inputs, inputs + input_count, is_variable);
  if (variable == inputs + input_count) return;
  Contents& tape = current();
  const auto mark_end = [&] {
    tape.PutArg(addr_t(atomic.*member(Number())), addr_t(call_id), addr_t(input_count), addr_t(result_count));
    tape.PutOp(AFunOp);
  };
  mark_end();
  for (const Real* x = inputs; x != inputs + input_count; ++x) {
    const bool varies = is_variable(*x);
    tape.PutArg(varies ? RealAccess::address(*x) : tape.put_con_par(x->value()));
    tape.PutOp(varies ? FunavOp : FunapOp);
  }
  for (Real* y = results; y != results + result_count; ++y)
    *y = RealAccess::variable_at(tape.PutOp(FunrvOp), y->value(), *variable);
  mark_end();
}

}  // namespace tmbpy::tape
