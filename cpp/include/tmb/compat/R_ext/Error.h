// Templates include this beside TMB.hpp, which holds all that tmbpy has of it.
#include "TMB.hpp"
