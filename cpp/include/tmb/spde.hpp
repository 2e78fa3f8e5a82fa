// R_inla::, the precision of a Matérn field on a triangular mesh (Lindgren, Rue and Lindström 2011).
#pragma once

#include "tmb/fields.hpp"
#include "tmb/r_api.hpp"

namespace R_inla {

using namespace tmbutils;

template <class T>
struct spde_t {
  SparseMatrix<T> M0, M1, M2;

  spde_t(SEXP x)
      : M0(asSparseMatrix<T>(getListElement(x, "M0"))),
        M1(asSparseMatrix<T>(getListElement(x, "M1"))),
        M2(asSparseMatrix<T>(getListElement(x, "M2"))) {}
};

template <class T>
struct spde_aniso_t {
  int n_s, n_tri;
  vector<T> Tri_Area;
  matrix<T> E0, E1, E2;
  matrix<int> TV;
  SparseMatrix<T> G0, G0_inv;

  spde_aniso_t(SEXP x)
      : n_s(Rf_asInteger(getListElement(x, "n_s"))),
        n_tri(Rf_asInteger(getListElement(x, "n_tri"))),
        Tri_Area(asVector<T>(getListElement(x, "Tri_Area"))),
        E0(asMatrix<T>(getListElement(x, "E0"))),
        E1(asMatrix<T>(getListElement(x, "E1"))),
        E2(asMatrix<T>(getListElement(x, "E2"))),
        TV(asMatrix<int>(getListElement(x, "TV"))),
        G0(asSparseMatrix<T>(getListElement(x, "G0"))),
        G0_inv(asSparseMatrix<T>(getListElement(x, "G0_inv"))) {}
};

template <class T>
SparseMatrix<T> Q_spde(const spde_t<T>& mesh, const typename SparseMatrix<T>::Scalar& kappa) {
  using namespace tmbpy::tmb;
  return sparse_from_linalg<T>(
      spde_precision(kappa, to_linalg(mesh.M0), to_linalg(mesh.M1), to_linalg(mesh.M2)));
}

template <class T>
SparseMatrix<T> Q_spde(const spde_aniso_t<T>& mesh, const typename SparseMatrix<T>::Scalar& kappa,
                       const matrix<T>& H) {
  using namespace tmbpy::tmb;
  using tmbpy::linalg::multiply;
  const auto stiffness = anisotropic_stiffness(mesh.n_s, to_linalg(mesh.TV),
                                               {to_linalg(mesh.E0), to_linalg(mesh.E1), to_linalg(mesh.E2)},
                                               to_linalg(mesh.Tri_Area).values, to_linalg(H));
  const auto squared = multiply(multiply(stiffness, to_linalg(mesh.G0_inv)), stiffness);
  return sparse_from_linalg<T>(spde_precision(kappa, to_linalg(mesh.G0), stiffness, squared));
}

}  // namespace R_inla
