// The factorisation by dense panels. Each supernode collects its updates in a fixed order, and writes only to
// its own panel, so threads neither conflict nor change the result.
#include <algorithm>

#include "base/parallel.hpp"
#include "numeric/dense/dense.hpp"
#include "numeric/sparse/factor.hpp"
#include "numeric/sparse/fronts.hpp"
#include "tmbpy/error.hpp"

namespace tmbpy::sparse {
namespace {

using dense::Panel;

// A wide supernode takes its updates in groups of this many columns.
constexpr std::int32_t group_width = 192;
// With so many for each column they are small, and finding a group's share of each would take longer.
constexpr Index many_updates = 8;
// The flops that repay waking threads: of a whole factor, and of one supernode that they share.
constexpr double flops_worth_threads = 5e6, flops_worth_sharing = 1e8;

class SupernodalFactor final : public ColumnFactor {
 public:
  SupernodalFactor(const Supernodes& structure, int threads)
      : ColumnFactor(structure.order, false),
        structure_(structure),
        threads_(structure.flops < flops_worth_threads ? 1 : threads),
        scratch_(threads_),
        fronts_(threads_),
        permuted_(structure.order.size()),
        gathered_(structure.tallest) {
    factor_.resize(structure.value_count);
  }

  bool factorize(const double* values) override {
    has_inverse_ = false;
    const auto size = static_cast<Index>(structure_.order.size());
    std::vector<Index> failures(threads_, size);
    for (Index wave = 0; wave < structure_.waves.size(); ++wave) {
      run(wave, [&](Task task, int worker, int threads) {
        for (std::int32_t s = task.first; s < task.end; ++s) {
          const Supernode& node = structure_.nodes[s];
          if (node.width == 1 && structure_.incoming[s].size() == 0 && factor_leaf(s, values)) continue;
          if (node.width > 1) poll_interrupt();
          assemble(s, values, worker, threads);
          const Index done = dense::factor_columns(node.height, node.width, panel(factor_, node), threads);
          if (done == node.width) continue;
          failures[worker] = std::min(failures[worker], node.first + done);
          return;
        }
      });
      const Index failed_column = *std::min_element(failures.begin(), failures.end());
      if (failed_column == size) continue;
      failed_row_ = structure_.order[failed_column];
      return false;
    }
    LogProduct root;
    for (const Supernode& node : structure_.nodes)
      for (Index j = 0; j < node.width; ++j) root.multiply(factor_[node.start + j * (node.height + 1)]);
    log_determinant_ = 2 * root.value();
    return true;
  }

  void solve(double* x) override {
    permute(x);
    for (Index s = 0; s < structure_.rows.size(); ++s) {
      const Supernode& node = structure_.nodes[s];
      const Span<std::int32_t> rows = structure_.rows[s];
      if (node.width == 1) {
        const double* l = &factor_[node.start];
        const double solved = permuted_[node.first] /= l[0];
        for (Index k = 1; k < node.height; ++k) permuted_[rows[k]] -= l[k] * solved;
        continue;
      }
      dense::kernels().solve_forward(node.height, node.width, panel(factor_, node), gather(rows));
      for (Index k = 0; k < node.height; ++k) permuted_[rows[k]] = gathered_[k];
    }
    solve_transposed(x);
  }

  void solve_root(double* x) override {
    permute(x);
    solve_transposed(x);
  }

  void inverse_subset(double* values) override {
    ensure_inverse();
    for (const Entry& entry : structure_.entries.items) values[entry.value] = inverse_[entry.place];
  }

 private:
  static Panel panel(Buffer<double>& values, const Supernode& node) {
    return {&values[node.start], node.height};
  }

  double* scratch(int worker, Index size) {
    if (static_cast<Index>(scratch_[worker].size()) < size) scratch_[worker].resize(size);
    return scratch_[worker].data();
  }

  // Calls job(task, worker, threads). Threads share out a wave's tasks, or else the work within each.
  template <class Job>
  void run(Index wave, Job job) {
    const Span<Task> tasks = structure_.waves[wave];
    const bool within = tasks.size() == 1 || (tasks.size() < threads_ &&
                                              structure_.nodes[tasks[0].first].flops() > flops_worth_sharing);
    parallel_for(tasks.size(), within ? 1 : threads_, [&](Index task, int worker) {
      poll_interrupt();
      job(tasks[task], worker, within ? threads_ : 1);
    });
  }

