// A vector of plain data, for arrays that grow with the model. Large ones come straight from the system, in
// huge pages where it has them. They grow without being copied, and their zeros cost only the pages touched.
#pragma once

#include <algorithm>
#include <cstring>
#include <initializer_list>
#include <iterator>
#include <memory>
#include <type_traits>
#include <utility>
#include <vector>

#include "tmbpy/api.hpp"

namespace tmbpy {

// Memory of which the first `ready` bytes may be used.
class TMBPY_API Pages {
 public:
  Pages() = default;
  Pages(Pages&& other) noexcept { swap(other); }
  Pages& operator=(Pages other) noexcept { return swap(other), *this; }
  ~Pages();

  // Makes at least `wanted` bytes ready, and keeps the first `kept`. Gives the place from which all are 0.
  std::size_t extend(std::size_t kept, std::size_t wanted);

  char* start = nullptr;
  std::size_t ready = 0;

 private:
  void swap(Pages& other) {
    std::swap(start, other.start), std::swap(ready, other.ready), std::swap(mapped_, other.mapped_);
  }

  std::size_t mapped_ = 0;  // or 0 on the ordinary heap
};

template <class T>
class Buffer {
 public:
  using value_type = T;

  Buffer() = default;
  explicit Buffer(std::size_t count) { resize(count); }
  Buffer(std::size_t count, const T& value) { resize(count, value); }
  Buffer(std::initializer_list<T> values) { append(values.begin(), values.end()); }
  Buffer(const Buffer& other) { append(other.begin(), other.end()); }
  Buffer(Buffer&& other) noexcept : pages_(std::move(other.pages_)), size_(std::exchange(other.size_, 0)) {}
  Buffer& operator=(const Buffer& other) {
    if (this != &other) clear(), append(other.begin(), other.end());
    return *this;
  }
  Buffer& operator=(Buffer&& other) noexcept {
    pages_ = std::move(other.pages_), size_ = std::exchange(other.size_, 0);
    return *this;
  }

  std::size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  T* data() { return reinterpret_cast<T*>(pages_.start); }
  const T* data() const { return reinterpret_cast<const T*>(pages_.start); }
  T* begin() { return data(); }
  const T* begin() const { return data(); }
  T* end() { return data() + size_; }
  const T* end() const { return data() + size_; }
  auto rbegin() const { return std::make_reverse_iterator(end()); }
  auto rend() const { return std::make_reverse_iterator(begin()); }
  T& operator[](std::size_t k) { return data()[k]; }
  const T& operator[](std::size_t k) const { return data()[k]; }
  T& back() { return end()[-1]; }
  const T& back() const { return end()[-1]; }

  void clear() { size_ = 0; }
  void pop_back() { --size_; }
  // Drops all from here on.
  void truncate(const T* last) { size_ = last - data(); }
  __attribute__((always_inline)) void push_back(const T value) { new (extend(1)) T(value); }
  template <class Iterator>
  void append(Iterator first, Iterator last) {
    std::uninitialized_copy(first, last, extend(std::distance(first, last)));
  }
  // Gives the first of so many more entries, which the caller must set.
  __attribute__((always_inline)) T* extend(std::size_t count) {
    if (__builtin_expect((size_ + count) * sizeof(T) > pages_.ready, false)) make_room(size_ + count);
    return data() + std::exchange(size_, size_ + count);
  }

  void resize(std::size_t count, const T value) {
    if (count <= size_) return void(size_ = count);
    const std::size_t added = count - size_;
    std::uninitialized_fill_n(extend(added), added, value);
  }
  void resize(std::size_t count) {
    if (count <= size_ || !std::is_trivially_default_constructible_v<T>) return resize(count, T());
    const std::size_t end = count * sizeof(T), used = size_ * sizeof(T);
    const std::size_t first_zero = end > pages_.ready ? make_room(count) : end;
    std::memset(pages_.start + used, 0, std::min(first_zero, end) - used);
    size_ = count;
  }
  void assign_zeros(std::size_t count) { clear(), resize(count); }

 private:
  std::size_t make_room(std::size_t count) {
    static_assert(std::is_trivially_copy_constructible_v<T> && std::is_trivially_destructible_v<T>);
    return pages_.extend(size_ * sizeof(T), count * sizeof(T));
  }

  Pages pages_;
  std::size_t size_ = 0;
};

// A pass that jumps about in such arrays would wait for memory at each step, so it asks this far ahead.
inline constexpr std::size_t steps_ahead = 24;
template <class... Entries>
__attribute__((always_inline)) inline void prefetch(const Entries&... entries) {
  (__builtin_prefetch(&entries), ...);
}

// Gives the system what the ordinary heap holds free, such as a model's arrays once it has been recorded.
void release_free_memory();

}  // namespace tmbpy
