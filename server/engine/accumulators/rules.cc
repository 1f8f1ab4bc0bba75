#include "server/engine/accumulators/rules.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "kernels/jobs/reduce_job.h"
#include "kernels/running/stack.h"
#include "proto/convert.h"
#include "server/engine/request.h"
#include "tensor/io/escape.h"
#include "tensor/status_macros.h"

namespace tensorreduce::accumulators {
namespace {

constexpr int kMaxReductions = 64;
constexpr size_t kMaxNameBytes = 200;

template <typename... Args>
absl::Status Invalid(const absl::FormatSpec<Args...>& format, const Args&... args) {
  return absl::InvalidArgumentError(absl::StrFormat(format, args...));
}

// `status` is about a field of reduction i.
absl::Status InReduction(const v1::Accumulator& message, size_t i, const absl::Status& status) {
  if (status.ok() || message.reductions().empty()) return status;
  return {status.code(), absl::StrFormat("reductions[%d].%s", i, status.message())};
}

absl::Status ReadLike(Rules& rules) {
  if (rules.message.like_size() > kMaxParts)
    return Invalid("like has %d tensors; the most is %d", rules.message.like_size(), kMaxParts);
  for (const v1::Accumulator::Expected& one : rules.message.like()) {
    const std::string field = absl::StrFormat("like[%d]", rules.like.size());
    TR_ASSIGN_OR_RETURN(const DType dtype, FromProto(one.dtype(), field + ".dtype"));
    if (one.key().size() > kMaxKeyBytes)
      return Invalid("%s.key has %d bytes; the most is %d", field, one.key().size(), kMaxKeyBytes);
    const Extents repeating(one.shape_size(), 0);
    const absl::StatusOr<View> view = View::Create(dtype, one.shape(), repeating, 0, SizeOf(dtype));
    if (!view.ok()) return Invalid("%s.%s", field, view.status().message());
    if (!rules.like.emplace(one.key(), *view).second)
      return Invalid("%s.key is %s, as is an earlier one", field, Quoted(one.key()));
  }
  return absl::OkStatus();
}

absl::Status CheckNames(const v1::Accumulator& message) {
  if (message.reductions().empty()) return absl::OkStatus();
  if (message.has_reduction()) return Invalid("reduction is set beside `reductions`; give one");
  if (message.reductions_size() > kMaxReductions)
    return Invalid("reductions has %d; the most is %d", message.reductions_size(), kMaxReductions);
  std::set<std::string_view> names;
  for (const v1::Accumulator::NamedReduction& named : message.reductions()) {
    const size_t i = names.size();
    if (named.name().empty() || named.name().size() > kMaxNameBytes ||
        !names.insert(named.name()).second) {
      return Invalid("reductions[%d].name must have 1 to %d bytes, and differ from the others", i,
                     kMaxNameBytes);
    }
  }
  return absl::OkStatus();
}

absl::Status CheckReduction(const Rules& rules, size_t i) {
  const Reduction& reduction = rules.reductions[i];
  const OpInfo& info = InfoOf(reduction.op);
  if (info.Has(kStateless) && !reduction.elementwise) {
    return Invalid(
        "reduction.op is %s, which can be accumulated only elementwise, across the contributions "
        "(axis=() in Python, --dim none in reducectl, or give `like`); over other dims, "
        "approx_quantile and histogram can be",
        info.name);
  }
  const bool clips = rules.message.has_clip_norm();
  if ((rules.keeps || clips) && !rules.IsDense(reduction)) {
    return Invalid("reduction is %s%s, which an accumulator that %s can't take", info.name,
                   reduction.elementwise ? "" : " and is not elementwise (axis=(), --dim none)",
                   rules.keeps ? "keeps its contributions" : "has a clip_norm");
  }
  // Scaling could take an element out of its domain.
  if (clips && reduction.pre > Function::kSquare)
    return Invalid("reduction.pre is %s, which excludes clip_norm", Name(reduction.pre));

  // A view of the highest rank and of an integer dtype is open to every dim, op and out_dtype.
  const View any = View::Dense(DType::kInt64, Extents(kMaxRank - (info.Has(kOrders) ? 1 : 0), 1));
  const ReduceOptions options{.unfinished = !rules.keeps};
  TR_RETURN_IF_ERROR(ReduceJob::Create(any, reduction, options).status());
  for (const auto& [key, view] : rules.like) {
    const absl::Status status =
        ReduceJob::Create(view, rules.For(view.dtype(), true)[i], options).status();
    if (!status.ok()) return Invalid("%s, for the key %s of `like`", status.message(), Quoted(key));
  }
  return absl::OkStatus();
}

absl::Status Check(const Definition& definition) {
  TR_ASSIGN_OR_RETURN(const Rules rules, Rules::Of(definition));
  const v1::Accumulator& message = rules.message;
  if (message.has_clip_norm() && !(std::isfinite(message.clip_norm()) && message.clip_norm() > 0))
    return Invalid("clip_norm is %g; it must be finite and positive", message.clip_norm());
  if (message.form().size() > (rules.like.empty() ? 0 : kMaxFormBytes))
    return Invalid("form needs `like`, and has at most %d bytes", kMaxFormBytes);
  for (size_t i = 0; i < rules.reductions.size(); ++i)
    TR_RETURN_IF_ERROR(InReduction(message, i, CheckReduction(rules, i)));
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Definition> Define(const v1::Accumulator& asked) {
  v1::Reduction reduction = asked.reduction();
  v1::Accumulator options;
  *options.mutable_reductions() = asked.reductions();
  *options.mutable_like() = asked.like();
  options.set_form(asked.form());
  options.set_keep_contributions(asked.keep_contributions());
  if (asked.has_clip_norm()) options.set_clip_norm(asked.clip_norm());

  const auto complete = [&](v1::Reduction& one) {
    if (!asked.like().empty() && one.dims().empty()) one.set_elementwise(true);
  };
  if (asked.reductions().empty()) complete(reduction);
  for (auto& named : *options.mutable_reductions()) complete(*named.mutable_reduction());

  Definition definition{.reduction = reduction.SerializeAsString(),
                        .allow_non_finite = asked.allow_non_finite(),
                        .options = options.SerializeAsString()};
  absl::Status status = CheckNames(asked);
  if (status.ok()) status = Check(definition);
  if (status.ok()) return definition;
  return absl::Status(status.code(), absl::StrCat("accumulator.", status.message()));
}

absl::StatusOr<Rules> Rules::Of(const Definition& definition) {
  Rules rules;
  v1::Accumulator& message = rules.message;
  if (!message.ParseFromString(definition.options) ||
      (message.reductions().empty() &&
       !message.mutable_reduction()->ParseFromString(definition.reduction))) {
    return absl::DataLossError("its reduction is damaged");
  }
  message.set_allow_non_finite(definition.allow_non_finite);
  rules.keeps = message.keep_contributions();
  for (int i = 0; i < std::max(message.reductions_size(), 1); ++i) {
    absl::StatusOr<Reduction> reduction = ReadReduction(
        message.reductions().empty() ? message.reduction() : message.reductions(i).reduction());
    TR_RETURN_IF_ERROR(InReduction(message, i, reduction.status()));
    rules.keeps = rules.keeps || InfoOf(reduction->op).Has(kStateless);
    rules.reductions.push_back(*std::move(reduction));
  }
  rules.dense = std::ranges::all_of(
      rules.reductions, [&](const Reduction& reduction) { return rules.IsDense(reduction); });
  TR_RETURN_IF_ERROR(ReadLike(rules));
  return rules;
}

bool Rules::IsDense(const Reduction& reduction) const {
  return reduction.elementwise && running::CanStack(reduction.op) &&
         (keeps || !InfoOf(reduction.op).Has(kOrders));
}

std::vector<Reduction> Rules::For(DType dtype, bool beside_floats) const {
  std::vector<Reduction> all = reductions;
  for (Reduction& reduction : all) {
    const ResultRule rule = InfoOf(reduction.op).result;
    const bool counts = rule == ResultRule::kInt64 || rule == ResultRule::kBool;
    if (!IsFloat(dtype) && !counts && (beside_floats || !like.empty()) && reduction.out_dtype &&
        IsFloat(*reduction.out_dtype)) {
      reduction.out_dtype.reset();
    }
    if (like.empty() || reduction.out_dtype || reduction.op == Op::kTopK) continue;
    // An integer's means and quantiles are rounded when they are read.
    const bool whole = rule == ResultRule::kTotal && reduction.pre == Function::kNone &&
                       reduction.post == Function::kNone;
    if (IsFloat(dtype) ? !counts : whole) reduction.out_dtype = dtype;
  }
  return all;
}

absl::Status Rules::CheckLike(const std::string& key, const View& view,
                              std::string_view field) const {
  if (like.empty()) return absl::OkStatus();
  const auto found = like.find(key);
  if (found == like.end())
    return Invalid("%s.key is %s, which the accumulator's `like` doesn't have", field, Quoted(key));
  const View& wanted = found->second;
  bool same = view.dtype() == wanted.dtype() && view.rank() == wanted.rank();
  for (const Reduction& reduction : reductions) {
    const DimMask reduced = ResolveDims(reduction, wanted.rank()).value_or(0);
    for (int d = 0; same && d < view.rank(); ++d)
      same = (reduced >> d & 1) != 0 || view.shape()[d] == wanted.shape()[d];
  }
  if (same) return absl::OkStatus();
  return AboutKey(key, Invalid("%s is %s %s, but the accumulator's `like` has %s %s", field,
                               Name(view.dtype()), ShapeToString(view.shape()),
                               Name(wanted.dtype()), ShapeToString(wanted.shape())));
}

}  // namespace tensorreduce::accumulators