  // A column that nothing updates, as most of crossed effects are. False if its pivot fails.
  bool factor_leaf(std::int32_t s, const double* values) {
    constexpr Index ahead = 64;  // the columns of H are in another order
    const Span<Entry> entries = structure_.entries[s];
    if (entries.end() + ahead < structure_.entries.items.data() + structure_.entries.items.size()) {
      __builtin_prefetch(values + entries.end()[ahead].value);
      __builtin_prefetch(values + entries.begin()[ahead].value);
    }
    const Supernode& node = structure_.nodes[s];
    for (const Entry& entry : entries) factor_[entry.place] = values[entry.value];
    double* l = &factor_[node.start];
    if (entries.size() < node.height || !is_valid_pivot(l[0])) return false;
    const double reciprocal = 1 / (l[0] = std::sqrt(l[0]));
    for (Index k = 1; k < node.height; ++k) l[k] *= reciprocal;
    return true;
  }

  // Sets the panel to its entries of H, less the updates from earlier supernodes.
  void assemble(std::int32_t s, const double* values, int worker, int threads) {
    const Supernode& node = structure_.nodes[s];
    const Panel target = panel(factor_, node);
    std::fill_n(target.data, Index{node.height} * node.width, 0.0);
    for (const Entry& entry : structure_.entries[s]) factor_[entry.place] = values[entry.value];
    if (node.width <= group_width || structure_.incoming[s].size() > many_updates * node.width) {
      for (const Link& link : structure_.incoming[s]) update(link, 0, link.count, target, worker);
      return;
    }
    parallel_for((node.width + group_width - 1) / group_width, threads, [&](Index group, int helper) {
      poll_interrupt();
      for (const Link& link : structure_.incoming[s]) {
        const std::int32_t* places = &structure_.places[link.places];
        const auto before = [&](Index column) {
          return std::lower_bound(places, places + link.count, column) - places;
        };
        update(link, before(group * group_width), before((group + 1) * group_width), target, worker + helper);
      }
    });
  }

  // Applies the link's columns from `first` up to `end`.
  void update(const Link& link, Index first, Index end, Panel target, int worker) {
    const Supernode& source = structure_.nodes[link.source];
    const std::int32_t* places = structure_.places.data() + link.places + first;
    const Panel l = panel(factor_, source).from(link.offset + first, 0);
    const Index rows = source.height - link.offset - first, columns = end - first;
    if (source.width == 1) {
      for (Index j = 0; j < columns; ++j) {
        double* column = &target(0, places[j]);
        const double multiplier = l.data[j];
        for (Index i = j; i < rows; ++i) column[places[i]] -= l.data[i] * multiplier;
      }
      return;
    }
    const dense::Product product{rows, columns, source.width, -1, l, view(l).transposed()};
    if (source.width <= group_width && !dense::is_large(product))
      return dense::kernels().scatter_product(product, target, places);
    const Panel change{scratch(worker, rows * columns), rows};
    std::fill_n(change.data, rows * columns, 0.0);
    dense::add_product(product, change);
    for (Index j = 0; j < columns; ++j)
      for (Index i = j; i < rows; ++i) target(places[i], places[j]) += change(i, j);
  }

  // One thread takes all nodes as one task, so that each finds the front of its parent.
  void invert() override {
    const auto invert_task = [&](Task task, int worker, int threads) {
      Fronts& fronts = fronts_[worker];
      fronts.clear();
      for (std::int32_t s = task.end - 1; s >= task.first; --s) {
        const Supernode& node = structure_.nodes[s];
        if (node.width == 1)
          invert_column(s);
        else
          invert_panel(s, fronts, threads);
      }
    };
    if (threads_ == 1) return invert_task({0, static_cast<std::int32_t>(structure_.nodes.size())}, 0, 1);
    for (Index wave = structure_.waves.size() - 1; wave >= 0; --wave) run(wave, invert_task);
  }

  // Calls visit(j, column, places), where Z(i, j) = column[places[i]] for the supernode's rows i >= j below
  // its own columns.
  template <class Visit>
  void visit_known_inverse(std::int32_t s, Visit visit) {
    for (const Link& link : structure_.outgoing[s]) {
      const Panel known = panel(inverse_, structure_.nodes[link.target]);
      const std::int32_t* places = &structure_.places[link.places];
      for (Index j = 0; j < link.count; ++j) visit(link.offset + j, &known(0, places[j]), places + j);
    }
  }

