"""What the types, operators and functions of TMB and Eigen are in Python. All take translated values."""
