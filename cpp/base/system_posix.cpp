#ifndef _WIN32
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "base/system.hpp"

namespace tmbpy::os {
namespace {

// Overwriting a loaded file would crash the process, so this loads a copy and removes its name. A folder that
// takes no copy is read-only.
void* open_privately(const std::string& path) {
  namespace fs = std::filesystem;
  std::string copy = path + ".XXXXXX";
  const int file = mkstemp(copy.data());
  if (file < 0) return dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  close(file);
  std::error_code error;
  fs::copy_file(path, copy, fs::copy_options::overwrite_existing, error);
  void* library = dlopen((error ? path : copy).c_str(), RTLD_NOW | RTLD_LOCAL);
  unlink(copy.c_str());
  return library;
}

}  // namespace

unsigned long thread_number() { return (unsigned long)pthread_self(); }

double coarse_seconds() {
  timespec now;
#ifdef CLOCK_MONOTONIC_COARSE
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
#else
  clock_gettime(CLOCK_MONOTONIC, &now);
#endif
  return static_cast<double>(now.tv_sec) + 1e-9 * static_cast<double>(now.tv_nsec);
}

bool at_fork(void (*before)(), void (*in_parent)(), void (*in_child)()) {
  pthread_atfork(before, in_parent, in_child);
  return true;
}

void* map_pages(std::size_t bytes) {
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
  if (memory == MAP_FAILED) return nullptr;
#ifdef MADV_HUGEPAGE
  madvise(memory, bytes, MADV_HUGEPAGE);
#endif
  return memory;
}

void unmap_pages(void* memory, std::size_t bytes) { munmap(memory, bytes); }

#ifdef __linux__
bool move_pages(void* from, void* to, std::size_t bytes) {
  return mremap(from, bytes, bytes, MREMAP_MAYMOVE | MREMAP_FIXED, to) != MAP_FAILED;
}
#else
bool move_pages(void*, void*, std::size_t) { return false; }
#endif

double memory_limit() {
  rlimit address_space;
  getrlimit(RLIMIT_AS, &address_space);
  return std::min(static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGESIZE)),
                  static_cast<double>(address_space.rlim_cur));
}

Symbol load_symbol(const std::string& path, const char* name) {
  void* library = open_privately(path);
  void* address = library ? dlsym(library, name) : nullptr;
  if (!address) return {nullptr, 0, dlerror()};
  Dl_info found;
  dladdr(address, &found);
  return {address, reinterpret_cast<std::uintptr_t>(found.dli_fbase), ""};
}

}  // namespace tmbpy::os
#endif
