// The forward and the reverse pass over runs, written once for numbers of every order.
#include "numeric/lanes/lanes.hpp"
#include "tmbpy/numbers.hpp"

namespace tmbpy::TMBPY_LANES {
namespace {

#define TMBPY_UNROLLED _Pragma("GCC unroll 3")
#define TMBPY_ON_STACK(T, count) \
  static_cast<T*>(__builtin_alloca_with_align((count) * sizeof(T), 8 * alignof(T)))
#define TMBPY_EACH_VECTOR TMBPY_UNROLLED for (int v = 0; v < Vectors; ++v)

// Where a call keeps the partial by up to three of its `Count` arguments. `Count` itself stands for none.
template <int Count>
struct PartialPlaces {
  int of[Count + 1][Count + 1][Count + 1] = {}, count_up_to[max_order + 1] = {};
  constexpr PartialPlaces() {
    for (int order = 0; order <= max_order; ++order) count_up_to[order] = partial_count(Count, order) - 1;
    for (int i = 0; i <= Count; ++i)
      for (int j = 0; j <= Count; ++j)
        for (int k = 0; k <= Count; ++k) {
          const auto times = [=](int argument) {
            return argument < Count ? (i == argument) + (j == argument) + (k == argument) : 0;
          };
          of[i][j][k] = partial_number(Count, times(0), times(1), times(2)) - 1;
        }
  }
};

template <Step Value>
struct KnownStep {
  static constexpr Step value = Value;
};

template <class Visit>
TMBPY_INLINE void with_step(Step step, Visit visit) {
  switch (step) {
    case Step::add:
      return visit(KnownStep<Step::add>());
    case Step::subtract:
      return visit(KnownStep<Step::subtract>());
    case Step::multiply:
      return visit(KnownStep<Step::multiply>());
    case Step::divide:
      return visit(KnownStep<Step::divide>());
    case Step::scale:
      return visit(KnownStep<Step::scale>());
    case Step::shrink:
      return visit(KnownStep<Step::shrink>());
    case Step::root:
      return visit(KnownStep<Step::root>());
    case Step::outweigh:
      return visit(KnownStep<Step::outweigh>());
    case Step::choose:
      return visit(KnownStep<Step::choose>());
    case Step::call:
      return;
  }
}

// Does what templates/body.cpp.j2 writes out, but carefully.
template <int Order>
struct Interpreted {
  using Place = Alone<Order, true>;
  using N = typename Place::N;

  static void compute(const Body& body, const Place& place, bool is_forward, N* x) {
    for (int k = 0; k < body.input_count; ++k) x[body.line_count + k] = place.input(k);
    for (int k = 0; k < body.constant_count; ++k) x[body.first_constant() + k] = place.constant(k);
    for (int k = 0; k < body.line_count; ++k) {
      const BodyLine line = body.lines[k];
      if (line.step == Step::call) {
        if (is_forward) place.evaluate(line.b, x[line.a], line.c);
        x[k] = place.call(x[line.a], line.c);
      }
      with_step(line.step, [&](auto step) __attribute__((always_inline)) {
        x[k] = take_step<step.value>(x[line.a], x[line.b], x[line.c]);
      });
    }
  }

  static __attribute__((noinline)) void forward(const Body& body, const Storage& at, const Slot* inputs,
                                                const double* constants, Slot output) {
    N* const x = TMBPY_ON_STACK(N, body.register_count());
    compute(body, {at, inputs, constants, output}, true, x);
    for (int k = 0; k < body.line_count; ++k)
      if (body.lines[k].is_output) x[k].set_value(at, output++);
  }

