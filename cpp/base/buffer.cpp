#include "base/buffer.hpp"

#include <atomic>
#include <cstdlib>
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

char* checked(void* memory) { return memory ? static_cast<char*>(memory) : throw std::bad_alloc(); }

// A new page costs several times what filling it does, so freed ones go into the next array. Nobody waits for
// the lock, which a fork could leave held.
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

  // Gives how many of the first bytes it has kept.
  std::size_t take(char* memory, std::size_t bytes) {
    const std::size_t most = std::clamp((in_use_ -= bytes) / huge_page / 2, always_kept, most_kept);
    std::size_t kept = 0;
    if (const std::unique_lock lock(mutex_, std::try_to_lock); lock && os::can_move_pages) {
      for (; count_ < most && kept < bytes; kept += huge_page) pages_[count_++] = memory + kept;
      while (count_ > most) os::unmap_pages(pages_[--count_], huge_page);
    }
    return kept;
  }

 private:
  static constexpr std::size_t always_kept = 32, most_kept = 1024;

  std::mutex mutex_;
  std::atomic<std::size_t> in_use_ = 0;  // bytes
  std::size_t count_ = 0;
  char* pages_[most_kept] = {};
} spare_pages;

}  // namespace

Pages::~Pages() {
  if (mapped_ == 0) {
    std::free(start);
  } else if (const std::size_t kept = spare_pages.take(start, ready); kept < mapped_) {
    os::unmap_pages(start + kept, mapped_ - kept);
  }
}

std::size_t Pages::extend(std::size_t kept, std::size_t wanted) {
  if (mapped_ == 0 && std::max(wanted, 2 * kept) < least_for_huge_page) {
    wanted = std::max(wanted, 2 * kept);
    start = checked(std::realloc(start, wanted));
    return ready = wanted;
  }
  wanted = whole_pages(wanted);
  if (mapped_ == 0) {
    Pages large;
    large.start = checked(os::map_pages(wanted));
    const std::size_t first_zero = spare_pages.move_into(large.start, large.ready = large.mapped_ = wanted);
    std::copy_n(start, kept, large.start);
    swap(large);
    return std::max(first_zero, kept);
  }
  if (wanted > mapped_) {
    const std::size_t mapped = std::max(wanted, 2 * mapped_);
    char* const memory = checked(os::map_pages(mapped));
    std::size_t moved = 0;
    while (moved < ready && os::move_pages(start + moved, memory + moved, huge_page)) moved += huge_page;
    std::copy(start + moved, start + ready, memory + moved);
    if (moved < mapped_) os::unmap_pages(start + moved, mapped_ - moved);
    start = memory, mapped_ = mapped;
  }
  const std::size_t before = std::exchange(ready, wanted);
  return before + spare_pages.move_into(start + before, wanted - before);
}

void release_free_memory() {
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

}  // namespace tmbpy
