// Eigen's blocks, setters, reductions and decompositions, and the containers of C++.
#include <TMB.hpp>
#include <algorithm>
#include <numeric>

using namespace Eigen;

template <class Type>
SparseMatrix<Type> submatrix(const SparseMatrix<Type>& S, vector<int> kept) {
  SparseMatrix<Type> part(kept.size(), S.cols());
  for (int k = 0; k < S.outerSize(); ++k) {
    for (typename SparseMatrix<Type>::InnerIterator it(S, k); it; ++it) {
      auto place = std::find(kept.data(), kept.data() + kept.size(), it.row());
      if (place != kept.data() + kept.size()) part.coeffRef(place - kept.data(), it.col()) = it.value();
    }
  }
  return part;
}

template <class Type>
Type objective_function<Type>::operator()() {
  DATA_MATRIX(X);
  DATA_SPARSE_MATRIX(S);
  DATA_IVECTOR(group);
  DATA_INTEGER(none);
  PARAMETER_VECTOR(b);
  PARAMETER_MATRIX(M);
  PARAMETER_ARRAY(cube);

  // Blocks
  matrix<Type> W = X * M, same = W;
  W.topRows(1) = X.bottomRows(1);
  W.bottomRightCorner(2, 1) *= b(0);
  W.middleCols(1, 1) += X.leftCols(1);
  W.diagonal(-1) = b;
  W.bottomRows(none).setOnes();
  REPORT(W) REPORT(same) REPORT(matrix<Type>(W.template block<2, 1>(1, 2)));
  matrix<Type> wide = W.reshaped(2, 6), tiles = b.matrix().replicate(2, 2), joined(4, 4);
  joined << M, b.matrix(), X.row(0), X.block(0, 0, 1, 1);
  REPORT(wide) REPORT(tiles) REPORT(joined);
  REPORT(cube.rotate(1));

  // Setters, also as values
  matrix<Type> U(2, 3), I = matrix<Type>::Identity(3, 3), turned = W;
  U = U.setOnes();
  matrix<Type> twice = U.setConstant(b(1)) * Type(2);
  turned.transposeInPlace();
  turned(0, 1) = 9;
  vector<Type> steps = vector<Type>::LinSpaced(4, b(0), b(1)), longer = b;
  longer.conservativeResize(5);
  longer.reverseInPlace();
  turned.row(0).swap(turned.row(2));
  REPORT(U) REPORT(twice) REPORT(turned) REPORT(steps) REPORT(longer);

  // Reductions and elements
  int row, column;
  Type largest = W.maxCoeff(&row, &column);
  Type beside = X(row, column) + largest + b(CppAD::Integer(b(0) * b(0) + 1));
  matrix<Type> centred = W.rowwise() - W.colwise().mean(), rates = M;
  centred.array().colwise() *= steps;
  rates.diagonal() = -rates.rowwise().sum();
  vector<Type> norms = W.rowwise().norm(), floors = b.max(Type(0.3)).cube();
  matrix<Type> ratios = M.cwiseAbs2().cwiseQuotient(M + I).cwiseSqrt();
  vector<int> halves = (group - 1) / 2;
  int positive = (group > 0).count();
  REPORT(beside) REPORT(centred) REPORT(rates) REPORT(norms) REPORT(floors) REPORT(ratios);
  REPORT(halves) REPORT(positive);

  vector<Type> picked = (b > Type(0)).select(b, b * b), first = b, second = steps;
  first.swap(second);
  vector<Type> either = none > 0 ? first : second;
  either(0) = 5;
  matrix<Type> upper = M.template triangularView<UnitUpper>();
  std::vector<int> codes(2, 7);
  codes.push_back(group(1));
  std::sort(codes.begin(), codes.end());
  int extremes = 10 * codes.front() + *std::max_element(codes.begin(), codes.end());
  REPORT(picked) REPORT(first) REPORT(second) REPORT(either) REPORT(upper) REPORT(extremes);

  // A float has few digits, and C rounds halves away from zero.
  float tenth = 0.1;
  double rough = float(positive) / 7 + tenth * 0.3f + round(2.5) + round(-0.5) + fmod(-7.0, 3.0) + log2(5.0);
  int bits = (positive & 1) + (positive << 2) + ((none == 0) & positive);
  rough += sqrt(float(positive)) + log(tenth);
  REPORT(rough) REPORT(bits);

  // Decompositions read one triangle.
  matrix<Type> P = M + I;
  P(1, 1) += 2;
  LLT<matrix<Type>> cholesky(P);
  LDLT<matrix<Type>> pivoted;
  pivoted.compute(P);
  P(2, 0) += 0.1;
  matrix<Type> L = cholesky.matrixL(), unit = pivoted.matrixL(), solved = pivoted.solve(I);
  vector<Type> D = pivoted.vectorD(), x = cholesky.solve(b.matrix());
  Type log_determinant;
  matrix<Type> inverse = atomic::matinvpd(matrix<Type>(L * L.transpose()), log_determinant);
  REPORT(L) REPORT(unit) REPORT(solved) REPORT(D) REPORT(x) REPORT(inverse) REPORT(log_determinant);

  // Sparse matrices
  std::vector<Triplet<Type>> triplets;
  for (int i = 0; i < group.size(); i++) triplets.push_back(Triplet<Type>(group(i), group(i), exp(b(i % 3))));
  SparseMatrix<Type> Q(3, 3);
  Q.setFromTriplets(triplets.begin(), triplets.end());
  Q += S;
  SparseMatrix<Type> before = Q;
  Q.coeffRef(2, 0) += b(2);
  Q /= Type(2);
  Q.diagonal().array() += b(0);
  SparseLU<SparseMatrix<Type>> lu(Q);
  SparseMatrix<Type> squares = Q.cwiseProduct(Q), sparse_inverse = lu.solve(S);
  vector<int> kept(2);
  kept << 2, 0;
  vector<Type> diagonal = squares.diagonal();
  REPORT(before) REPORT(sparse_inverse) REPORT(submatrix(Q, kept)) REPORT(diagonal);

  std::vector<Type> values = {b(0), b(1)};
  values.push_back(lu.logAbsDeterminant());
  std::vector<Type> earlier = values;
  values[0] += x(0);
  values.resize(4);
  for (const auto& value : earlier) beside += value < 0 ? value * value : value;
  REPORT(vector<Type>(earlier));

  // A parameter chooses between whole vectors.
  int is_large = asDouble(b(0)) > 0.4;
  vector<Type> chosen;
  if (is_large)
    chosen = b;
  else
    chosen = x;
  return std::accumulate(values.begin(), values.end(), beside) + chosen.sum() + D.log().sum() +
         centred.sum() + diagonal.sum() + ratios.sum() + norms.sum();
}
