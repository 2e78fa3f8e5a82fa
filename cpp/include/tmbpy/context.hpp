// What a compiled model is given, and what it gives back. A model's library defines tmbpy_model().
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tmbpy/error.hpp"
#include "tmbpy/real.hpp"

namespace tmbpy {

struct InputLabels;
struct OneStep;
namespace linalg {
struct SparseMatrix;
}

using Shape = std::vector<Index>;

// One item of data, as the user gave it.
struct TMBPY_API Input {
  enum class Kind { none, boolean, integer, real, text, sparse, list, mapping, unusable };

  std::string name;  // as messages show it, such as y or fleets['north']
  Kind kind = Kind::none;
  Shape shape;                    // empty for a single number
  std::vector<double> values;     // column-major; a missing value is NaN, and makes the kind real
  Index levels = 0;               // how many categories the values are codes of, if they are
  std::vector<Index> starts;      // sparse: where each column begins in `rows` and `values`
  std::vector<Index> rows;        // sparse: ascending within a column, without repeats
  std::string text;               // the text, or why the item is unusable
  std::vector<Input> items;       // of a list or mapping
  std::vector<std::string> keys;  // of a mapping

  // values[position]. If it is not finite, it remembers that it came from here.
  Real real(Index position) const;
  // The name with the indices of values[position], such as X[2,1].
  std::string label(Index position) const;
};

// A column-major array.
struct RealArray {
  Shape shape;
  std::vector<Real> values;
};

// A value that a model has reported, as plain numbers.
struct TMBPY_API Report {
  enum class Kind { array, sparse, list };

  Report(const RealArray& array);
  Report(const linalg::SparseMatrix& matrix);
  Report(std::vector<Report> list);

  Kind kind;
  // As in an Input.
  Shape shape;
  std::vector<double> values;
  std::vector<Index> starts, rows;
  std::vector<Report> items;
};

// One run of a model: a recording, a plain evaluation for its reports, or a simulation.
class TMBPY_API Context {
 public:
  virtual bool has_data(const std::string& name) const = 0;
  virtual bool has_parameter(const std::string& name) const = 0;
  // Both fail if the name is missing or its item unusable.
  virtual const Input& data(const std::string& name) const = 0;
  virtual RealArray parameter(const std::string& name) = 0;
  // Null for an array or a table that has none. `name` is that of a parameter, or of an Input at any depth.
  virtual const InputLabels* labels(const std::string& name) const = 0;
  // Null unless the run is for one-step residuals.
  virtual const OneStep* one_step() const = 0;

  virtual bool is_recording() const = 0;
  virtual bool is_simulating() const = 0;
  // For one draw that the model makes itself. Samplers take more or fewer numbers as their arguments change,
  // and later draws must not move with that.
  virtual std::uint64_t next_seed() = 0;

  // A later report replaces an earlier one of the same name. A recording ignores them all.
  virtual void report(const std::string& name, Report value) = 0;
  // Every call adds its values to those that get standard errors.
  virtual void adreport(const std::string& name, const RealArray& value) = 0;

 protected:
  ~Context() = default;
};

}  // namespace tmbpy

extern "C" TMBPY_API void tmbpy_model(tmbpy::Context& context, tmbpy::Real& objective);
