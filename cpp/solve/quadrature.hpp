// The adaptive sums of one integral, which has a row for each part of each output.
//
// Each smooth piece is integrated from both of its ends to its middle. So a point is known exactly by its
// distance from the nearer end, however near that is, and an end may be infinite or singular.
#pragma once

#include "solve/solver.hpp"

namespace tmbpy::solve {

using Parts = std::vector<double>;

// x = anchor + scale × w(u), for u from 0 to ½.
struct Half {
  enum class Shape { straight, near, far };  // w is u, u / (1 - u), or (1 - u) / u

  double w(double u) const {
    return shape == Shape::straight ? u : shape == Shape::near ? u / (1 - u) : (1 - u) / u;
  }
  double dw(double u) const {
    return shape == Shape::straight ? 1 : 1 / (shape == Shape::near ? (1 - u) * (1 - u) : u * u);
  }

  Parts anchor, scale;
  Shape shape;
  double sign;  // of its share of the integral of scale × f(x) dw
};

// Of the piece between two points, in the order in which x rises. One of them must be finite.
std::array<Half, 2> halves_of(const Parts& from, const Parts& to);

// Of the 15-point Kronrod rule on one interval.
struct Estimate {
  double sum, size, error;  // the second is the sum of magnitudes
  bool is_resolved;         // or else the Gauss rule differs so much that the error says nothing
};
double kronrod_node(double from, double to, int k);
Estimate kronrod_estimate(const double* values, double radius);

class Quadrature {
 public:
  static constexpr int node_count = 15;

  Quadrature(std::vector<Half> halves, const Jets& jets, Index output_count, double tolerance);

  // Whether there is another interval to evaluate. If so, these describe it.
  bool is_open() const { return !waiting_.empty(); }
  const Half& half() const { return halves_[intervals_[waiting_.back()].half]; }
  double node(int k) const;
  // Takes scale × f at its nodes, each in a lane.
  void take(const Numbers& values, int first_lane);

  // Once it is no longer open.
  Trouble trouble;
  std::vector<double> totals;

 private:
  struct Row {
    double sum, size, error;  // the second is the sum of magnitudes
  };
  struct Interval {
    std::size_t half;
    double from, to;
    std::vector<Row> rows;
  };
  // What is known beside the end of a half: the last slice that was cut from it, and a guess at all within
  // that.
  struct End {
    std::vector<double> slice, rest;
    std::vector<Row> best;  // of all the guesses so far, since rounding may spoil the later ones
    int idle_rounds = 0;    // since one of those was bettered
  };

  bool clear_tail(double* values, double largest) const;
  void extrapolate(Interval& interval, const Interval& slice);
  double blur(const Interval& interval) const;
  void refine();

  std::vector<Half> halves_;
  const Jets& jets_;
  double tolerance_;
  std::vector<Interval> intervals_;
  std::vector<std::size_t> waiting_;
  std::vector<End> ends_;
  std::vector<double> largest_;   // of each row's values so far
  std::vector<double> left_out_;  // the largest value at a point whose derivatives were not finite
  std::size_t latest_ = 0;        // the interval that was taken last
};

}  // namespace tmbpy::solve
