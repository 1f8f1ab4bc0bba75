// Every kind of request, from its bytes to its reply, on an engine with small limits.

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <utility>

#include "absl/log/check.h"
#include "absl/log/globals.h"
#include "absl/strings/str_split.h"
#include "kernels/cpu/backend.h"
#include "proto/convert.h"
#include "server/engine/accumulators/registry.h"
#include "server/engine/engine.h"
#include "tensor/io/escape.h"
#include "tests/fuzz/edits.h"
#include "tests/fuzz/script.h"
#include "tools/fuzzing/fuzz.h"

namespace tensorreduce {
namespace {

using Message = Engine::Message;

constexpr int64_t kBytes = 1 << 15;
constexpr int kMostCalls = 10;

// A client that sends and reads up to kBytes, and then goes away.
class FakeStream final : public Call {
 public:
  FakeStream(Admission::Ticket& ticket, bool eager) : Call(ticket), eager_(eager) {}

  bool streamed() const override { return true; }
  bool eager() const override { return eager_; }

  absl::StatusOr<int64_t> Expect(int64_t bytes, std::string_view) override {
    if (bytes < 0 || bytes > (int64_t{1} << 62) - expected_)
      return absl::InvalidArgumentError("no");
    return std::exchange(expected_, expected_ + bytes);
  }
  absl::StatusOr<absl::Cord> Read(int64_t position, int64_t bytes) override {
    CHECK(position >= read_ && bytes >= 0 && bytes <= expected_ - position);
    read_ = position + bytes;
    if (read_ > kBytes) return absl::CancelledError("gone");
    return absl::Cord(std::string(bytes, '?'));
  }
  absl::Status Send(int, const v1::Tensor&, const absl::Cord& bytes) override {
    return (sent_ += std::ssize(bytes)) > kBytes ? absl::CancelledError("gone") : absl::OkStatus();
  }

 private:
  const bool eager_;
  int64_t expected_ = 0;
  int64_t read_ = 0;
  int64_t sent_ = 0;
};

// Holds one file, named "file".
struct Folder {
  Folder() {
    CHECK(mkdtemp(path.data()) != nullptr);
    std::ofstream(path + "/file") << std::string(256, '@');
  }
  ~Folder() { std::filesystem::remove_all(path); }

  std::string path = std::filesystem::temp_directory_path() / "tensorreduce-fuzz-XXXXXX";
};

void CheckStatus(const absl::Status& status) {
  CHECK(!absl::IsInternal(status) && !absl::IsUnknown(status) && !absl::IsUnavailable(status))
      << status;
  CHECK(status.ok() || !status.message().empty());
  CHECK_EQ(status.message(), EscapeForTerminal(status.message()));
}

void CheckResponse(const Message& response) {
  const auto check = [](const auto* reply) {
    if (reply != nullptr && reply->has_output() && !reply->output().has_streamed_bytes()) {
      CHECK_OK(FromProto(reply->output(), "output"));
    }
  };
  using google::protobuf::DynamicCastMessage;
  check(DynamicCastMessage<v1::ReduceResponse>(&response));
  check(DynamicCastMessage<v1::ScanResponse>(&response));
  check(DynamicCastMessage<v1::MergeResponse>(&response));
  if (const auto* batch = DynamicCastMessage<v1::BatchReduceResponse>(&response)) {
    for (const v1::BatchReduceResponse::Result& result : batch->results()) {
      CheckStatus({static_cast<absl::StatusCode>(result.error().code()), result.error().message()});
      check(&result.response());
    }
  }
}

// Tokens are random, so a script can't hold them.
class Tokens {
 public:
  void FillIn(Message& request) const {
    const auto* const field = request.GetDescriptor()->FindFieldByName("generation");
    if (field == nullptr) return;
    const std::string token = request.GetReflection()->GetString(request, field);
    if (token == "now" || token == "was")
      request.GetReflection()->SetString(&request, field, token == "now" ? now_ : was_);
  }
  void Learn(const Message& response) {
    using google::protobuf::DynamicCastMessage;
    if (const auto* read = DynamicCastMessage<v1::Accumulator>(&response); read && now_.empty())
      now_ = read->generation();
    if (const auto* reset = DynamicCastMessage<v1::ResetAccumulatorResponse>(&response)) {
      was_ = reset->closed().generation();
      now_ = reset->next_generation();
    }
  }

 private:
  std::string now_;
  std::string was_;
};

void Play(std::string_view step, Engine& engine, Tokens& tokens) {
  if (step.size() < 2) return;
  const std::unique_ptr<Message> request = NewRequest(static_cast<uint8_t>(step[0]));
  const auto mode =
      static_cast<Mode>(static_cast<uint8_t>(step[1]) % static_cast<int>(Mode::kCount));
  const std::pair<std::string_view, std::string_view> parts =
      absl::StrSplit(step.substr(2), absl::MaxSplits(kEdits, 1));
  if (!request->ParseFromString(parts.first)) return;
  ApplyEdits(parts.second, *request);
  tokens.FillIn(*request);

  Admission::Ticket ticket = engine.admission().Enter(0).value();
  Call unary(ticket);
  FakeStream stream(ticket, mode == Mode::kEager);
  const Engine::Reply reply = engine.Handle(*request, mode == Mode::kUnary ? unary : stream);
  CheckStatus(reply.status());
  if (!reply.ok()) return;
  CheckResponse(**reply);
  tokens.Learn(**reply);
}

}  // namespace

void FuzzOne(std::string_view input) {
  // The parser logs each string that is not UTF-8.
  absl::SetMinLogLevel(absl::LogSeverityAtLeast::kFatal);
  static const std::unique_ptr<Backend> backend = CreateCpuBackend({.threads = 1, .leases = 1});
  static const Folder folder;
  const auto registry =
      accumulators::Registry::Open({.max_bytes = 4 * kBytes, .max_contributions = 3}, 1).value();
  Engine engine(*backend,
                {.max_message_bytes = kBytes,
                 .max_elements = kBytes,
                 .max_memory_bytes = 32 * kBytes,
                 .max_stored_bytes = kBytes,
                 .max_window_bytes = kBytes},
                DataRoot::Open(folder.path).value(), registry.get());
  Tokens tokens;
  for (const std::string_view step : absl::StrSplit(input, absl::MaxSplits(kThen, kMostCalls - 1)))
    Play(step, engine, tokens);
  CHECK_EQ(engine.admission().usage().memory.host, 0);
  CHECK_EQ(registry->slots_held(), 0);
}

}  // namespace tensorreduce
