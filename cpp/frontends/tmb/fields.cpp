#include "tmb/fields.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "library/gaussian/symmetric.hpp"

namespace tmbpy::tmb {
namespace {

template <class Container>
Index count(const Container& x) {
  return static_cast<Index>(x.size());
}

}  // namespace

Index element_count(const Shape& shape) {
  return std::accumulate(shape.begin(), shape.end(), Index{1}, std::multiplies<>());
}

Shape last_axes(const Shape& shape, Index axes) {
  return {shape.end() - std::min(axes, count(shape)), shape.end()};
}

Shape other_axes(const Shape& shape, Index axes) {
  return {shape.begin(), shape.end() - std::min(axes, count(shape))};
}

const Gaussian& fitted(const std::optional<Gaussian>& gaussian, const Shape& shape) {
  if (!gaussian) fail(ErrorKind::value, "a density is used before it has been given its matrix");
  require_size("a density and its argument", gaussian->size(), element_count(shape));
  return *gaussian;
}

linalg::Vector draw(const Gaussian& gaussian) {
  return gaussian.draw([&source = generator()] { return source.normal(); });
}

// With K = diag(keep), the law N(0, I + K (Σ - I) K) is the wanted margin times a standard normal for each
// value left out. Kx puts those at 0, and their densities there are taken away again.
Real marginal_log_density(linalg::Matrix covariance, linalg::Vector x, const linalg::Vector& keep) {
  require_size("a density and its argument", covariance.rows, count(x));
  require_size("a density and its indicators", covariance.rows, count(keep));
  Real left_out = 0;
  for (Index j = 0; j < covariance.rows; ++j) {
    for (Index i = 0; i < covariance.rows; ++i) covariance(i, j) *= keep[i] * keep[j];
    covariance(j, j) += 1 - keep[j] * keep[j];
    x[j] = where(keep[j], keep[j] * x[j], 0);
    left_out += 1 - keep[j];
  }
  return Gaussian::with_covariance(covariance).log_density(x) + left_out * (std::log(2 * M_PI) / 2);
}

Gaussian markov_field(const linalg::SparseMatrix& precision, int power, bool normalize) {
  return normalize ? linalg::with_symmetric_precision(precision, power, true)
                   : Gaussian::with_precision(precision, power, false);
}

linalg::SparseMatrix lattice_precision(const linalg::Matrix& coordinates, const linalg::Vector& delta) {
  const Index nodes = coordinates.columns;
  require_size("a lattice and its deltas", nodes, count(delta));
  std::vector<linalg::Triplet> entries;
  for (Index j = 0; j < nodes; ++j) {
    poll_interrupt();
    entries.push_back({j, j, delta[j]});
    for (Index i = 0; i < j; ++i) {
      double squared = 0;
      for (Index k = 0; k < coordinates.rows; ++k) {
        const double step = coordinates(k, i).value() - coordinates(k, j).value();
        squared += step * step;
      }
      if (squared == 1) entries.insert(entries.end(), {{i, i, 1}, {j, j, 1}, {i, j, -1}, {j, i, -1}});
    }
  }
  return linalg::from_triplets(nodes, nodes, entries);
}

linalg::SparseMatrix spde_precision(const Real& kappa, const linalg::SparseMatrix& mass,
                                    const linalg::SparseMatrix& stiffness,
                                    const linalg::SparseMatrix& squared) {
  const Real kappa2 = kappa * kappa;
  return add(add(scale(mass, kappa2 * kappa2), scale(stiffness, 2 * kappa2)), squared);
}

// The gradient of a hat function is the facing side turned by a right angle, over twice the area. Turning
// both sides of gᵢᵀ H gⱼ leaves eᵢᵀ adj(H) eⱼ / (4 area) as the integral over the triangle.
linalg::SparseMatrix anisotropic_stiffness(Index nodes, const linalg::Matrix& corners,
                                           const std::vector<linalg::Matrix>& edges,
                                           const linalg::Vector& areas, const linalg::Matrix& h) {
  if (h.rows != 2 || h.columns != 2)
    fail(ErrorKind::value, "H must be 2 x 2, not %td x %td", h.rows, h.columns);
  require_size("the columns of TV", 3, corners.columns);
  require_size("TV and Tri_Area", corners.rows, count(areas));
  for (const linalg::Matrix& sides : edges) {
    require_size("TV and the edges", corners.rows, sides.rows);
    require_size("the columns of the edges", 2, sides.columns);
  }
  // The stiffness is linear in H, so the triangles are summed in constants, one matrix for each entry of
  // adj(H).
  const Real adjugate[2][2] = {{h(1, 1), -h(0, 1)}, {-h(1, 0), h(0, 0)}};
  linalg::SparseMatrix result = linalg::from_triplets(nodes, nodes, {});
  for (const auto& [a, b] : {std::pair{0, 0}, {0, 1}, {1, 0}, {1, 1}}) {
    std::vector<linalg::Triplet> entries;
    for (Index t = 0; t < corners.rows; ++t) {
      const auto node = [&](Index k) { return checked(static_cast<Index>(corners(t, k).value()), nodes); };
      for (Index i = 0; i < 3; ++i) {
        for (Index j = 0; j < 3; ++j) {
          entries.push_back({node(i), node(j), edges[i](t, a) * edges[j](t, b) / (4 * areas[t])});
        }
      }
    }
    result = add(result, scale(linalg::from_triplets(nodes, nodes, entries), adjugate[a][b]));
  }
  return result;
}

}  // namespace tmbpy::tmb
