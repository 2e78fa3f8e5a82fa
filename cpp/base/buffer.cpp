#include "base/buffer.hpp"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <mutex>
#include <new>
#ifdef __GLIBC__
#include <malloc.h>
#endif

#include "base/system.hpp"

namespace tmbpy {
namespace {

constexpr std::size_t huge_page = 2 << 20;
// Below this, clearing a huge page costs more than touching the small ones.
constexpr std::size_t least_for_huge_page = huge_page / 3;

// Linux aligns a mapping to huge pages only if it is made of whole ones.
std::size_t whole_pages(std::size_t bytes) { return (bytes + huge_page - 1) / huge_page * huge_page; }

char* map_pages(std::size_t bytes) {
  void* memory = os::map_pages(bytes);
  if (!memory) throw std::bad_alloc();
  return static_cast<char*>(memory);
}

// A new page costs several times what filling it does, so freed ones go into the next array. They add some
// tens of megabytes to a process's peak. Nobody waits for the lock, which a fork could leave held.
class SparePages {
 public:
  // Gives how many of the first bytes are no longer zeros.
  std::size_t move_into(char* memory, std::size_t bytes) {
    in_use_ += bytes;
    const std::unique_lock lock(mutex_, std::try_to_lock);
    std::size_t moved = 0;
    for (;
         lock && count_ > 0 && moved < bytes && os::move_pages(pages_[count_ - 1], memory + moved, huge_page);
         --count_)
      moved += huge_page;
    return moved;
  }

  void take(char* memory, std::size_t bytes) {
    const std::size_t most = std::clamp((in_use_ -= bytes) / huge_page / 8, always_kept, most_kept);
    if (const std::unique_lock lock(mutex_, std::try_to_lock); lock && os::can_move_pages) {
      for (; count_ < most && bytes > 0; bytes -= huge_page, memory += huge_page) pages_[count_++] = memory;
      while (count_ > most) os::unmap_pages(pages_[--count_], huge_page);
    }
    if (bytes > 0) os::unmap_pages(memory, bytes);
  }

 private:
  static constexpr std::size_t always_kept = 32, most_kept = 1024;

  std::mutex mutex_;
  std::atomic<std::size_t> in_use_ = 0;  // bytes
  std::size_t count_ = 0;
  char* pages_[most_kept] = {};
} spare_pages;

}  // namespace

void* allocate_pages(std::size_t bytes) {
  if (bytes < least_for_huge_page) return ::operator new(bytes);
  char* const memory = map_pages(whole_pages(bytes));
  spare_pages.move_into(memory, whole_pages(bytes));
  return memory;
}

void* allocate_zeros(std::size_t bytes) {
  if (bytes < least_for_huge_page) return std::memset(::operator new(bytes), 0, bytes);
  char* const memory = map_pages(whole_pages(bytes));
  return std::memset(memory, 0, std::min(bytes, spare_pages.move_into(memory, whole_pages(bytes))));
}

void free_pages(void* memory, std::size_t bytes) {
  if (bytes < least_for_huge_page) return ::operator delete(memory);
  spare_pages.take(static_cast<char*>(memory), whole_pages(bytes));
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
