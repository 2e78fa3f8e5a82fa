#include "execute/terms/batch_evaluator.hpp"

#include <algorithm>
#include <cmath>

#include "base/parallel.hpp"
#include "ir/primitives.hpp"
#include "numeric/dense/vectors.hpp"
#include "tmbpy/error.hpp"

namespace tmbpy {
namespace {

using Chunk = BatchedPart::Chunk;

// Waking a thread must not cost more than it saves.
int useful_threads(const BatchedPart& part, int threads) {
  constexpr double least_nanoseconds = 25'000, nanoseconds_per_entry = 2;
  double nanoseconds = nanoseconds_per_entry * static_cast<double>(part.columns.size());
  for (const Batch& batch : part.batches)
    nanoseconds += static_cast<double>(batch.count) * batch.hessian.cost();
  return static_cast<int>(std::clamp<double>(nanoseconds / least_nanoseconds, 1, threads));
}

Total add_up(const double* values, Index count) {
  return tmbpy::add_up(count, [=](Index i) { return values[i]; });
}

template <class Visit>
void for_each_row(const Batch& batch, const Chunk& chunk, Visit visit) {
  for (int k = 0; k < batch.input_count; ++k) {
    const Index first = batch.first_row + k * batch.stride + chunk.first;
    for (Index row = first; row < first + chunk.count; ++row) visit(row);
  }
}

// Calls visit(row, its first entry of A, how many it has) for input k. Where all have the same few, that
// count is a constant. If `Streams` is more than 1, so many far parts take turns, and what they add up does
// not wait.
template <int Streams = 1, class Visit>
void for_each_row_of_a(const BatchedPart& part, const Batch& batch, int k, Index first_term, Index count,
                       Visit visit) {
  const Index first = batch.first_row + k * batch.stride + first_term, part_size = count / Streams;
  const std::uint32_t* const starts = &part.row_starts[first];
  const auto for_each = [&](auto take) __attribute__((always_inline)) {
    for (Index t = 0; t < part_size; ++t) {
#pragma GCC unroll 4
      for (int stream = 0; stream < Streams; ++stream) take(stream * part_size + t);
    }
    for (Index t = Streams * part_size; t < count; ++t) take(t);
  };
  const auto with_width = [&, entry = Index{*starts}](auto width) __attribute__((always_inline)) {
    for_each([&](Index t) __attribute__((always_inline)) { visit(first + t, entry + width * t, width); });
  };
  switch (batch.widths[k]) {  // clang-format off
      case 1: with_width(std::integral_constant<Index, 1>()); break;
      case 2: with_width(std::integral_constant<Index, 2>()); break;
      case 3: with_width(std::integral_constant<Index, 3>()); break;
      default:  // clang-format on
      for_each([&](Index t) __attribute__((always_inline)) {
        visit(first + t, Index{starts[t]}, Index{starts[t + 1] - starts[t]});
      });
  }
}

// Whether a row is long and its columns are adjacent, as those of a spline basis are.
template <class Width>
bool is_dense(const std::int32_t* columns, Width width) {
  constexpr Index least_width = 16;
  return width >= least_width && columns[width - 1] - columns[0] == width - 1;
}

#define TMBPY_FOR_ROW(row, first, width) \
  [=](Index row, Index first, auto width) __attribute__((always_inline))

}  // namespace

BatchEvaluator::BatchEvaluator(const BatchedPart& part, int threads, double* coefficients,
                               double* sensitivities)
    : part_(part),
      threads_(useful_threads(part, threads)),
      coefficients_(coefficients),
      sensitivities_(sensitivities),
      assembler_(part, threads_, coefficients + part.first_entry),
      workers_(threads_),
      z_(part.row_count()),
      slopes_(part.row_count()),
      totals_(part.chunks.size()) {
  for (const Batch& batch : part.batches) most_varying_ = std::max(most_varying_, batch.varying_count);
  constexpr Index rows_in_cache = 400'000;
  for (Worker& worker : workers_) {
    worker.outputs.resize(std::max(most_varying_, 1) * BatchedPart::chunk_size);
    worker.scratch.prefetches = part.row_count() > rows_in_cache;
  }
  column_sums_.resize(part.chunks.size() * most_varying_);
  for (const Chunk& chunk : part.chunks) first_terms_.push_back(first_terms_.back() + padded(chunk.count));
  terms_.resize(first_terms_.back());
  screen_entries();
}

void BatchEvaluator::restore_entries() {
  for (const auto& [entry, value] : screened_) coefficients_[part_.first_entry + entry] = value;
  screened_.clear();
  is_undefined_.clear();
}

void BatchEvaluator::screen_entries() {
  double* entries = coefficients_ + part_.first_entry;
  const auto count = static_cast<Index>(part_.columns.size());
  assembler_.forget_entries();
  if (std::isfinite(dot(entries, entries, count))) return;
  for (Index e = 0; e < count; ++e) {
    if (std::isfinite(entries[e])) continue;
    screened_.emplace_back(e, entries[e]);
    entries[e] = 0;
    is_undefined_.resize(part_.row_count());
    is_undefined_[std::upper_bound(part_.row_starts.begin(), part_.row_starts.end(), e) -
                  part_.row_starts.begin() - 1] = true;
  }
}

template <class Job>
void BatchEvaluator::for_each_chunk(Job job) {
  const auto task = [&](Index number, int worker) {
    poll_interrupt();
    job(number, part_.chunks[number], workers_[worker]);
  };
  parallel_for(static_cast<Index>(part_.chunks.size()), threads_, std::cref(task));
}

void BatchEvaluator::multiply_rows(const Chunk& chunk, const InnerPoint& point, bool with_offsets,
                                   double* result, Index step) const {
  const Batch& batch = part_.batches[chunk.batch];
  const double *x = point.u, *entries = point.coefficients + part_.first_entry;
  const double* offsets = with_offsets ? point.coefficients + part_.first_offset : nullptr;
  const std::int32_t* columns = part_.columns.data();
  const auto multiply = [&](auto entry, auto offset) {
    for (int input = 0; input < batch.input_count; ++input) {
      const Index shift = input * step - (batch.first_row + input * batch.stride + chunk.first);
      for_each_row_of_a(
          part_, batch, input, chunk.first, chunk.count, TMBPY_FOR_ROW(row, e, width) {
            if (is_dense(columns + e, width)) {
              result[row + shift] = dot(entries + e, x + columns[e], width) + offset(row);
              return;
            }
            double sums[2] = {-0.0, -0.0};  // two chains keep the adder busy
            for (Index k = 0; k + 1 < width; k += 2)
              sums[0] += entry(e + k) * x[columns[e + k]],
                  sums[1] += entry(e + k + 1) * x[columns[e + k + 1]];
            if (width % 2) sums[1] += entry(e + width - 1) * x[columns[e + width - 1]];
            result[row + shift] = sums[0] + sums[1] + offset(row);
          });
    }
  };
  with_entries(part_, entries, [&](auto entry) {
    offsets ? multiply(entry, [=](Index row) { return offsets[row]; })
            : multiply(entry, [](Index) { return -0.0; });
  });
}

void BatchEvaluator::move_to(const Chunk& chunk, const double* u) {
  const Batch& batch = part_.batches[chunk.batch];
  multiply_rows(chunk, {u, coefficients_}, true, &z_[batch.first_row + chunk.first], batch.stride);
  if (is_undefined_.empty()) return;
  for_each_row(batch, chunk, [&](Index row) { z_[row] += is_undefined_[row] ? NAN : 0; });
}

void BatchEvaluator::add_transposed(const Buffer<double>& by_row, double* result) {
  const double* entries = coefficients_ + part_.first_entry;
  const std::int32_t* columns = part_.columns.data();
  const double* x = by_row.data();
  with_entries(part_, entries, [&](auto entry) {
    for (const Batch& batch : part_.batches) {
      for (int input = 0; input < batch.input_count; ++input)
        for_each_row_of_a<4>(
            part_, batch, input, 0, batch.count, TMBPY_FOR_ROW(row, e, width) {
              const double multiple = x[row];
              if (is_dense(columns + e, width))
                return add_multiple(result + columns[e], multiple, entries + e, width);
#pragma GCC unroll 3
              for (Index k = 0, count = width; k < count; ++k)
                result[columns[e + k]] += entry(e + k) * multiple;
            });
    }
  });
}

void BatchEvaluator::add_row_streams(const Chunk& chunk, Buffer<double>& rows, Worker& worker) const {
  const Batch& batch = part_.batches[chunk.batch];
  for (int k = 0; k < batch.input_count; ++k)
    worker.streams.push_back({&rows[batch.first_row + k * batch.stride + chunk.first]});
}

void BatchEvaluator::set_input_streams(const Chunk& chunk, Worker& worker) {
  const auto start_with = [&](Buffer<double>& z, const double* coefficients) {
    worker.streams.clear();
    add_row_streams(chunk, z, worker);
    for (const Batch::Column& column : part_.batches[chunk.batch].columns) {
      const double* first = coefficients + column.first + (column.is_uniform ? 0 : chunk.first);
      worker.streams.push_back({const_cast<double*>(first), !column.is_uniform});
    }
  };
  worker.nearby_streams.clear();
  if (nearby_coefficients_) {
    start_with(nearby_z_, nearby_coefficients_);
    std::swap(worker.streams, worker.nearby_streams);
  }
  start_with(z_, coefficients_);
  // A kernel reads these only if they have been prepared for it.
  const auto add_own = [&](Buffer<double>& numbers, std::size_t count) {
    const std::size_t step = padded(chunk.count);
    for (std::size_t k = 0; k < count; ++k)
      worker.streams.push_back(numbers.size() == count * step ? Kernel::Stream{&numbers[k * step]}
                                                              : Kernel::Stream{nullptr, false});
  };
  add_own(worker.moves, part_.batches[chunk.batch].input_count);
  add_own(worker.curvature_weights, part_.batches[chunk.batch].curvatures.size());
}

Total BatchEvaluator::evaluate(const double* u, const InnerPoint* nearby, bool with_curvature,
                               double* gradient) {
  if (with_curvature) curvatures_.resize(part_.curvature_count);
  if (nearby) nearby_z_.resize(z_.size());
  nearby_coefficients_ = nearby ? nearby->coefficients : nullptr;
  has_ties_ = false;
  for_each_chunk([&](Index number, const Chunk& chunk, Worker& worker) {
    const Batch& batch = part_.batches[chunk.batch];
    move_to(chunk, u);
    if (nearby) multiply_rows(chunk, *nearby, true, &nearby_z_[batch.first_row + chunk.first], batch.stride);
    set_input_streams(chunk, worker);
    double *const terms = &terms_[first_terms_[number]], *const ties = worker.outputs.data();
    worker.streams.push_back({terms});
    if (batch.can_tie) worker.streams.push_back({ties});
    add_row_streams(chunk, slopes_, worker);
    for (std::size_t e = 0; with_curvature && e < batch.curvatures.size(); ++e)
      worker.streams.push_back({&curvatures_[batch.first_curvature + e * batch.stride + chunk.first]});
    (with_curvature ? batch.hessian : batch.gradient)
        .run(worker.streams, worker.nearby_streams, chunk.count, worker.scratch);
    totals_[number] = add_up(terms, chunk.count);
    if (batch.can_tie && add_up(ties, chunk.count).value > 0) has_ties_ = true;
  });
  std::fill_n(gradient, part_.column_pieces.back(), 0);
  add_transposed(slopes_, gradient);
  Total total;
  for (const Total& part : totals_) total += part;
  return total;
}

void BatchEvaluator::add_shares(double* shares) const {
  for (std::size_t number = 0; number < part_.chunks.size(); ++number) {
    const Chunk& chunk = part_.chunks[number];
    for (Index t = 0; t < chunk.count; ++t)
      shares[part_.home(part_.batches[chunk.batch], chunk.first + t)] += terms_[first_terms_[number] + t];
  }
}

void BatchEvaluator::add_shares_at(const double* u, const std::int32_t* homes, double* shares) {
  nearby_coefficients_ = nullptr;
  for_each_chunk([&](Index number, const Chunk& chunk, Worker& worker) {
    move_to(chunk, u);
    set_input_streams(chunk, worker);
    worker.streams.push_back({&terms_[first_terms_[number]]});
    part_.batches[chunk.batch].value.run(worker.streams, worker.nearby_streams, chunk.count, worker.scratch);
  });
  for (std::size_t number = 0; number < part_.chunks.size(); ++number) {
    for (Index t = 0; t < part_.chunks[number].count; ++t)
      shares[*homes++] += terms_[first_terms_[number] + t];
  }
}

void BatchEvaluator::add_weighted_gradient(const double* u, const std::int32_t* homes, const double* weights,
                                           double* by_u) {
  nearby_coefficients_ = nullptr;
  const auto move = [&](Index number, Worker&) { move_to(part_.chunks[number], u); };
  add_derivatives(&Batch::value_derivatives, u, nullptr, move, homes, weights);
  add_transposed(by_z_, by_u);
}

template <class Prepare>
void BatchEvaluator::add_derivatives(Kernel Batch::* kernel, const double* u, const double* direction,
                                     Prepare prepare, const std::int32_t* homes, const double* weights) {
  by_z_.resize(part_.row_count());
  for_each_chunk([&](Index number, const Chunk& chunk, Worker& worker) {
    const Batch& batch = part_.batches[chunk.batch];
    const auto output = [&](int column) { return &worker.outputs[column * BatchedPart::chunk_size]; };
    prepare(number, worker);
    set_input_streams(chunk, worker);
    add_row_streams(chunk, by_z_, worker);
    for (int c = 0; c < batch.varying_count; ++c) worker.streams.push_back({output(c)});
    (batch.*kernel).run(worker.streams, worker.nearby_streams, chunk.count, worker.scratch);
    if (homes) {
      const auto weigh = [&, own = homes + batch.first_term + chunk.first](double* numbers) {
        for (Index t = 0; t < chunk.count; ++t) numbers[t] = strong_multiply(weights[own[t]], numbers[t]);
      };
      for (int k = 0; k < batch.input_count; ++k)
        weigh(&by_z_[batch.first_row + k * batch.stride + chunk.first]);
      for (int c = 0; c < batch.varying_count; ++c) weigh(output(c));
    }

    for (int c = 0; c < batch.varying_count; ++c) {
      if (batch.columns[c].is_uniform) {
        column_sums_[number * most_varying_ + c] = add_up(output(c), chunk.count).value;
        continue;
      }
      double* sensitivity = sensitivities_ + batch.columns[c].first + chunk.first;
      for (Index t = 0; t < chunk.count; ++t) sensitivity[t] += output(c)[t];
    }
    if (part_.offsets_vary)
      for_each_row(batch, chunk, [&](Index row) { sensitivities_[part_.first_offset + row] += by_z_[row]; });
    if (!part_.entries_vary) return;
    double* by_entry = sensitivities_ + part_.first_entry;
    const double *by_z = by_z_.data(), *slopes = slopes_.data();
    const std::int32_t* columns = part_.columns.data();
    for (int input = 0; input < batch.input_count; ++input)
      for_each_row_of_a(
          part_, batch, input, chunk.first, chunk.count, TMBPY_FOR_ROW(row, e, width) {
            const double weight = by_z[row], slope = slopes[row];
#pragma GCC unroll 3
            for (Index k = 0, count = width; k < count; ++k) {
              const std::int32_t j = columns[e + k];
              by_entry[e + k] += weight * u[j] + (direction ? slope * direction[j] : 0);
            }
          });
  });

  for (std::size_t number = 0; number < part_.chunks.size(); ++number) {
    const Batch& batch = part_.batches[part_.chunks[number].batch];
    for (int c = 0; c < batch.varying_count; ++c) {
      if (batch.columns[c].is_uniform)
        sensitivities_[batch.columns[c].first] += column_sums_[number * most_varying_ + c];
    }
  }
}

void BatchEvaluator::add_hessian_derivatives(const SymmetricPattern& pattern, const ProductList& list,
                                             const double* weights, const double* u, double* by_u) {
  double* const by_entry = sensitivities_ + part_.first_entry;
  const bool is_all_listed = !list.empty() && part_.panels.empty();
  if (!is_all_listed) {
    curvature_weights_.assign_zeros(part_.curvature_count);
    assembler_.differentiate(pattern, list, curvatures_.data(), weights, curvature_weights_.data(), by_entry);
  }
  add_derivatives(&Batch::hessian_derivatives, u, nullptr, [&](Index number, Worker& worker) {
    const Chunk& chunk = part_.chunks[number];
    const Batch& batch = part_.batches[chunk.batch];
    const Index step = padded(chunk.count), count = static_cast<Index>(batch.curvatures.size());
    Buffer<double>& own = worker.curvature_weights;
    own.assign_zeros(count * step);
    for (Index e = 0; !is_all_listed && e < count; ++e)
      std::copy_n(&curvature_weights_[batch.first_curvature + e * batch.stride + chunk.first], chunk.count,
                  &own[e * step]);
    if (!list.empty())
      list.differentiate(part_, number, coefficients_ + part_.first_entry, curvatures_.data(), weights,
                         own.data(), by_entry);
  });
  add_transposed(by_z_, by_u);
}

void BatchEvaluator::add_gradient_derivatives(const double* u, const double* direction) {
  add_derivatives(&Batch::gradient_derivatives, u, direction, [&](Index number, Worker& worker) {
    const Chunk& chunk = part_.chunks[number];
    const Index step = padded(chunk.count);
    worker.moves.assign_zeros(part_.batches[chunk.batch].input_count * step);
    multiply_rows(chunk, {direction, coefficients_}, false, worker.moves.data(), step);
  });
}

}  // namespace tmbpy
