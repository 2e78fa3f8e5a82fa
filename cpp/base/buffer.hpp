// A vector for arrays that grow with the model. Large ones come straight from the system: in huge pages where
// it has them, which are much cheaper to touch, and back to it when freed, but for a share that
// serves the next ones.
#pragma once

#include <vector>

#include "tmbpy/api.hpp"

namespace tmbpy {

TMBPY_API void* allocate_pages(std::size_t bytes);
TMBPY_API void* allocate_zeros(std::size_t bytes);
TMBPY_API void free_pages(void* memory, std::size_t bytes);

template <class T>
struct PageAllocator {
  using value_type = T;

  PageAllocator() = default;
  template <class Other>
  PageAllocator(const PageAllocator<Other>&) {}

  T* allocate(std::size_t count) { return static_cast<T*>(allocate_pages(count * sizeof(T))); }
  void deallocate(T* memory, std::size_t count) { free_pages(memory, count * sizeof(T)); }
  bool operator==(const PageAllocator&) const { return true; }
  bool operator!=(const PageAllocator&) const { return false; }
};

template <class T>
using Buffer = std::vector<T, PageAllocator<T>>;

// Makes the first `count` numbers 0, much faster than assign() does.
void clear(Buffer<double>& numbers, std::size_t count);

// An array of a fixed size whose bytes start as 0. A large one costs only the pages that are touched.
template <class T>
class Zeros {
 public:
  explicit Zeros(std::size_t size) : size_(size), data_(static_cast<T*>(allocate_zeros(size * sizeof(T)))) {}
  Zeros(const Zeros&) = delete;
  ~Zeros() { free_pages(data_, size_ * sizeof(T)); }

  std::size_t size() const { return size_; }
  T& operator[](std::size_t k) { return data_[k]; }
  const T& operator[](std::size_t k) const { return data_[k]; }

 private:
  std::size_t size_;
  T* data_;
};

// A pass that jumps about in such arrays would wait for memory at each step, so it asks this far ahead.
inline constexpr std::size_t steps_ahead = 24;
template <class... Entries>
__attribute__((always_inline)) inline void prefetch(const Entries&... entries) {
  (__builtin_prefetch(&entries), ...);
}

// Gives the system what the ordinary heap holds free, such as a tape that has been read.
void release_free_memory();

}  // namespace tmbpy