  static __attribute__((noinline)) void reverse(const Body& body, const Storage& at, const Slot* inputs,
                                                const double* constants, Slot output) {
    N* const x = TMBPY_ON_STACK(N, 2 * body.register_count());
    N* const by = x + body.register_count();
    const Place place{at, inputs, constants, output};
    compute(body, place, false, x);
    const N zero = N::constant(-0.0);
    for (int k = body.line_count; k < body.register_count(); ++k) by[k] = zero;
    for (int k = 0; k < body.line_count; ++k)
      by[k] = body.lines[k].is_output ? N::adjoint_at(at, output++) : zero;
    for (int k = body.line_count; k-- > 0;) {
      const BodyLine line = body.lines[k];
      if (line.step == Step::call) by[line.a] = by[line.a].plus(by[k], place.slope(x[line.a], line.c));
      with_step(line.step, [&](auto step) __attribute__((always_inline)) {
        pull_back<step.value>(x[line.a], x[line.b], x[line.c], x[k], by[k], by[line.a], by[line.b]);
      });
    }
    for (int k = 0; k < body.input_count; ++k) by[body.line_count + k].add_to_adjoint(at, inputs[k]);
  }
};

template <int Order, int Vectors, bool Careful>
class Passes {
 public:
  static void forward(const SweepArrays& arrays, const SlotRun* first, const SlotRun* last) {
    const Passes passes(arrays);
    for (; first != last; ++first) passes.take<true>(*first);
  }
  static void reverse(const SweepArrays& arrays, const SlotRun* first, const SlotRun* last) {
    const Passes passes(arrays);
    while (last != first) passes.take<false>(*--last);
  }
  static constexpr LaneSweep table = {Order, direction_count, Vectors, forward, reverse};

 private:
  using N = Number<Order, Careful>;
  using Linear = Number<Order, false>;  // the factors of sums are finite and not 0
  static constexpr int lanes_in_vector = (Order == 2 ? 3 : Order) * direction_count;

  TMBPY_INLINE explicit Passes(const SweepArrays& arrays) : in_(arrays) {}

  TMBPY_INLINE Storage at(int vector) const {
    Storage own = in_.storage;
    if (Order == 0) return own;
    own.value_lanes += vector * lanes_in_vector;
    if (vector > 0 && own.adjoint_lanes) own.adjoint_lanes += vector * lanes_in_vector;
    own.stride = Vectors * lanes_in_vector;
    return own;
  }

  template <bool Forward>
  TMBPY_INLINE void take(const SlotRun& run) const {
    switch (run.kind) {
      case SlotRun::Kind::sums:
        return Forward ? add_up<true>(run) : reverse_sums(run);
      case SlotRun::Kind::products:
        return Forward ? add_up<false>(run) : reverse_pairs<Step::multiply>(run);
      case SlotRun::Kind::quotients:
        return Forward ? divide(run) : reverse_pairs<Step::divide>(run);
      case SlotRun::Kind::calls:
        if (run.sloped_count == 1) return call<Forward, 1>(run);
        if (run.sloped_count == 2) return call<Forward, 2>(run);
        return run.sloped_count == 3 ? call<Forward, 3>(run) : call<Forward, 0>(run);
      case SlotRun::Kind::repeats:
        return repeat<Forward>(run);
      case SlotRun::Kind::map:
        return map<Forward>(run);
      case SlotRun::Kind::subgraph:
        return;
    }
  }

  template <bool HasFactors>
  TMBPY_INLINE void add_up(const SlotRun& run) const {
    constexpr std::uint32_t piece = 256;  // adding long sums in pieces keeps their rounding error small
    constexpr std::uint32_t step = HasFactors ? 1 : 2;
    const Index shift = Index{run.first_constant} - in_.starts[run.begin];
    const auto summand = [&](Index e, int v) __attribute__((always_inline)) {
      if constexpr (HasFactors) {
        const Linear x = Linear::value_at(at(v), in_.sources[e]);
        return x.scaled(in_.constants[e + shift], x.value * in_.constants[e + shift]);
      } else {
        return N::value_at(at(v), in_.sources[e]) * N::value_at(at(v), in_.sources[e + 1]);
      }
    };
    const auto add_piece = [&](Slot n, Index e, Index last, bool is_first) __attribute__((always_inline)) {
      decltype(summand(0, 0)) sum[Vectors];
      TMBPY_EACH_VECTOR sum[v] = summand(e, v);
      while ((e += step) < last) TMBPY_EACH_VECTOR sum[v] = sum[v] + summand(e, v);
      TMBPY_EACH_VECTOR(is_first ? sum[v] : sum[v] + sum[v].value_at(at(v), n)).set_value(at(v), n);
    };
    Index e = in_.starts[run.begin];
    for (Slot n = run.begin, last_slot = run.end; n < last_slot; ++n) {
      const Index end = in_.starts[n + 1];
      if (__builtin_expect(end - e <= piece, true)) {
        add_piece(n, e, end, true);
      } else {
        for (Index k = e; k < end; k += piece) add_piece(n, k, end - k > piece ? k + piece : end, k == e);
      }
      e = end;
    }
  }

