// What the runtime asks of the operating system. system_posix.cpp and system_windows.cpp answer.
#pragma once

#include <cstdint>
#include <string>

#include "tmbpy/api.hpp"

namespace tmbpy::os {

// As Python's threading.get_ident() gives it.
unsigned long thread_number();

// From a clock that is quick to read, and good to some milliseconds.
double coarse_seconds();

// Any may be null. Gives true, so that a constant can be initialised with it.
TMBPY_API bool at_fork(void (*before)(), void (*in_parent)(), void (*in_child)());

// Zeroed pages, huge if they can be, or null.
void* map_pages(std::size_t bytes);
void unmap_pages(void* memory, std::size_t bytes);

// Only where pages can be moved may a part of a mapping be unmapped.
#ifdef __linux__
inline constexpr bool can_move_pages = true;
#else
inline constexpr bool can_move_pages = false;
#endif
bool move_pages(void* from, void* to, std::size_t bytes);

// The bytes that are installed, or that the process may address if those are fewer.
double memory_limit();

struct Symbol {
  void* address = nullptr;
  std::uintptr_t library_start = 0;
  std::string failure;  // why there is no address
};

// The library stays loaded, and what later happens to its file does no harm. On Windows the path is UTF-8.
Symbol load_symbol(const std::string& path, const char* name);

}  // namespace tmbpy::os
