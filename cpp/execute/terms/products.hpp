// The products A[r, j] B[r, s] A[s, i] that make up H = Aᵀ B A outside panels, in the order of the terms.
// Where the rows of A are short, that reads A and B once from end to end, which is several times as fast as
// building H column by column.
#pragma once

#include "execute/terms/batched_part.hpp"
#include "numeric/sparse/pattern.hpp"

namespace tmbpy {

// Gives `work` a function that reads an entry of A.
template <class Work>
void with_entries(const BatchedPart& part, const double* entries, Work work) {
  part.has_unit_entries ? work([](Index) { return 1.0; }) : work([=](Index e) { return entries[e]; });
}

class ProductList {
 public:
  ProductList() = default;
  // `count` is their number. The list stays empty if they are too many.
  ProductList(const BatchedPart& part, const SymmetricPattern& pattern, double count);

  bool empty() const { return places_.empty(); }
  // `entries` are those of A. The first adds to H. The second is its adjoint for one chunk, by A only if that
  // varies, and `by_curvature` has the chunk's own terms for each second derivative, padded.
  void assemble(const BatchedPart& part, const double* entries, const double* curvatures,
                double* hessian) const;
  void differentiate(const BatchedPart& part, Index chunk, const double* entries, const double* curvatures,
                     const double* weights, double* by_curvature, double* by_entry) const;

 private:
  // A product that lies on the diagonal of H but not on that of B stands for its mirror image too.
  struct Mirrored {
    Index curvature;
    std::uint32_t left, right, place;
  };

  template <class Add, class Finish>
  void for_all(const BatchedPart& part, Index chunk, Add add, Finish finish) const;

  Buffer<Mirrored> mirrored_;
  std::vector<std::pair<std::size_t, std::size_t>> starts_;  // of each chunk, in places_ and mirrored_
  Buffer<std::uint32_t> places_;                             // the entry of H to which each product adds
  std::vector<Index> hubs_;  // the diagonal entries to which a good share of all terms add
};

}  // namespace tmbpy
