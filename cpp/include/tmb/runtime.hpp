// The prebuilt half of TMB.hpp. Everything here acts on the run that is under way on the calling thread.
#pragma once

#include <string>
#include <variant>
#include <vector>

#include "tmbpy/context.hpp"
#include "tmbpy/linalg.hpp"
#include "tmbpy/random.hpp"

namespace tmbpy::tmb {

// Evaluates a template's body.
TMBPY_API Real run(Context& context, Real (*body)());
// For the body that initialises its global variables. If that fails, every later call fails likewise.
TMBPY_API void run_once(Context& context, Real (*body)());
TMBPY_API Context& context();
TMBPY_API stats::Generator& generator();

// printf, in which a pattern that does not fit its arguments does no harm. A conversion for which no argument
// is left stays as it is written.
using Printable = std::variant<double, std::string>;
TMBPY_API std::string print(const char* pattern, const std::vector<Printable>& arguments);

// Failures.
[[noreturn]] TMBPY_API void index_failed(Index index, Index extent, int axis = -1);
TMBPY_API void require_size(const char* operation, Index first, Index second);
// Returns only while another exception is unwinding the stack.
TMBPY_API void eigen_failed(const char* condition);
// Ends the run from a function that may not throw. The memory that the body holds is lost.
[[noreturn]] TMBPY_API void abandon(ErrorKind kind, const char* message, const char* detail = "");

__attribute__((always_inline)) inline Index checked(Index index, Index extent, int axis = -1) {
  if (static_cast<std::size_t>(index) >= static_cast<std::size_t>(extent)) index_failed(index, extent, axis);
  return index;
}

// The place of an element in a column-major array. Trailing axes of length 1 may be added or left out.
TMBPY_API Index flat_position(const Index* indices, Index count, const int* extents, Index rank);

// Where each element lay before the axes of an array were put in this order.
TMBPY_API std::vector<Index> permuted_positions(const Shape& shape, const Shape& order);

// What a macro declares. Axes of length 1 are added or dropped to fit, and a vector takes any shape, flat.
enum class Rank { scalar, vector, matrix, array };

// A macro declares a whole item to be integers. R's conversions are also applied to lists of options.
enum class Fractions { refused, refused_if_used };

struct IntegerArray {
  Shape shape;
  std::vector<int> values;  // a missing value is INT_MIN
};

TMBPY_API bool is_numeric(const Input& item);
TMBPY_API RealArray read_reals(const Input& item, Rank rank);
TMBPY_API IntegerArray read_integers(const Input& item, Rank rank, Fractions fractions = Fractions::refused);
TMBPY_API linalg::SparseMatrix read_sparse(const Input& item);
TMBPY_API const std::string& read_text(const Input& item);
TMBPY_API int count_levels(const Input& item);  // plain codes have levels up to the largest

TMBPY_API const Input& data(const char* name);
TMBPY_API RealArray parameter(const char* name, Rank rank);
inline IntegerArray data_integers(const char* name, Rank rank) { return read_integers(data(name), rank); }
// One-step residuals turn observations into parameters, so a parameter of that name comes first.
TMBPY_API RealArray data_reals(const char* name, Rank rank);
// Each observation's place in the order in which those residuals predict them.
TMBPY_API std::vector<int> prediction_ranks();

// R's view of the data. The arrays are copies that last as long as the run.
TMBPY_API const Input* nil();
TMBPY_API const Input* all_data();
TMBPY_API const Input* list_element(const Input* list, const char* name);  // nil() if there is none
TMBPY_API const Input* list_element(const Input* list, Index position);
TMBPY_API int length(const Input* item);
TMBPY_API double* doubles(const Input* item);
TMBPY_API int* integers(const Input* item);
// What a template makes in order to report a value by R's own calls. These too last as long as the run.
TMBPY_API const Input* symbol(const char* name);
TMBPY_API const Input* reportable(Report value);
TMBPY_API void report_as(const Input* symbol, const Input* value);

// The value of x, for use outside the tape. The model is recorded again when it changes.
TMBPY_API double plain_value(const Real& x);
TMBPY_API int plain_integer(const Real& x);
// If set, the next plain_value() promises only to be right about whether its result is NaN or infinite.
TMBPY_API bool& classifying();

}  // namespace tmbpy::tmb
