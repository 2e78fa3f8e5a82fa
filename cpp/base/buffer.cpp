#include "base/buffer.hpp"

#include <sys/mman.h>

#include <new>
#ifdef __GLIBC__
#include <malloc.h>
#endif

namespace tmbpy {
namespace {

constexpr std::size_t huge_page = 2 << 20;

}  // namespace

void* allocate_pages(std::size_t bytes) {
  if (bytes < huge_page) return ::operator new(bytes);
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) throw std::bad_alloc();
#ifdef MADV_HUGEPAGE
  madvise(memory, bytes, MADV_HUGEPAGE);
#endif
  return memory;
}

void free_pages(void* memory, std::size_t bytes) {
  if (bytes < huge_page) return ::operator delete(memory);
  munmap(memory, bytes);
}

void release_free_memory() {
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

}  // namespace tmbpy
