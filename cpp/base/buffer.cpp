#include "base/buffer.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <new>
#ifdef __GLIBC__
#include <malloc.h>
#endif

namespace tmbpy {
namespace {

constexpr std::size_t huge_page = 2 << 20;
// Below this, clearing a huge page costs more than touching the small ones.
constexpr std::size_t least_for_huge_page = huge_page / 3;

// Linux aligns a mapping to huge pages only if it is made of whole ones.
std::size_t whole_pages(std::size_t bytes) { return (bytes + huge_page - 1) / huge_page * huge_page; }

}  // namespace

void* allocate_pages(std::size_t bytes) {
  if (bytes < least_for_huge_page) return ::operator new(bytes);
  void* memory =
      mmap(nullptr, whole_pages(bytes), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) throw std::bad_alloc();
#ifdef MADV_HUGEPAGE
  madvise(memory, whole_pages(bytes - least_for_huge_page + 1), MADV_HUGEPAGE);
#endif
  return memory;
}

void* allocate_zeros(std::size_t bytes) {
  return std::memset(allocate_pages(bytes), 0, bytes < least_for_huge_page ? bytes : 0);
}

void free_pages(void* memory, std::size_t bytes) {
  if (bytes < least_for_huge_page) return ::operator delete(memory);
  munmap(memory, whole_pages(bytes));
}

void clear(Buffer<double>& numbers, std::size_t count) {
  if (numbers.size() >= count) return void(std::fill_n(numbers.data(), count, 0.0));
  numbers = Buffer<double>();
  numbers.resize(count);
}

void release_free_memory() {
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

}  // namespace tmbpy
