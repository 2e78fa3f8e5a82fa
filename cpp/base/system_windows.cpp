#ifdef _WIN32
#define WIN32_LEAN_AND_MEAN
#include <windows.h>

#include <filesystem>
#include <system_error>

#include "base/system.hpp"

// The linker exports all that is not hidden, but each library needs its own of these.
__asm__(".section .drectve\n.ascii \" -exclude-symbols:atexit,_CRT_INIT,__mingw_module_is_dll\"\n.text");

namespace tmbpy::os {

unsigned long thread_number() { return GetCurrentThreadId(); }

double coarse_seconds() { return 1e-3 * static_cast<double>(GetTickCount64()); }

bool at_fork(void (*)(), void (*)(), void (*)()) { return true; }

void* map_pages(std::size_t bytes) {
  return VirtualAlloc(nullptr, bytes, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
}

void unmap_pages(void* memory, std::size_t) { VirtualFree(memory, 0, MEM_RELEASE); }

bool move_pages(void*, void*, std::size_t) { return false; }

double memory_limit() {
  MEMORYSTATUSEX status{};
  status.dwLength = sizeof status;
  GlobalMemoryStatusEx(&status);
  return static_cast<double>(status.ullTotalPhys);
}

// Windows lets nobody overwrite a file that is loaded.
Symbol load_symbol(const std::string& path, const char* name) {
  const HMODULE library = LoadLibraryExW(std::filesystem::u8path(path).make_preferred().c_str(), nullptr,
                                         LOAD_LIBRARY_SEARCH_DEFAULT_DIRS);
  void* address = library ? reinterpret_cast<void*>(GetProcAddress(library, name)) : nullptr;
  if (!address) return {nullptr, 0, std::system_category().message(static_cast<int>(GetLastError()))};
  return {address, reinterpret_cast<std::uintptr_t>(library), ""};
}

}  // namespace tmbpy::os
#endif
