#include "execute/terms/batch_evaluator.hpp"

#include <algorithm>
#include <cmath>

#include "base/parallel.hpp"
#include "ir/primitives.hpp"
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
  for (Worker& worker : workers_) worker.outputs.resize(std::max(most_varying_, 1) * BatchedPart::chunk_size);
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
  for (Index e = 0; e < static_cast<Index>(part_.columns.size()); ++e) {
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
                                   double* result) const {
  const double *x = point.u, *entries = point.coefficients + part_.first_entry;
  const double* offsets = with_offsets ? point.coefficients + part_.first_offset : nullptr;
  const std::uint32_t* starts = part_.row_starts.data();
  const std::int32_t* columns = part_.columns.data();
  const Batch& batch = part_.batches[chunk.batch];
  for (int k = 0; k < batch.input_count; ++k) {
    const Index first = batch.first_row + k * batch.stride + chunk.first, end = first + chunk.count;
    std::uint32_t e = starts[first];
    if (starts[end] - e == chunk.count) {  // one entry in each row, as is usual
      for (Index row = first; row < end; ++row, ++e)
        result[row] = entries[e] * x[columns[e]] + (offsets ? offsets[row] : -0.0);
      continue;
    }
    for (Index row = first; row < end; ++row) {
      double sums[2] = {-0.0, -0.0};  // two chains keep the adder busy
      const std::uint32_t last = starts[row + 1];
      for (; e + 1 < last; e += 2)
        sums[0] += entries[e] * x[columns[e]], sums[1] += entries[e + 1] * x[columns[e + 1]];
      if (e < last) sums[1] += entries[e] * x[columns[e]], ++e;
      result[row] = sums[0] + sums[1] + (offsets ? offsets[row] : -0.0);
    }
  }
}

void BatchEvaluator::move_to(const Chunk& chunk, const double* u) {
  multiply_rows(chunk, {u, coefficients_}, true, z_.data());
  if (is_undefined_.empty()) return;
  for_each_row(part_.batches[chunk.batch], chunk,
               [&](Index row) { z_[row] += is_undefined_[row] ? NAN : 0; });
}

void BatchEvaluator::add_transposed(const Buffer<double>& by_row, double* result) {
  const double* entries = coefficients_ + part_.first_entry;
  const std::int32_t* columns = part_.columns.data();
  const std::uint32_t* starts = part_.row_starts.data();
  const double* x = by_row.data();
  const auto add_rows = [&](auto entry) {
    for (const Batch& batch : part_.batches) {
      for (int k = 0; k < batch.input_count; ++k) {
        const Index first = batch.first_row + k * batch.stride, end = first + batch.count;
        for (Index row = first, e = starts[first]; row < end; ++row) {
          const double multiple = x[row];
          for (const Index last = starts[row + 1]; e < last; ++e) result[columns[e]] += entry(e) * multiple;
        }
      }
    }
  };
  part_.has_unit_entries ? add_rows([](Index) { return 1.0; })
                         : add_rows([=](Index e) { return entries[e]; });
}

// An array that is still empty is one that the kernel does not read.
void BatchEvaluator::add_row_streams(const Chunk& chunk, Buffer<double>& rows, Worker& worker) const {
  const Batch& batch = part_.batches[chunk.batch];
  for (int k = 0; k < batch.input_count; ++k) {
    worker.streams.push_back(rows.empty()
                                 ? Kernel::Stream{nullptr, false}
                                 : Kernel::Stream{&rows[batch.first_row + k * batch.stride + chunk.first]});
  }
}

void BatchEvaluator::add_curvature_streams(const Chunk& chunk, Buffer<double>& curvatures,
                                           Worker& worker) const {
  const Batch& batch = part_.batches[chunk.batch];
  for (std::size_t e = 0; e < batch.curvatures.size(); ++e) {
    worker.streams.push_back(
        curvatures.empty()
            ? Kernel::Stream{nullptr, false}
            : Kernel::Stream{&curvatures[batch.first_curvature + e * batch.stride + chunk.first]});
  }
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
  add_row_streams(chunk, moves_, worker);
  add_curvature_streams(chunk, curvature_weights_, worker);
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
    if (nearby) multiply_rows(chunk, *nearby, true, nearby_z_.data());
    set_input_streams(chunk, worker);
    double *const terms = &terms_[first_terms_[number]], *const ties = worker.outputs.data();
    worker.streams.push_back({terms});
    if (batch.can_tie) worker.streams.push_back({ties});
    add_row_streams(chunk, slopes_, worker);
    if (with_curvature) add_curvature_streams(chunk, curvatures_, worker);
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
  add_derivatives(&Batch::value_derivatives, u, nullptr, homes, weights);
  add_transposed(by_z_, by_u);
}

void BatchEvaluator::add_derivatives(Kernel Batch::* kernel, const double* u, const double* direction,
                                     const std::int32_t* homes, const double* weights) {
  by_z_.resize(part_.row_count());
  for_each_chunk([&](Index number, const Chunk& chunk, Worker& worker) {
    const Batch& batch = part_.batches[chunk.batch];
    const auto output = [&](int column) { return &worker.outputs[column * BatchedPart::chunk_size]; };
    if (homes) move_to(chunk, u);
    if (direction) multiply_rows(chunk, {direction, coefficients_}, false, moves_.data());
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
    for_each_row(batch, chunk, [&](Index row) {
      for (std::uint32_t e = part_.row_starts[row]; e < part_.row_starts[row + 1]; ++e) {
        const std::int32_t j = part_.columns[e];
        by_entry[e] += by_z_[row] * u[j] + (direction ? slopes_[row] * direction[j] : 0);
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
  curvature_weights_.assign_zeros(part_.curvature_count);
  assembler_.differentiate(pattern, list, curvatures_.data(), weights, curvature_weights_.data(),
                           sensitivities_ + part_.first_entry);
  add_derivatives(&Batch::hessian_derivatives, u, nullptr);
  add_transposed(by_z_, by_u);
}

void BatchEvaluator::add_gradient_derivatives(const double* u, const double* direction) {
  moves_.resize(part_.row_count());
  add_derivatives(&Batch::gradient_derivatives, u, direction);
}

}  // namespace tmbpy
