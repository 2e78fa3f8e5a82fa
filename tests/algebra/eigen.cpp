// Eigen's decompositions, and TMB's maps. Each case is one number, of a matrix that moves in two directions.
#include <TMB.hpp>

template <class T>
T total(const Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic>& x) {
  T sum = 0;
  for (int k = 0; k < x.size(); ++k) sum += x.data()[k] * std::cos(k + 1.0);
  return sum;
}

template <class T>
T result(const std::string& what, const Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic>& a) {
  using namespace Eigen;
  using M = Matrix<T, Dynamic, Dynamic>;
  const auto sum = total<T>;
  const M turned = a.transpose(), b = a.leftCols(2);
  M positive = a.lazyProduct(turned), band = a;
  for (int j = 0; j < a.rows(); ++j) {
    positive(j, j) += 1;
    for (int i = 0; i < a.rows(); ++i)
      if (i > j + 1 || j > i + 1) band(i, j) = 0;
    band(j, j) += 6;
  }
  const SparseMatrix<T> sparse = asSparseMatrix(matrix<T>(band));
  if (what == "LLT") {
    const LLT<M> root(positive);
    return sum(root.matrixL()) + sum(root.solve(b)) + sum(root.matrixL().solve(b.col(0)));
  }
  if (what == "LDLT") {
    const LDLT<M> root = a.ldlt();
    return sum(root.matrixL()) + sum(root.vectorD()) + sum(root.solve(b)) + sum(root.transpositionsP() * b);
  }
  if (what == "PartialPivLU") return sum(a.lu().solve(turned)) + a.lu().determinant() / 100;
  if (what == "HouseholderQR") return sum(b.householderQr().householderQ()) + sum(b.householderQr().solve(a));
  if (what == "SelfAdjointEigenSolver") {
    const SelfAdjointEigenSolver<M> found(positive);
    return sum(found.eigenvalues()) + sum(found.eigenvectors()) + sum(found.operatorInverseSqrt());
  }
  if (what == "pair") {
    const GeneralizedSelfAdjointEigenSolver<M> found(band, positive);
    return sum(found.eigenvalues()) + sum(found.eigenvectors().cwiseAbs2());
  }
  if (what == "JacobiSVD") {
    const JacobiSVD<M> found(b, ComputeThinU | ComputeThinV);
    return sum(found.singularValues()) + sum(found.matrixU()) + sum(found.matrixV()) + sum(found.solve(a));
  }
  if (what == "EigenSolver") {
    const EigenSolver<M> found(a.topLeftCorner(4, 4));
    const auto vectors = found.eigenvectors();
    const M real = vectors.real(), imaginary = vectors.imag();
    return sum(found.eigenvalues().real()) + sum(found.eigenvalues().imag()) +
           sum(real.cwiseAbs2() + imaginary.cwiseAbs2());
  }
  if (what == "SparseLU") {
    SparseLU<SparseMatrix<T>> found(sparse);
    const SparseMatrix<T> solution = found.solve(SparseMatrix<T>(sparse.transpose()));
    return sum(found.solve(b)) + sum(solution) + found.logAbsDeterminant();
  }
  const SimplicialLDLT<SparseMatrix<T>> found(sparse);
  const SimplicialLLT<SparseMatrix<T>> root(sparse);
  return sum(found.solve(b)) + sum(found.vectorD()) + sum(SparseMatrix<T>(root.matrixL())) +
         sum(root.permutationP() * b);
}

template <class Type>
Type objective_function<Type>::operator()() {
  DATA_STRING(what);
  DATA_ARRAY(moving);
  DATA_SCALAR(slope);
  DATA_SCALAR(precision);
  PARAMETER(theta);
  PARAMETER(u);
  const Type prior = precision * u * u / 2 - slope * u;
  const matrix<Type> a = moving.col(0).matrix() + theta * moving.col(1).matrix() + u * moving.col(2).matrix();
  if (what == "maps") {
    DATA_MATRIX(heights);
    DATA_MATRIX(points);
    vector<Type> range(2), found(points.rows());
    range << 0, 8;
    for (int k = 0; k < found.size(); ++k) {
      const tmbutils::interpol2D<Type> map(heights, range, range,
                                           tmbutils::interpol2D_config<Type>(points(k, 2)));
      found(k) = map(points(k, 0) + theta, points(k, 1) + u);
    }
    const matrix<Type> corner = a.topLeftCorner(2, 3), symmetric = a + a.transpose();
    const matrix<Type> filtered = atomic::convol2d(a, corner), size = atomic::absm(symmetric);
    const Type plain = found(0) + total<Type>(filtered) + total<Type>(size);
    REPORT(found) REPORT(filtered) REPORT(size) REPORT(plain) return plain + prior;
  }
  const Type plain = result<Type>(what, a);
  REPORT(plain)
  return plain + prior;
}
