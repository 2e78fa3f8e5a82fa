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
  TMBPY_INLINE int place(int i, int j) const { return j * size_ + i; }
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
      const int best = pivot_row(a, k);
      if ((exchanged[k] = best) != k) {
        TMBPY_EACH(j) exchange(a[k][j], a[best][j]);
        sign = -sign;
      }
      const N pivot = a[k][k];
      pivots[k] = pivot.value;
      if (pivot.value == 0) return give_up();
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
    TMBPY_EACH(i) TMBPY_EACH(j) a[i][j].set_value(at, first_output + place(i, j));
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

  // Let X be the inverse of A, W its adjoint and w that of the logarithm. Then A gets the transpose of
  // A⁻¹ (w - Wᵀ X). That is solved for: the rounding of a second product by X would not shrink along the long
  // axes of A, by which the chain rule multiplies next.
  bool reverse() const {
    const int size = Size ? Size : size_;
    Matrix a, x, w, by;
    TMBPY_EACH(i) TMBPY_EACH(j) {
      a[i][j] = N::value_at(at, inputs[place(i, j)]);
      x[i][j] = N::value_at(at, first_output + place(i, j));
      w[j][i] = -N::adjoint_at(at, first_output + place(i, j));
    }
    multiply(w, x, by);
    const N by_logarithm = N::adjoint_at(at, log_determinant());
    TMBPY_EACH(i) by[i][i] = by[i][i] + by_logarithm;
    solve(a, by);
    if (!Careful && !sum(by).is_finite()) return false;
    TMBPY_EACH(i) TMBPY_EACH(j) by[j][i].add_to_adjoint(at, inputs[place(i, j)]);
    return true;
  }

  TMBPY_INLINE int pivot_row(const Matrix& a, int k) const {
    int best = k;
    for (int i = k + 1; i < (Size ? Size : size_); ++i)
      if (size_of(a[i][k].value) > size_of(a[best][k].value)) best = i;
    return best;
  }

  // Gauss's elimination and back substitution, in place.
  TMBPY_INLINE void solve(Matrix& a, Matrix& b) const {
    const int size = Size ? Size : size_;
    for (int k = 0; k < size; ++k) {
      if (const int best = pivot_row(a, k); best != k)
        TMBPY_EACH(j) exchange(a[k][j], a[best][j]), exchange(b[k][j], b[best][j]);
      a[k][k] = N::constant(1) / a[k][k];
      for (int i = k + 1; i < size; ++i) {
        const N factor = -(a[i][k] * a[k][k]);
        for (int j = k + 1; j < size; ++j) a[i][j] = a[i][j].plus(a[k][j], factor);
        TMBPY_EACH(j) b[i][j] = b[i][j].plus(b[k][j], factor);
      }
    }
    for (int i = size; i-- > 0;) {
      N row[Size ? Size : most];
      TMBPY_EACH(j) row[j] = b[i][j];
      for (int k = i + 1; k < size; ++k) {
        const N factor = -a[i][k];
        TMBPY_EACH(j) row[j] = row[j].plus(b[k][j], factor);
      }
      TMBPY_EACH(j) b[i][j] = row[j].weigh(a[i][i]);
    }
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
    N::constant(sign).set_value(at, log_determinant() + 1);
  }

  // The matrix is singular.
  bool give_up() const {
    N undefined = N::constant(__builtin_nan(""));  // its adjoints make the derivatives NaN, if it has any
    for (Slot slot = first_output; slot < log_determinant(); ++slot) undefined.set_value(at, slot);
    undefined.value = -__builtin_inf();
    set_determinant(undefined, 0);
    return true;
  }

  const Storage& at;
  const Slot* inputs;
  Slot first_output;
  int size_;
};

template <int Order, bool Forward>
bool pass(const Storage& at, const Slot* inputs, const double* constants, Slot first_output) {
  const int size = static_cast<int>(constants[0]);
  const auto take = [&](const auto& passes) { return Forward ? passes.forward() : passes.reverse(); };
#define TMBPY_TAKE(...) take(Passes<Order, __VA_ARGS__>{at, inputs, first_output, size})
  return (size == 4   ? TMBPY_TAKE(false, 4)
          : size == 5 ? TMBPY_TAKE(false, 5)
          : size == 6 ? TMBPY_TAKE(false, 6)
                      : TMBPY_TAKE(false, 0)) ||
         TMBPY_TAKE(true, 0);
}

}  // namespace

const BodyCode inversion = {{}, {{pass<0, true>, pass<0, false>}, {pass<1, true>, pass<1, false>}, {}}};

}  // namespace tmbpy::TMBPY_LANES
