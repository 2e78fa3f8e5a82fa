// Copies, views, flat indices and products.
#include <TMB.hpp>

template <class Type>
Type objective_function<Type>::operator()() {
  DATA_VECTOR(y);
  DATA_IVECTOR(group);
  DATA_MATRIX(X);
  DATA_ARRAY(cube);
  DATA_IMATRIX(keys);
  DATA_SPARSE_MATRIX(S);
  PARAMETER_VECTOR(b);
  PARAMETER_MATRIX(M);
  PARAMETER_ARRAY(A);
  int n = y.size();

  vector<Type> copy = b, kept = b, part = y.head(2), row = X.row(1);
  copy(0) = 5;
  b(1) += 1;
  y(0) = 9;
  row *= 2;
  matrix<Type> turned = M.transpose();
  turned(0, 1) = 0;
  vector<Type> filled(3);
  vector<Type> before = filled;
  filled = b(0);
  REPORT(copy)
  REPORT(kept /* as given */);
  REPORT(part);
  REPORT(row);
  REPORT(turned);
  REPORT(filled);
  REPORT(before);
  REPORT(X);

  matrix<Type> Y = X;
  Y(5) = M(1) + cube(7) + A[3] + keys(2);
  Y(6) += b(2);
  Y.col(0) = y;
  Y.row(3) /= Y(3, 1);
  Y.row(2) = b;
  Y.block(0, 1, 2, 2) += M.block(1, 0, 2, 2);
  Y.col(1).tail(2) = Y.col(2).head(2).eval();
  REPORT(Y);
  REPORT(Y.vec());
  REPORT(Y.rowwise().sum());
  REPORT(Y.colwise().sum());

  array<Type> B = cube;
  B.col(1) = A * Type(2);
  B.col(0).col(2) += b.head(2);
  vector<Type> slice = B.col(1).col(2);
  slice(0) = 8;
  B(1, 2, 1) = b(0);
  REPORT(slice);
  array<Type> C(A.dim), D(3, 2);
  C = exp(A);
  D = C - A;
  array<Type> E(6, 1);
  E = Type(1);
  array<Type> sum_of_shapes = E + A, flipped = cube.transpose();
  REPORT(B);
  REPORT(C);
  REPORT(D);
  REPORT(sum_of_shapes);
  REPORT(flipped);
  REPORT(cube);
  REPORT(cube.matrix());
  REPORT(2 * A);
  REPORT(cube.dim);
  REPORT(cube.dim.prod() + cube.dim.size());
  REPORT(cube.cols());
  REPORT(A.vec() * A);
  REPORT(cube.col(1).size());

  matrix<Type> square = M * M, squared = M.array() * M.array();
  matrix<Type> outer = b.matrix() * b.matrix().transpose(), column = b.matrix();
  square *= M;
  square.transpose() += M;
  square.diagonal() += b.matrix();
  square.diagonal()(1) = 3;
  vector<Type> eta = X * b, picked = b(group), mixed = X.col(0).array() * y;
  Type form = (b.matrix().transpose() * M * b.matrix()).sum() + (X.row(0) * b).sum() + (b * (M * b)).sum();
  REPORT(square);
  REPORT(squared);
  REPORT(outer);
  REPORT(column);
  REPORT(picked);
  REPORT(mixed);
  REPORT(X.row(1) * M);
  REPORT(atomic::matinv(M));
  REPORT(expm(M));
  REPORT(diff(y));
  REPORT(kronecker(M, X));

  matrix<Type> I(3, 3), rows_first(2, 2), grown;
  I.setIdentity();
  rows_first << b(0), 2, 3, 4;
  grown.resize(2, 3);
  grown.fill(b(1));
  grown.resize(3, 2);
  vector<Type> joined(n + 3);
  joined << y, b;
  vector<vector<Type> > groups = split(y, group), lists(2);
  lists(0) = b;
  lists(1) = lists(0);
  lists(1)(0) = 0;
  REPORT(I);
  REPORT(rows_first);
  REPORT(grown);
  REPORT(joined.segment(2, 3));
  REPORT(groups(2));
  REPORT(lists);

  Eigen::SparseMatrix<Type> Q(3, 3);
  for (int i = 0; i < 3; i++) Q.coeffRef(i, i) = b(i);
  Q.coeffRef(0, 0) += 2;
  Q.coeffRef(0, 2) += Q.coeff(1, 1) + Q.coeffRef(2, 0);
  Eigen::SparseMatrix<Type> R = b(0) * S + S * Q.transpose();
  R += S;
  vector<Type> sparse_product = R * b;
  REPORT(R);
  REPORT(matrix<Type>(R.block(0, 1, 2, 2)));

  ADREPORT(eta);
  return form + eta.sum() + sparse_product.sum() + atomic::logdet(M) + Y.sum() + B.sum() + max(y) +
         M.trace() + group.template cast<Type>().mean() + y.tail(n - 4).sum();
}
