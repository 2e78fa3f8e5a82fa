// A package's table of the routines that R may call. Nothing reads it here.
#pragma once

#include "TMB.hpp"

// It keeps no address, so a routine may be defined in another of the package's files, which is not compiled.
struct DL_FUNC {
  template <class Routine>
  constexpr DL_FUNC(Routine) {}
};

struct R_CallMethodDef {
  const char* name;
  DL_FUNC fun;
  int numArgs;
};
using R_ExternalMethodDef = R_CallMethodDef;
struct DllInfo;

#define TMB_CALLDEFS {"TMB", nullptr, 0}

template <class... Tables>
int R_registerRoutines(DllInfo*, const Tables&...) {
  return 1;
}
inline Rboolean R_useDynamicSymbols(DllInfo*, Rboolean) { return TRUE; }
inline Rboolean R_forceSymbols(DllInfo*, Rboolean) { return TRUE; }
