#include "server/engine/accumulators/handlers.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "kernels/running/stack.h"
#include "proto/convert.h"
#include "proto/error_reason.h"
#include "server/engine/accumulators/staging.h"
#include "server/engine/reply.h"
#include "server/engine/resources.h"
#include "tensor/status_macros.h"

namespace tensorreduce::accumulators {
namespace {

constexpr std::string_view kCollection = "accumulators";
constexpr size_t kMaxContributionIdBytes = 128;

std::string NameOf(std::string_view id) { return absl::StrCat(kCollection, "/", id); }

absl::Status CheckGeneration(std::string_view generation) {
  if (!generation.empty()) return absl::OkStatus();
  return absl::InvalidArgumentError(
      "generation is empty; give the token that CreateAccumulator, GetAccumulator or "
      "ResetAccumulator returned");
}

// Whether the same request could have succeeded before it failed like this: a stored tensor or a
// file can go or change, and a limit can be lowered. A caller who heard such an error about a
// contribution that had counted would send it again under a new id.
bool MayHideARetry(const v1::ContributeRequest& request, const absl::Status& status) {
  if (status.ok() || absl::IsAlreadyExists(status)) return false;
  return !absl::IsInvalidArgument(status) ||
         std::ranges::any_of(request.parts(), [](const auto& part) {
           return part.input().has_stored_tensor() || part.input().has_file();
         });
}

v1::Accumulator ToMessage(const Definition& definition, const Rules& rules,
                          const Snapshot& snapshot) {
  v1::Accumulator message = rules.message;
  message.set_name(definition.name);
  *message.mutable_create_time() = ToTimestamp(definition.create_time);
  if (definition.expire_time != absl::InfiniteFuture())
    *message.mutable_expire_time() = ToTimestamp(definition.expire_time);
  message.set_generation(snapshot.generation);
  message.set_contribution_count(snapshot.contribution_count);
  message.set_size_bytes(snapshot.bytes);
  message.set_held_generation(snapshot.held_generation);
  if (rules.like.empty()) message.set_form(snapshot.form);
  if (snapshot.weight) message.set_total_weight(*snapshot.weight);
  message.mutable_contribution_ids()->Assign(snapshot.ids.begin(), snapshot.ids.end());
  for (const auto& [key, header, dtype, count, spill_bytes, outcome] : snapshot.members) {
    const int position = message.tensors_size();
    v1::Accumulator::Member& member = *message.add_tensors();
    if (const int named = message.reductions_size(); named > 0)
      member.set_reduction_name(message.reductions(position % named).name());
    member.set_key(key);
    member.set_input_dtype(ToProto(header.dtype));
    v1::Tensor& output = *member.mutable_output();
    const Extents shape = header.output_shape();
    output.set_dtype(ToProto(dtype));
    output.mutable_shape()->Assign(shape.begin(), shape.end());
    if (outcome.output) output.set_data(outcome.output->data);
    if (outcome.second_output) *member.mutable_second_output() = ToProto(*outcome.second_output);
    if (outcome.state) member.mutable_state()->set_data(*outcome.state);
  }
  return message;
}

}  // namespace

absl::StatusOr<Registry::Handle> Handlers::Find(std::string_view name) const {
  TR_RETURN_IF_ERROR(IdOfName(name, kCollection, "name").status());
  return registry_.Find(name);
}

absl::StatusOr<Registry::Handle> Handlers::FindToChange(std::string_view name) const {
  absl::StatusOr<Registry::Handle> found = Find(name);
  // The folder may be held by a server that is stopping, where an earlier attempt took effect.
  // FAILED_PRECONDITION would tell the caller that none did.
  if (!absl::IsFailedPrecondition(found.status())) return found;
  return absl::UnavailableError(found.status().message());
}

template <typename Request>
absl::StatusOr<std::string> Handlers::AwaitGeneration(const Request& request,
                                                      const Accumulator& accumulator,
                                                      Call& call) const {
  if (request.return_state() && accumulator.rules().keeps) {
    return absl::InvalidArgumentError(
        "return_state is set, but an accumulator that keeps its contributions has no state");
  }
  TR_RETURN_IF_ERROR(call.EndOfInput());
  const absl::Duration timeout = request.has_wait_timeout()
                                     ? absl::Seconds(request.wait_timeout().seconds()) +
                                           absl::Nanoseconds(request.wait_timeout().nanos())
                                     : absl::InfiniteDuration();
  if (request.wait_for() < 0 || timeout < absl::ZeroDuration())
    return absl::InvalidArgumentError("wait_for and wait_timeout must not be negative");
  if (request.wait_for() == 0) return request.generation();
  // Waiters mustn't take the places of the senders that they wait for.
  const int others = registry_.waiters()++;
  const absl::Cleanup leave = [this] { --registry_.waiters(); };
  const auto check = [&] {
    return others < std::max<int64_t>(inputs_.limits().max_calls / 2, 1)
               ? call.CheckWhileIdle()
               : Overloaded("half of --max-calls are waiting for contributions");
  };
  return accumulator.Await(request.generation(), request.wait_for(), timeout, check);
}

absl::Status Handlers::MakeRoomFor(const Snapshot& outline, const Rules& rules, Asked asked,
                                   Call& call) const {
  const Wanted wanted = asked.wanted();
  MemoryNeed need;
  for (const std::string& id : outline.ids) need += {.host = std::ssize(id) + 4};
  for (const Snapshot::Member& member : outline.members) {
    need +=
        {.host = HeldBytes(SizeOfOutcome(member.header, wanted, member.count), Encoding::kData)};
    if (wanted.state) need += {.host = member.spill_bytes};
  }
  TR_RETURN_IF_ERROR(CheckReply(call, inputs_.limits(), need.host));
  if (rules.keeps && asked.output) {
    // Only large outputs have a slab for every thread.
    const int64_t count = outline.contribution_count;
    const int64_t most = registry_.pool().threads() * running::StackScratchBytes(count);
    need += {.host = std::min(most, SaturatingBytes(need.host, 8 * (count + 8)))};
  }
  // A call that only looks up the generation mustn't wait behind those that need memory.
  if (need.host == 0) return absl::OkStatus();
  TR_RETURN_IF_ERROR(call.Reserve(need));
  return call.Check();
}

absl::StatusOr<v1::Accumulator> Handlers::Create(const v1::CreateAccumulatorRequest& request,
                                                 Call&) const {
  TR_RETURN_IF_ERROR(CheckId(request.accumulator_id(), "accumulator_id"));
  const v1::Accumulator& asked = request.accumulator();
  TR_ASSIGN_OR_RETURN(Definition definition, Define(asked));
  // No finer than the store keeps.
  const auto to_micros = [](absl::Time time) {
    return absl::FromUnixMicros(absl::ToUnixMicros(time));
  };
  definition.name = NameOf(request.accumulator_id());
  definition.create_time = to_micros(absl::Now());
  if (asked.has_ttl()) {
    TR_ASSIGN_OR_RETURN(const absl::Duration ttl, ReadTtl(asked.ttl(), "accumulator.ttl"));
    definition.expire_time = to_micros(definition.create_time + ttl);
  }
  TR_ASSIGN_OR_RETURN(const Snapshot snapshot, registry_.Create(definition));
  return ToMessage(definition, Rules::Of(definition).value(), snapshot);
}

absl::StatusOr<v1::Accumulator> Handlers::Get(const v1::GetAccumulatorRequest& request,
                                              Call& call) const {
  TR_ASSIGN_OR_RETURN(const Registry::Handle accumulator, Find(request.name()));
  TR_ASSIGN_OR_RETURN(const std::string token, AwaitGeneration(request, *accumulator, call));
  const Rules& rules = accumulator->rules();
  const Asked asked{request.return_output(), request.return_state(), request.return_ids()};
  const auto approve = [&](const Snapshot& seen) { return MakeRoomFor(seen, rules, asked, call); };
  TR_ASSIGN_OR_RETURN(const Snapshot snapshot, accumulator->Read(token, asked, approve));
  return ToMessage(accumulator->definition(), rules, snapshot);
}

absl::StatusOr<v1::ListAccumulatorsResponse> Handlers::List(
    const v1::ListAccumulatorsRequest& request, Call&) const {
  TR_ASSIGN_OR_RETURN(const Page page, ReadPage(request.page_size(), request.page_token()));
  TR_ASSIGN_OR_RETURN(std::vector<Registry::Entry> found,
                      registry_.ListAfter(NameOf(page.after), page.size + 1));
  v1::ListAccumulatorsResponse response;
  if (std::ssize(found) > page.size) {
    found.pop_back();
    response.set_next_page_token(PageToken(found.back().first.substr(kCollection.size() + 1)));
  }
  for (const auto& [name, loaded] : found) {
    if (!loaded.ok()) {
      v1::Accumulator& damaged = *response.add_accumulators();
      damaged.set_name(name);
      *damaged.mutable_error() = ToProto(loaded.status());
      continue;
    }
    const Registry::Handle& accumulator = *loaded;
    const absl::StatusOr<Snapshot> snapshot = accumulator->Describe();
    // It has just gone.
    if (!snapshot.ok()) continue;
    v1::Accumulator& listed = *response.add_accumulators() =
        ToMessage(accumulator->definition(), accumulator->rules(), *snapshot);
    listed.clear_like();
    listed.clear_form();
  }
  return response;
}

absl::StatusOr<google::protobuf::Empty> Handlers::Delete(
    const v1::DeleteAccumulatorRequest& request, Call&) const {
  TR_RETURN_IF_ERROR(IdOfName(request.name(), kCollection, "name").status());
  TR_RETURN_IF_ERROR(registry_.Delete(request.name()));
  return google::protobuf::Empty();
}

absl::StatusOr<Receipt> Handlers::StageAndCommit(const v1::ContributeRequest& request,
                                                 Accumulator& accumulator, Call& call) const {
  TR_ASSIGN_OR_RETURN(Staging staging, Staging::Open(request, accumulator, inputs_, call));
  // Commit decides, but this spares a long upload.
  TR_RETURN_IF_ERROR(accumulator.Screen(staging.contribution()));

  TR_RETURN_IF_ERROR(call.ReceiveIfSmall());
  const bool whole = call.bytes_left() == 0;
  Upload upload;
  if (!whole) {
    // Uploads go at their senders' pace, so they leave a quarter of the memory to other calls.
    upload = {.memory = staging.need().host,
              .memory_limit = inputs_.limits().max_memory_bytes / 4 * 3,
              .bytes_left = [&call] { return call.bytes_left(); }};
  }
  // The slot comes first, so that a sender who waits for one holds no memory.
  const auto still_wanted = [&] { return call.Check(); };
  TR_ASSIGN_OR_RETURN(Slots::Held slot, registry_.slots(whole).Take(still_wanted, upload));
  // The round may have closed during the wait.
  TR_RETURN_IF_ERROR(accumulator.Screen(staging.contribution()));
  TR_RETURN_IF_ERROR(call.Reserve(staging.need()));
  TR_ASSIGN_OR_RETURN(
      const Buffers::Held room,
      registry_.buffers().Take(staging.room_bytes(), inputs_.limits().max_memory_bytes));
  Accumulator::Notice notice = whole ? nullptr : accumulator.Announce();
  TR_RETURN_IF_ERROR(staging.Read(room->data(), registry_.pool(), call));
  TR_RETURN_IF_ERROR(call.EndOfInput());
  // It is in its file now, and its commit may wait long for a reset that is reading the others.
  if (accumulator.rules().keeps) slot.reset();
  return accumulator.Commit(staging.contribution(), still_wanted, std::move(notice));
}

absl::StatusOr<v1::ContributeResponse> Handlers::Contribute(const v1::ContributeRequest& request,
                                                            Call& call) const {
  TR_ASSIGN_OR_RETURN(const Registry::Handle accumulator, FindToChange(request.name()));
  TR_RETURN_IF_ERROR(CheckGeneration(request.generation()));
  if (const size_t size = request.contribution_id().size();
      size == 0 || size > kMaxContributionIdBytes) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "contribution_id has %d bytes; it must have 1 to %d", size, kMaxContributionIdBytes));
  }
  absl::StatusOr<Receipt> receipt = StageAndCommit(request, *accumulator, call);
  if (MayHideARetry(request, receipt.status()) && call.Check().ok()) {
    if (const auto counted = accumulator->Recall(request.generation(), request.contribution_id()))
      receipt = *counted;
  }
  TR_RETURN_IF_ERROR(receipt.status());
  v1::ContributeResponse response;
  response.set_duplicate(receipt->duplicate);
  response.set_contribution_count(receipt->contribution_count);
  response.set_generation(receipt->generation);
  return response;
}

absl::StatusOr<v1::ResetAccumulatorResponse> Handlers::Reset(
    const v1::ResetAccumulatorRequest& request, Call& call) const {
  TR_ASSIGN_OR_RETURN(const Registry::Handle accumulator, FindToChange(request.name()));
  TR_RETURN_IF_ERROR(CheckGeneration(request.generation()));
  TR_ASSIGN_OR_RETURN(const std::string token, AwaitGeneration(request, *accumulator, call));
  const Rules& rules = accumulator->rules();
  const Asked asked{request.return_output(), request.return_state(), request.return_ids()};
  const auto approve = [&](const Snapshot& seen) { return MakeRoomFor(seen, rules, asked, call); };
  TR_ASSIGN_OR_RETURN(const Snapshot snapshot,
                      accumulator->Reset(token, asked, approve, request.hold()));
  v1::ResetAccumulatorResponse response;
  *response.mutable_closed() = ToMessage(accumulator->definition(), rules, snapshot);
  response.set_next_generation(snapshot.next_generation);
  return response;
}

}  // namespace tensorreduce::accumulators