  TMBPY_INLINE void reverse_sums(const SlotRun& run) const {
    const Index shift = Index{run.first_constant} - in_.starts[run.begin];
    for (Slot n = run.end; n-- > run.begin;) {
      Linear adjoint[Vectors];
      TMBPY_EACH_VECTOR adjoint[v] = Linear::adjoint_at(at(v), n);
      for (Index e = in_.starts[n], end = in_.starts[n + 1]; e < end; ++e) {
        const double factor = in_.constants[e + shift];
        const Slot source = in_.sources[e];
        TMBPY_EACH_VECTOR Linear::adjoint_at(at(v), source)
            .plus(adjoint[v], factor)
            .set_adjoint(at(v), source);
      }
    }
  }

  TMBPY_INLINE void divide(const SlotRun& run) const {
    const Slot* pair = in_.sources + in_.starts[run.begin];
    for (Slot n = run.begin; n < run.end; ++n, pair += 2)
      TMBPY_EACH_VECTOR(N::value_at(at(v), pair[0]) / N::value_at(at(v), pair[1])).set_value(at(v), n);
  }

  template <Step Kind>
  TMBPY_INLINE void reverse_pairs(const SlotRun& run) const {
    for (Slot n = run.end; n-- > run.begin;) {
      for (std::uint32_t e = in_.starts[n], end = in_.starts[n + 1]; e < end; e += 2) {
        const Slot a = in_.sources[e], b = in_.sources[e + 1];
        TMBPY_EACH_VECTOR {
          N by_a = N::constant(-0.0), by_b = by_a;
          pull_back<Kind>(N::value_at(at(v), a), N::value_at(at(v), b), N{}, N::value_at(at(v), n),
                          N::adjoint_at(at(v), n), by_a, by_b);
          by_a.add_to_adjoint(at(v), a);
          by_b.add_to_adjoint(at(v), b);
        }
      }
    }
  }

  // The chain rule for a call's partial by argument i, or for the call itself, whose value is left out.
  template <int Count>
  static TMBPY_INLINE N chain(const double* partials, int i, const N* x) {
    static constexpr PartialPlaces<Count> places;
    N y = N::constant(i < Count ? partials[i] : 0);
    TMBPY_UNROLLED for (int j = 0; j < (Order > 0 ? Count : 0); ++j) {
      y = y + x[j].scaled(partials[places.of[i][j][Count]], -0.0);
      TMBPY_UNROLLED for (int k = 0; k < (Order > 1 ? Count : 0); ++k) {
        y.sw = y.sw + N::times(partials[places.of[i][j][k]], N::times(x[j].s, x[k].w));
      }
    }
    return y;
  }

  // No call reads another of its run.
  template <bool Forward, int Count>
  TMBPY_INLINE void call(const SlotRun& run) const {
    if (!Forward && Count == 0) return;
    static constexpr PartialPlaces<Count> places;
    const int stride = places.count_up_to[in_.partial_order], arity = run.function->arity;
    const double* partials = in_.partials + run.first_number[in_.partial_order - 1];
    const Slot* arguments = in_.sources + in_.starts[run.begin];
    for (Slot n = run.begin; n < run.end; ++n, partials += stride, arguments += arity) {
      TMBPY_EACH_VECTOR {
        N x[max_arity];
        TMBPY_UNROLLED for (int k = 0; k < Count; ++k) x[k] = N::value_at(at(v), arguments[run.sloped[k]]);
        if (Forward) chain<Count>(partials, Count, x).set_value(at(v), n);
        TMBPY_UNROLLED for (int k = 0; k < (Forward ? 0 : Count); ++k) {
          const N part = N::adjoint_at(at(v), n).weigh(chain<Count>(partials, k, x));
          part.add_to_adjoint(at(v), arguments[run.sloped[k]]);
        }
      }
    }
  }

  // Σ slopes × adjoints, over a padded count of slots.
  TMBPY_INLINE N weigh_rows(const Storage& storage, const double* slopes, Slot first, Slot count) const {
    if constexpr (Order == 0) {
      using Lanes = Derivative<true>;
      Directions sums[most_lanes / direction_count] = {};
      for (Slot row = 0; row < count;) {
        _Pragma("GCC unroll 4") for (Directions& sum : sums) {
          sum = N::plus_times(sum, Lanes::load(slopes, row), Lanes::load(storage.adjoints, first + row));
          row += direction_count;
        }
      }
      double total = 0;
      for (int lane = 0; lane < most_lanes; ++lane)
        total += sums[lane / direction_count][lane % direction_count];
      return N::constant(total);
    } else {
      N sums[4] = {};
      for (Slot row = 0; row < count;) {
        _Pragma("GCC unroll 4") for (N& sum : sums) {
          sum = sum.plus(N::adjoint_at(storage, first + row), slopes[row]);
          ++row;
        }
      }
      return (sums[0] + sums[1]) + (sums[2] + sums[3]);
    }
  }

