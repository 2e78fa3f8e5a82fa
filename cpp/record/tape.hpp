// The tape that CppAD is recording, opened so that it can be read and emptied while it is still in the cache.
#pragma once

#include "record/cppad.hpp"

namespace tmbpy::tape {

using Contents = CppAD::local::recorder<double>;
using Owner = CppAD::local::ADTape<double>;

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
#undef TMBPY_OPEN

template <class Part>
auto& part() {
  return member(Current())()->*member(OfOwner()).*member(Part());
}

// Variables keep their addresses, and so does CppAD's first constant.
inline void clear() {
  part<Operations>().resize(0), part<Arguments>().resize(0);
  part<Constants>().resize(1), part<AreDynamic>().resize(1);
}

}  // namespace tmbpy::tape
