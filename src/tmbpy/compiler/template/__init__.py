"""The front end for TMB's own C++ templates."""