  template <bool Forward>
  __attribute__((noinline)) void map(const SlotRun& run) const {
    if (Order == 2) return;  // a schedule for that has no maps
    const MapLayout& map = *run.map;
    const Slot count = run.end - run.begin, *inputs = in_.sources + in_.starts[run.begin];
    const double *kept = in_.slopes + run.first_number[0], *bend = kept + map.slope_count * count;
    const double* slopes[MapLayout::most_inputs];
    for (int k = 0; k < map.input_count; ++k) {
      const int column = map.slope_columns[k];
      slopes[k] = column < map.data_count ? in_.constants + run.first_constant + column * count
                                          : kept + (column - map.data_count) * count;
    }
    for (int v = 0; v < Vectors; ++v) {
      const Storage storage = at(v);
      N x[MapLayout::most_inputs];
      for (int k = 0; k < map.input_count; ++k) x[k] = N::value_at(storage, inputs[k]);
      for (Slot row = 0; Forward && row < count; row += 4) {
        N y[4] = {};
        for (int k = 0; k < map.input_count; ++k)
          _Pragma("GCC unroll 4") for (int i = 0; i < 4; ++i) y[i] = y[i].plus(x[k], slopes[k][row + i]);
        _Pragma("GCC unroll 4") for (int i = 0; i < 4; ++i) y[i].set_value(storage, run.begin + row + i);
      }
      for (int k = 0; !Forward && k < map.input_count; ++k) {
        N part = weigh_rows(storage, slopes[k], run.begin, count);
        for (int l = 0; Order > 0 && l < map.input_count; ++l)
          part = part.plus(x[l], bend[k * map.input_count + l]);
        part.add_to_adjoint(storage, inputs[k]);
      }
    }
  }

  template <bool Forward>
  TMBPY_INLINE void repeat(const SlotRun& run) const {
    const Body& body = *run.body;
    const auto pass = [](const BodyPasses& passes) { return Forward ? passes.forward : passes.reverse; };
    const CompiledBody alone = pass(body.code.by_order[Order]);
    const CompiledBody side_by_side = Order == 0 && !run.is_chain ? pass(body.code.side_by_side) : nullptr;
    const auto interpreted = Forward ? Interpreted<Order>::forward : Interpreted<Order>::reverse;
    Storage storages[Vectors];
    TMBPY_EACH_VECTOR storages[v] = at(v);
    for (Index done = 0, count = (run.end - run.begin) / body.output_count; done < count;) {
      // Gives code the next `width` repeats.
      const auto give = [&](Index width, const Storage& storage, auto code) __attribute__((always_inline)) {
        const Index k = Forward ? done : count - width - done;
        return code(storage, in_.sources + in_.starts[run.begin] + k * body.input_count,
                    in_.constants + run.first_constant + k * body.constant_count,
                    static_cast<Slot>(run.begin + k * body.output_count));
      };
      if (side_by_side && count - done >= direction_count &&
          give(direction_count, storages[0], side_by_side)) {
        done += direction_count;
        continue;
      }
      for (const Storage& storage : storages) {
        if (!alone || !give(1, storage, alone))
          give(1, storage, [&](auto&&... place) { interpreted(body, place...); });
      }
      ++done;
    }
  }

  const SweepArrays in_;
};

}  // namespace

// Care costs little at order 0.
const LaneSweep sweeps[2][sweep_orders][most_vectors] = {
    {{Passes<0, 1, true>::table},
     {Passes<1, 1, false>::table, Passes<1, 2, false>::table},
     {Passes<2, 1, false>::table, Passes<2, 2, false>::table}},
    {{Passes<0, 1, true>::table},
     {Passes<1, 1, true>::table, Passes<1, 2, true>::table},
     {Passes<2, 1, true>::table, Passes<2, 2, true>::table}}};

}  // namespace tmbpy::TMBPY_LANES
