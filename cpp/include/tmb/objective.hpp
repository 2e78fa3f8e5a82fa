// objective_function, and the macros that declare its inputs. Each macro ends its own statement.
#pragma once

#include "tmb/r_api.hpp"
#include "tmb/report.hpp"

// The engine divides the work among threads itself, so the body runs once, as a single parallel region.
template <class Type>
class objective_function {
 public:
  SEXP data = tmbpy::tmb::all_data();
  bool do_simulate = tmbpy::tmb::context().is_simulating();
  int max_parallel_regions = -1, current_parallel_region = -1, selected_parallel_region = -1;
  tmbpy::tmb::Environment report;
  tmbpy::tmb::ReportVector reportvector;

  bool parallel_region() const { return true; }
  // Hidden, so that a file that does not define it fails to link.
  __attribute__((visibility("hidden"))) Type operator()();
};

template <class Type>
struct parallel_accumulator {
  Type result = 0;

  parallel_accumulator(objective_function<Type>*) {}
  void operator+=(const Type& x) { result += x; }
  void operator-=(const Type& x) { result -= x; }
  operator Type() const { return result; }
};

// Which observations count, and which count only through their distribution function. One-step residuals
// give these as a parameter: all of the first kind, then any cdf_lower, then any cdf_upper.
template <class Values, class Type = typename Values::Scalar>
struct data_indicator : Values {
  Values cdf_lower, cdf_upper;
  tmbutils::vector<int> ord;
  bool osa_flag = false;

  data_indicator() = default;
  data_indicator(const Values& like, bool all_count = false)
      : Values(all_count ? filled(like, 1) : like), cdf_lower(filled(like, 0)), cdf_upper(cdf_lower) {}
  data_indicator(const char* name, const Values& observed) : data_indicator(observed, true) {
    using namespace tmbpy::tmb;
    if (!context().has_parameter(name)) return;
    osa_flag = true;
    const auto given = parameter(name, Rank::vector).values;
    const Eigen::Index size = this->size(), count = given.size();
    if (count != 2 * size && count != 3 * size) require_size(name, size, count);
    Values* const parts[] = {this, &cdf_lower, &cdf_upper};
    for (Eigen::Index i = 0; i < count; ++i) (*parts[i / size])[i % size] = given[i];
    ord = prediction_ranks();
  }

  bool osa_active() const { return osa_flag; }

  data_indicator segment(int start, int length) const { return {*this, start, length}; }

  // The positions, in the order in which they are predicted.
  tmbutils::vector<int> order() const {
    tmbutils::vector<int> positions(this->size());
    for (int i = 0; i < positions.size(); ++i) positions[i] = i;
    if (ord.size()) {
      std::stable_sort(positions.begin(), positions.end(), [&](int a, int b) { return ord[a] < ord[b]; });
    }
    return positions;
  }

 private:
  static Values filled(Values shape, double value) {
    shape.fill(Type(value));
    return shape;
  }
  data_indicator(const data_indicator& whole, int start, int length)
      : Values(whole.Values::segment(start, length)),
        cdf_lower(whole.cdf_lower.segment(start, length)),
        cdf_upper(whole.cdf_upper.segment(start, length)),
        ord(whole.ord.size() ? whole.ord.segment(start, length) : whole.ord.segment(0, 0)),
        osa_flag(whole.osa_flag) {}
};

#define TMB_OBJECTIVE_PTR this
#define SIMULATE if (tmbpy::tmb::context().is_simulating())
#define PARALLEL_REGION if (true)

#define TMBPY_INPUT(rank, T, name, text, source) \
  tmbpy::tmb::rank<T> name =                     \
      tmbpy::tmb::contain<T, tmbpy::tmb::Rank::rank>(tmbpy::tmb::source(text, tmbpy::tmb::Rank::rank));

#define PARAMETER(name) TMBPY_INPUT(scalar, Type, name, #name, parameter)
#define PARAMETER_VECTOR(name) TMBPY_INPUT(vector, Type, name, #name, parameter)
#define PARAMETER_MATRIX(name) TMBPY_INPUT(matrix, Type, name, #name, parameter)
#define PARAMETER_ARRAY(name) TMBPY_INPUT(array, Type, name, #name, parameter)

#define DATA_SCALAR(name) TMBPY_INPUT(scalar, Type, name, #name, data_reals)
#define DATA_VECTOR(name) TMBPY_INPUT(vector, Type, name, #name, data_reals)
#define DATA_MATRIX(name) TMBPY_INPUT(matrix, Type, name, #name, data_reals)
#define DATA_ARRAY(name) TMBPY_INPUT(array, Type, name, #name, data_reals)

#define DATA_INTEGER(name) TMBPY_INPUT(scalar, int, name, #name, data_integers)
#define DATA_IVECTOR(name) TMBPY_INPUT(vector, int, name, #name, data_integers)
#define DATA_FACTOR(name) TMBPY_INPUT(vector, int, name, #name, data_integers)
#define DATA_IMATRIX(name) TMBPY_INPUT(matrix, int, name, #name, data_integers)
#define DATA_IARRAY(name) TMBPY_INPUT(array, int, name, #name, data_integers)
#define DATA_STRING(name) std::string name = tmbpy::tmb::read_text(tmbpy::tmb::data(#name));
#define DATA_SPARSE_MATRIX(name) \
  Eigen::SparseMatrix<Type> name = tmbutils::asSparseMatrix<Type>(&tmbpy::tmb::data(#name));
#define DATA_STRUCT(name, structure) structure<Type> name(&tmbpy::tmb::data(#name));
#define NLEVELS(name) tmbpy::tmb::count_levels(tmbpy::tmb::data(#name))

#define DATA_VECTOR_INDICATOR(name, observed) \
  data_indicator<tmbutils::vector<Type>, Type> name(#name, observed);
#define DATA_ARRAY_INDICATOR(name, observed) \
  data_indicator<tmbutils::array<Type>, Type> name(#name, observed);

// with_data() makes a new object, so there is nothing to update in place.
#define DATA_UPDATE(name) \
  {                       \
  }
