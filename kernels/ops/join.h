// Carries out a Joining for one output. This is the one place where results join, on the host and
// the device alike.
//
//   reducer.Save(partial, [&](auto cell) { Join(joining, cell, position); });

#ifndef TENSORREDUCE_KERNELS_OPS_JOIN_H_
#define TENSORREDUCE_KERNELS_OPS_JOIN_H_

#include <atomic>
#include <cstdint>

#include "kernels/ops/function.h"
#include "kernels/ops/joining.h"
#include "tensor/scalar.h"

namespace tensorreduce {

// Threads with later positions leave as soon as they see an earlier one, so few take the lock.
TR_HOST_DEVICE_OUTLINED void Report(Misfit* to, Misfit::Kind kind, Scalar value, int64_t i) {
  if (to == nullptr) return;
  Misfit& misfit = *to;
  const uint64_t rank = ~static_cast<uint64_t>(i);
#ifdef __CUDA_ARCH__
  volatile uint64_t& first = misfit.rank;
  const auto try_lock = [&] { return atomicCAS(&misfit.lock, 0, 1) == 0; };
  const auto unlock = [&] { __threadfence(), atomicExch(&misfit.lock, 0); };
#else
  const std::atomic_ref first(misfit.rank);
  const auto try_lock = [&] { return std::atomic_ref(misfit.lock).exchange(1) == 0; };
  const auto unlock = [&] { std::atomic_ref(misfit.lock).store(0); };
#endif
  while (first < rank) {
    if (!try_lock()) continue;
    if (first < rank) {
      misfit.value = value;
      misfit.kind = kind;
      first = rank;
    }
    unlock();
  }
}

TR_HOST_DEVICE void Report(const Joining& joining, Misfit::Kind kind, Scalar value, int64_t i) {
  Report(joining.misfit, kind, value, i);
}

TR_HOST_DEVICE Scalar LoadPrior(const PriorResults& prior, int64_t i) {
  int64_t offset = 0;
  for (int d = 0; d + 1 < prior.rank; i /= prior.dims[d++].size)
    offset += i % prior.dims[d].size * prior.dims[d].stride;
  offset += i * prior.dims[prior.rank - 1].stride;
  if (prior.dtype == DType::kFloat32) return Scalar::Float(LoadAs<float>(prior.data + offset * 4));
  return Scalar::Load(prior.dtype, prior.data + offset * SizeOf(prior.dtype));
}

// These apply `post`, and round once.
TR_HOST_DEVICE_OUTLINED void StoreReal(const Joining& joining, Wide result, int64_t i) {
  const DType dtype = joining.spec.out_dtype;
  double value[] = {result.pair.hi};
  if (result.exponent == 0 && result.pair.lo == 0) {
    Apply(joining.post, value);
  } else {
    value[0] = Apply(joining.post, result);
  }
  Scalar::StoreFloat(value[0], dtype, joining.results + i * SizeOf(dtype));
}
TR_HOST_DEVICE_OUTLINED void StoreInteger(const Joining& joining, Scalar result, int64_t i) {
  const DType dtype = joining.spec.out_dtype;
  const auto bits = static_cast<uint64_t>(result.integer());
  if (joining.spec.wrap) result = Scalar::Load(dtype, &bits);
  if (!result.Store(dtype, joining.results + i * SizeOf(dtype)))
    Report(joining, Misfit::Kind::kResult, result, i);
}
TR_HOST_DEVICE void StoreResult(const Joining& joining, Scalar result, int64_t i) {
  const DType dtype = joining.spec.out_dtype;
  if (result.is_float() && joining.post == Function::kNone && dtype == DType::kFloat32) {
    // The usual case, without a call.
    StoreAs(joining.results + i * 4, RoundTo<float>(result.ToDouble()));
  } else if ((result.is_float() && IsFloat(dtype)) || joining.post != Function::kNone) {
    StoreReal(joining, AsWide(result.ToDouble()), i);
  } else {
    StoreInteger(joining, result, i);
  }
}

// Returns the result, which a float's cell then holds, and an integer's if cells are wanted.
template <typename Cell>
TR_HOST_DEVICE Scalar JoinPrior(const Joining& joining, Cell& cell, int64_t i) {
  const ReducerSpec& spec = joining.spec;
  const Scalar prior = LoadPrior(joining.prior, i);
  if (spec.skip_nan && prior.is_nan()) return cell.Finish(spec);
  if constexpr (requires { cell.Times(1.0, spec); }) {
    Cell factor = {};
    if ((!prior.is_float() || joining.cells != nullptr) && factor.Hold(prior, spec)) {
      cell = factor * cell;
      return cell.Finish(spec);
    }
    const Scalar result = cell.Times(prior.ToDouble(), spec);
    if (joining.cells != nullptr) Report(joining, Misfit::Kind::kCell, result, i);
    return result;
  } else if constexpr (requires { cell.After(prior, spec); }) {
    const Scalar result = cell.After(prior, spec);
    if (joining.cells != nullptr && !cell.Hold(result, spec))
      Report(joining, Misfit::Kind::kCell, result, i);
    return result;
  } else {
    // The cell has more range and precision than the result, so the prior joins there.
    if constexpr (requires { Cell::FromResult(0.0); })
      cell = Cell::Combine(Cell::FromResult(prior.ToDouble()), cell, spec);
    return cell.Finish(spec);
  }
}

template <typename Cell>
TR_HOST_DEVICE void Join(const Joining& joining, Cell cell, int64_t i) {
  if constexpr (requires { cell.Weighted(1.0); }) {
    if (joining.weight != 1) cell = cell.Weighted(joining.weight);
  }
  if (joining.earlier != nullptr)
    cell = Cell::Combine(LoadAs<Cell>(joining.earlier + i * sizeof cell), cell, joining.spec);
  if constexpr (requires { cell.Valid(); }) {
    if (!cell.Valid()) Report(joining, Misfit::Kind::kCount, Scalar::Integer(0), i);
  }
  const bool has_prior = joining.prior.data != nullptr;
  if (joining.post != Function::kNone && joining.results != nullptr) {
    // A result with `post` has no prior.
    if constexpr (requires { cell.Unbounded(joining.spec); }) {
      StoreReal(joining, cell.Unbounded(joining.spec), i);
    } else {
      StoreReal(joining, AsWide(cell.Finish(joining.spec).ToDouble()), i);
    }
  } else if (has_prior || joining.results != nullptr) {
    const Scalar result = has_prior ? JoinPrior(joining, cell, i) : cell.Finish(joining.spec);
    if (joining.results != nullptr) StoreResult(joining, result, i);
  }
  if (joining.cells != nullptr) StoreAs(joining.cells + i * sizeof cell, cell);
}

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_OPS_JOIN_H_
