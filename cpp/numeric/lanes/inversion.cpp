// The inverse and determinant of a small matrix, as a body. Recorded arithmetic would exchange rows by masks,
// and be too long for the processor's cache of instructions.
#include "numeric/lanes/lanes.hpp"
#include "tmbpy/numbers.hpp"

namespace tmbpy::TMBPY_LANES {
namespace {

constexpr int most = Inversion::most_rows;

#define TMBPY_EACH(i) _Pragma("GCC unroll 6") for (int i = 0; i < size; ++i)

// The loops are written out for the commonest sizes, and `Size` is 0 for the others.
template <int Order, bool Careful, int Size>
struct Passes {
  using N = Number<Order, Careful>;
  using Matrix = N[Size ? Size : most][Size ? Size : most];

  // Of an entry among the inputs, or among the outputs.
  TMBPY_INLINE int place(int i, int j) const {
    if (!is_positive) return j * size_ + i;
    const int row = i > j ? i : j, column = i + j - row;
    return column * (2 * size_ - column - 1) / 2 + row;
  }
  TMBPY_INLINE Slot log_determinant() const { return first_output + place(size_ - 1, size_ - 1) + 1; }

  // Gauss and Jordan's elimination, in place.
  bool forward() const {
    const int size = Size ? Size : size_;
    Matrix a;
    int exchanged[most];
    double pivots[most], sign = 1;
    N logarithm = N::constant(0);
    TMBPY_EACH(i) TMBPY_EACH(j) a[i][j] = N::value_at(at, inputs[place(i, j)]);
    for (int k = 0; k < size; ++k) {
      int best = k;
      for (int i = k + 1; i < size && !is_positive; ++i)
        if (size_of(a[i][k].value) > size_of(a[best][k].value)) best = i;
      if ((exchanged[k] = best) != k) {
        TMBPY_EACH(j) exchange(a[k][j], a[best][j]);
        sign = -sign;
      }
      const N pivot = a[k][k];
      pivots[k] = pivot.value;
      if (is_positive ? !(pivot.value > 0) : pivot.value == 0) return give_up();
      const N reciprocal = N::constant(1) / pivot;
      logarithm = logarithm.plus(pivot, reciprocal.value);  // for the derivatives alone
      N row[Size ? Size : most];
      a[k][k] = N::constant(1);
      TMBPY_EACH(j) row[j] = a[k][j] * reciprocal;
      for (int i = 0; i < size; ++i) {
        const N factor = -a[i][k];
        TMBPY_EACH(j) a[i][j] = a[i][j].plus(row[j], factor);
        a[i][k] = row[k] * factor;
      }
      TMBPY_EACH(j) a[k][j] = row[j];
    }
    for (int k = size; k-- > 0;)
      if (exchanged[k] != k) TMBPY_EACH(i) exchange(a[i][k], a[i][exchanged[k]]);

    if (Order > 0 && !Careful && !(sum(a) + logarithm).is_finite()) return false;
    TMBPY_EACH(i) TMBPY_EACH(j) if (!is_positive || i >= j) a[i][j].set_value(at, first_output + place(i, j));
    if (Order == 0) {
      double product = 1;
      TMBPY_EACH(k) product *= size_of(pivots[k]), sign *= pivots[k] < 0 ? -1 : pivots[k] > 0 ? 1 : pivots[k];
      logarithm.value = __builtin_log(product);
      constexpr double safe = 1e25;  // whose powers up to the size are normal numbers
      bool is_extreme = false;
      TMBPY_EACH(k) is_extreme |= size_of(pivots[k]) > safe || size_of(pivots[k]) < 1 / safe;
      for (int k = 0; k < size && is_extreme; ++k)
        logarithm.value = (k ? logarithm.value : 0) + __builtin_log(size_of(pivots[k]));
    }
    set_determinant(logarithm, sign);
    return true;
  }

  // Let X be the inverse, W its adjoint and w that of the logarithm. The matrix gets (w - Xᵀ W) Xᵀ.
  bool reverse() const {
    const int size = Size ? Size : size_;
    Matrix x, w, left, by;
    const N zero = N::constant(-0.0);
    TMBPY_EACH(i) TMBPY_EACH(j) {
      x[j][i] = N::value_at(at, first_output + place(i, j));
      w[i][j] = is_positive && i < j ? zero : -N::adjoint_at(at, first_output + place(i, j));
    }
    multiply(x, w, left);
    TMBPY_EACH(i) left[i][i] = left[i][i] + N::adjoint_at(at, log_determinant());
    multiply(left, x, by);
    if (!Careful && !sum(by).is_finite()) return false;
    TMBPY_EACH(i) TMBPY_EACH(j) by[i][j].add_to_adjoint(at, inputs[place(i, j)]);
    return true;
  }

  static TMBPY_INLINE void exchange(N& a, N& b) {
    const N kept = a;
    a = b, b = kept;
  }

  TMBPY_INLINE void multiply(const Matrix& a, const Matrix& b, Matrix& product) const {
    const int size = Size ? Size : size_;
    for (int i = 0; i < size; ++i) {
      N row[Size ? Size : most];
      TMBPY_EACH(j) row[j] = a[i][0].weigh(b[0][j]);
      for (int k = 1; k < size; ++k) TMBPY_EACH(j) row[j] = row[j].plus(a[i][k], b[k][j]);
      TMBPY_EACH(j) product[i][j] = row[j];
    }
  }

  TMBPY_INLINE N sum(const Matrix& a) const {
    const int size = Size ? Size : size_;
    N total = N::constant(0);
    for (int i = 0; i < size; ++i) {
      N row = N::constant(-0.0);
      TMBPY_EACH(j) row = row + a[i][j];
      total = total + row;
    }
    return total;
  }

  void set_determinant(const N& logarithm, double sign) const {
    logarithm.set_value(at, log_determinant());
    if (!is_positive) N::constant(sign).set_value(at, log_determinant() + 1);
  }

  // The matrix is singular, or not positive definite.
  bool give_up() const {
    N undefined = N::constant(__builtin_nan(""));  // its adjoints make the derivatives NaN, if it has any
    for (Slot slot = first_output; slot < log_determinant(); ++slot) undefined.set_value(at, slot);
    if (!is_positive) undefined.value = -__builtin_inf();
    set_determinant(undefined, 0);
    return true;
  }

  const Storage& at;
  const Slot* inputs;
  Slot first_output;
  int size_;
  bool is_positive;
};

template <int Order, bool Forward>
bool pass(const Storage& at, const Slot* inputs, const double* constants, Slot first_output) {
  const int size = static_cast<int>(constants[0]);
  const auto take = [&](const auto& passes) { return Forward ? passes.forward() : passes.reverse(); };
#define TMBPY_TAKE(...) take(Passes<Order, __VA_ARGS__>{at, inputs, first_output, size, constants[1] != 0})
  return (size == 4   ? TMBPY_TAKE(false, 4)
          : size == 5 ? TMBPY_TAKE(false, 5)
          : size == 6 ? TMBPY_TAKE(false, 6)
                      : TMBPY_TAKE(false, 0)) ||
         TMBPY_TAKE(true, 0);
}

}  // namespace

const BodyCode inversion = {{}, {{pass<0, true>, pass<0, false>}, {pass<1, true>, pass<1, false>}, {}}};

}  // namespace tmbpy::TMBPY_LANES
