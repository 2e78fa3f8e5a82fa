// The prebuilt parts of density:: and R_inla::.
#pragma once

#include <optional>

#include "tmb/runtime.hpp"
#include "tmbpy/gaussian.hpp"

namespace tmbpy::tmb {

using linalg::Gaussian;

TMBPY_API Index element_count(const Shape& shape);
// The last `count` axes, and those before them.
TMBPY_API Shape last_axes(const Shape& shape, Index count);
TMBPY_API Shape other_axes(const Shape& shape, Index count);

// Fails unless there is one, of the size of that shape.
TMBPY_API const Gaussian& fitted(const std::optional<Gaussian>& gaussian, const Shape& shape);
TMBPY_API linalg::Vector draw(const Gaussian& gaussian);
// The log density of the values whose `keep` is 1.
TMBPY_API Real marginal_log_density(linalg::Matrix covariance, linalg::Vector x, const linalg::Vector& keep);

// A determinant needs a precision that is symmetric, whereas xᵀ Q x alone is defined for any.
TMBPY_API Gaussian markov_field(const linalg::SparseMatrix& precision, int power, bool normalize);

// Nodes are the columns of `coordinates`, and neighbours lie at distance 1.
TMBPY_API linalg::SparseMatrix lattice_precision(const linalg::Matrix& coordinates,
                                                 const linalg::Vector& delta);

// κ⁴ mass + 2 κ² stiffness + squared.
TMBPY_API linalg::SparseMatrix spde_precision(const Real& kappa, const linalg::SparseMatrix& mass,
                                              const linalg::SparseMatrix& stiffness,
                                              const linalg::SparseMatrix& squared);

// For the operator ∇·H∇. Row t of edges[k] is the side of triangle t that faces its corner k.
TMBPY_API linalg::SparseMatrix anisotropic_stiffness(Index nodes, const linalg::Matrix& corners,
                                                     const std::vector<linalg::Matrix>& edges,
                                                     const linalg::Vector& areas, const linalg::Matrix& h);

}  // namespace tmbpy::tmb
