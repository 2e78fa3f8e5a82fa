template <class Type>
Type element(vector<Type> x, int i) {
  return x(i);  // included
}
