#include "tmbpy/random.hpp"

#include <cmath>

#include "library/math/constants.hpp"

namespace tmbpy::stats {
namespace {

std::uint64_t rotate(std::uint64_t x, int bits) { return x << bits | x >> (64 - bits); }

}  // namespace

// The state is filled by SplitMix64, and advanced by xoshiro256++ (Blackman and Vigna, 2021).
Generator::Generator(std::uint64_t seed) {
  for (std::uint64_t& word : state_) {
    word = seed += 0x9e3779b97f4a7c15;
    word = (word ^ word >> 30) * 0xbf58476d1ce4e5b9;
    word = (word ^ word >> 27) * 0x94d049bb133111eb;
    word ^= word >> 31;
  }
}

double Generator::uniform() {
  auto& [a, b, c, d] = state_;
  const std::uint64_t bits = rotate(a + d, 23) + a, shifted = b << 17;
  c ^= a, d ^= b, b ^= c, a ^= d, c ^= shifted, d = rotate(d, 45);
  return (static_cast<double>(bits >> 12) + 0.5) * 0x1p-52;
}

double Generator::normal() {
  const double radius = std::sqrt(-2 * std::log(uniform()));
  return radius * std::cos(2 * pi * uniform());
}

}  // namespace tmbpy::stats