  void invert_panel(std::int32_t s, Fronts& fronts, int threads) {
    poll_interrupt();
    const Supernode& node = structure_.nodes[s];
    const Index height = node.height, width = node.width;
    const Panel factor = panel(factor_, node), result = panel(inverse_, node);
    const bool is_small = height <= dense::most_front_rows;
    if (height == width && !is_small) return dense::invert_columns(height, width, factor, result, threads);
    const Panel parent = fronts.find(node.parent), front = fronts.make(node);
    if (parent.data) {
      const std::int32_t* places = &structure_.places[structure_.outgoing[s][0].places];
      dense::kernels().extract_front(height - width, places, parent, front.from(width, width));
    } else {
      visit_known_inverse(s, [&](Index j, const double* column, const std::int32_t* places) {
        double* to = &front(j, j);
        for (Index i = 0; i < height - j; ++i) to[i] = column[places[i]];
      });
      dense::mirror(height - width, front.from(width, width));
    }
    is_small ? dense::kernels().invert_front(height, width, factor, front)
             : dense::invert_columns(height, width, factor, front, threads);
    for (Index j = 0; j < width; ++j) std::copy_n(&front(0, j), height, &result(0, j));
    fronts.finish(s, node, is_small && structure_.incoming[s].size() > 0);
  }

  // One column uses each known entry too little to repay gathering them.
  void invert_column(std::int32_t s) {
    const Supernode& node = structure_.nodes[s];
    const double* l = &factor_[node.start];
    double* z = &inverse_[node.start];
    const double reciprocal = 1 / l[0];
    double diagonal = reciprocal;
    std::fill_n(z, node.height, 0.0);
    visit_known_inverse(s, [&](Index j, const double* column, const std::int32_t* places) {
      const double multiplier = l[j];
      double sum = z[j] + column[places[0]] * multiplier;
      for (Index i = j + 1; i < node.height; ++i) {
        const double known = column[places[i - j]];
        sum += known * l[i];
        z[i] += known * multiplier;
      }
      z[j] = -sum * reciprocal;
      diagonal -= z[j] * multiplier;
    });
    z[0] = diagonal * reciprocal;
  }

  void permute(const double* x) {
    for (std::size_t j = 0; j < permuted_.size(); ++j) permuted_[j] = x[structure_.order[j]];
  }

  double* gather(Span<std::int32_t> rows) {
    for (Index k = 0; k < rows.size(); ++k) gathered_[k] = permuted_[rows[k]];
    return gathered_.data();
  }

  void solve_transposed(double* x) {
    for (Index s = structure_.rows.size() - 1; s >= 0; --s) {
      const Supernode& node = structure_.nodes[s];
      const Span<std::int32_t> rows = structure_.rows[s];
      if (node.width == 1) {
        const double* l = &factor_[node.start];
        double sum = permuted_[node.first];
        for (Index k = node.height - 1; k > 0; --k) sum -= l[k] * permuted_[rows[k]];
        permuted_[node.first] = sum / l[0];
        continue;
      }
      dense::kernels().solve_backward(node.height, node.width, panel(factor_, node), gather(rows));
      std::copy_n(gathered_.begin(), node.width, &permuted_[node.first]);
    }
    for (std::size_t j = 0; j < permuted_.size(); ++j) x[structure_.order[j]] = permuted_[j];
  }

  Column column(Index j) const override {
    const Supernode& node = structure_.nodes[structure_.owner[j]];
    const Span<std::int32_t> rows = structure_.rows[structure_.owner[j]];
    const Index within = j - node.first;
    return {{rows.begin() + within, rows.end()}, node.start + within * (node.height + 1)};
  }

  const Supernodes& structure_;
  const int threads_;
  std::vector<std::vector<double>> scratch_;  // for each worker
  std::vector<Fronts> fronts_;                // likewise
  std::vector<double> permuted_, gathered_;
};

}  // namespace

CholeskyPlan supernodal_plan(const OrderedPattern& ordered) {
  return {"supernodal", ordered.elimination.entries, ordered.elimination.flops,
          [structure = Supernodes(ordered)](int threads) {
            return std::make_unique<SupernodalFactor>(structure, threads);
          }};
}

}  // namespace tmbpy::sparse
