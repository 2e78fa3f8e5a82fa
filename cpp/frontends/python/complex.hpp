// Complex numbers and arrays, as pairs of real ones.
//
// NumPy's eigenvalues are real where they can be, but a recording must serve all parameters. So a complex
// number passes wherever a real one is needed, and is NaN there unless its imaginary part is 0.
#pragma once

#include "frontends/python/array.hpp"
#include "frontends/python/table.hpp"

namespace tmbpy::python {

// They broadcast together. Arrays of floats that have the full shape are shared, and not copied.
Value new_complex(const Value& real, const Value& imaginary);
// Of anything numeric. The parts of a complex array are views.
Value real_part(const Value& x);
Value imaginary_part(const Value& x);

// Whether it is complex, is that dtype, or is a sequence with a complex item.
bool involves_complex(const Value& x);

// The real number or array that a complex one stands for.
Value as_real(const Value& x);

// Where at least one operand is complex.
Value operate_complex(Operator op, const Value& a, const Value& b);
// Elementwise.
Value complex_exp(const Value& z);
Value complex_log(const Value& z);
Value complex_sqrt(const Value& z);
Value complex_abs(const Value& z);

// A row of the table, of whose arguments some involve complex numbers.
Value call_on_complex(const Definition& definition, Value* arguments);

}  // namespace tmbpy::python
