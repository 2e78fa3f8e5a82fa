// Names the C++ library in use. A template hands the runtime that library's strings and vectors, so both must
// have the same. The runtime keeps this name, and a compiler is asked for its own before it gets a template.
#pragma once

#include <cstddef>

#if defined(_LIBCPP_VERSION) && _LIBCPP_ABI_VERSION == 1
#define TMBPY_CXX_LIBRARY "libc++"
#elif defined(_GLIBCXX_DEBUG)
#define TMBPY_CXX_LIBRARY "libstdc++ in debug mode"
#elif defined(__GLIBCXX__) && _GLIBCXX_USE_CXX11_ABI
#define TMBPY_CXX_LIBRARY "libstdc++"
#elif defined(__GLIBCXX__)
#define TMBPY_CXX_LIBRARY "libstdc++ with its old strings"
#else
#define TMBPY_CXX_LIBRARY "an unknown C++ library"
#endif
