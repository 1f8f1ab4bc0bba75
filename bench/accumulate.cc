// accumulate: how fast a server averages models, beside how fast it sums the same bytes, and how
// much memory it takes. accumulate_check.py compares the means that it saves with NumPy's.

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "CLI/CLI.hpp"
#include "absl/log/globals.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "bench/accumulate_models.h"
#include "client/client.h"
#include "proto/convert.h"
#include "tensor/io/npy.h"
#include "tensor/status_macros.h"
#include "tests/server_process.h"

namespace tensorreduce::bench {
namespace {

namespace fs = std::filesystem;

struct Flags {
  std::string reduced;
  std::string backend = "auto";
  std::string out;
  int64_t parameters = 100'000'000;
  int contributions = 32;
  int senders = 8;
};

struct Round {
  // In GB/s, from the first byte to the last reply.
  double rate;
  // Of the server, so far.
  double peak_gigabytes;
};
// The first meets new connections and untouched memory.
using Rounds = std::array<Round, 2>;

// A server of its own, with a connection for each sender.
class Trial {
 public:
  Trial(const Flags& flags, const Models& models, int senders)
      : flags_(flags), models_(models), senders_(senders) {}

  absl::StatusOr<Rounds> SumPlainly() {
    TR_RETURN_IF_ERROR(Start({}));
    TR_ASSIGN_OR_RETURN(const Round first, Time(&Trial::Sum));
    TR_ASSIGN_OR_RETURN(const Round second, Time(&Trial::Sum));
    return Rounds{first, second};
  }

  // Saves the first round's mean as `name`.npy.
  absl::StatusOr<Rounds> Average(const std::string& name, std::vector<std::string> server_flags) {
    TR_RETURN_IF_ERROR(Start(std::move(server_flags)));
    v1::CreateAccumulatorRequest create;
    create.set_accumulator_id("model");
    create.mutable_accumulator()->mutable_reduction()->set_op(v1::OP_MEAN);
    create.mutable_accumulator()->mutable_reduction()->set_elementwise(true);
    TR_ASSIGN_OR_RETURN(open_, clients_[0].CreateAccumulator(create));
    TR_ASSIGN_OR_RETURN(const Round first, Time(&Trial::Contribute));
    TR_RETURN_IF_ERROR(CloseRound(fs::path(flags_.out) / (name + ".npy")));
    TR_ASSIGN_OR_RETURN(const Round second, Time(&Trial::Contribute));
    return Rounds{first, second};
  }

 private:
  using Send = absl::Status (Trial::*)(const Client&, int model) const;

  absl::Status Start(std::vector<std::string> server_flags) {
    server_flags.insert(server_flags.end(), {"--backend", flags_.backend});
    TR_ASSIGN_OR_RETURN(server_, ServerProcess::Start(flags_.reduced, std::move(server_flags)));
    for (int i = 0; i < senders_; ++i) {
      TR_ASSIGN_OR_RETURN(Client client, Client::Connect(server_->address(), {.connections = 1}));
      TR_RETURN_IF_ERROR(client.GetServerInfo().status());
      clients_.push_back(std::move(client));
    }
    return absl::OkStatus();
  }

  absl::Status Sum(const Client& client, int model) const {
    v1::ReduceRequest request;
    *request.mutable_input() = ToProto(models_.Flat(model));
    request.mutable_reduction()->set_op(v1::OP_SUM);
    return client.Reduce(request).status();
  }

  absl::Status Contribute(const Client& client, int model) const {
    v1::ContributeRequest request;
    request.set_name(open_.name());
    request.set_generation(open_.generation());
    request.set_weight(Models::Weight(model));
    for (int layer = 0; layer < Models::kLayers; ++layer) {
      v1::ContributeRequest::Part& part = *request.add_parts();
      part.set_key(absl::StrFormat("layer%02d", layer));
      *part.mutable_input() = ToProto(models_.Layer(model, layer));
    }
    return client.Contribute(request).status();
  }

  absl::StatusOr<Round> Time(Send send) {
    const int models = flags_.contributions;
    std::jthread watcher([this](const std::stop_token& stop) {
      for (; !stop.stop_requested(); absl::SleepFor(absl::Milliseconds(20)))
        peak_bytes_ = std::max(peak_bytes_, server_->PeakResidentBytes());
    });
    std::vector<absl::Status> statuses(clients_.size());
    std::atomic<int> next = 0;
    const absl::Time start = absl::Now();
    {
      std::vector<std::jthread> senders(clients_.size());
      for (size_t i = 0; i < senders.size(); ++i) {
        senders[i] = std::jthread([&, i] {
          for (int model = next++; model < models && statuses[i].ok(); model = next++)
            statuses[i] = (this->*send)(clients_[i], model);
        });
      }
    }
    const double seconds = absl::ToDoubleSeconds(absl::Now() - start);
    for (const absl::Status& status : statuses) TR_RETURN_IF_ERROR(status);
    watcher = {};
    return Round{4e-9 * static_cast<double>(flags_.parameters) * models / seconds,
                 1e-9 * static_cast<double>(peak_bytes_)};
  }

  absl::Status CloseRound(const std::string& path) {
    v1::ResetAccumulatorRequest request;
    request.set_name(open_.name());
    request.set_generation(open_.generation());
    request.set_return_output(true);
    TR_ASSIGN_OR_RETURN(const auto response, clients_[0].ResetAccumulator(request));
    open_.set_generation(response.next_generation());
    absl::Cord mean;
    for (const auto& member : response.closed().tensors()) mean.Append(member.output().data());
    TR_ASSIGN_OR_RETURN(const View view, View::Create(DType::kFloat32, {flags_.parameters}, {}, 0,
                                                      static_cast<int64_t>(mean.size())));
    return WriteNpy(path, {view, mean});
  }

  const Flags& flags_;
  const Models& models_;
  const int senders_;
  std::unique_ptr<ServerProcess> server_;
  std::vector<Client> clients_;
  v1::Accumulator open_;
  int64_t peak_bytes_ = 0;
};

void Print(std::string_view what, int senders, const Rounds& rounds, const Rounds& plain) {
  absl::PrintF("%-12s %7d", what, senders);
  for (size_t i = 0; i < rounds.size(); ++i) {
    absl::PrintF(" %10.2f %8.0f%% %8.2f", rounds[i].rate, 100 * rounds[i].rate / plain[i].rate,
                 rounds[i].peak_gigabytes);
  }
  absl::PrintF("\n");
  std::fflush(stdout);
}

absl::Status Run(const Flags& flags) {
  const Models models(flags.parameters, flags.contributions);
  absl::PrintF("%d models of %d float32 parameters, twice, with --backend %s\n",
               flags.contributions, flags.parameters, flags.backend);
  absl::PrintF("%-12s %7s %10s %9s %8s %10s %9s %8s\n", "", "senders", "first GB/s", "of plain",
               "peak GB", "again GB/s", "of plain", "peak GB");
  Rounds plain{};
  for (const int senders : {flags.contributions, flags.senders}) {
    TR_ASSIGN_OR_RETURN(plain, Trial(flags, models, senders).SumPlainly());
    Print("plain sum", senders, plain, plain);
    TR_ASSIGN_OR_RETURN(
        const Rounds mean,
        Trial(flags, models, senders).Average(absl::StrFormat("senders%d", senders), {}));
    Print("mean", senders, mean, plain);
  }
  const fs::path state_dir = fs::path(flags.out) / ("state-" + NewContributionId());
  const absl::StatusOr<Rounds> durable =
      Trial(flags, models, flags.senders).Average("durable", {"--state-dir", state_dir});
  fs::remove_all(state_dir);
  if (durable.ok()) Print("durable mean", flags.senders, *durable, plain);
  return durable.status();
}

int Main(int argc, char** argv) {
  Flags flags;
  CLI::App app("Measures how fast an accumulator takes in models.", "accumulate");
  app.option_defaults()->always_capture_default();
  app.add_option("--reduced", flags.reduced, "The server to start")->required();
  app.add_option("--backend", flags.backend, "Its --backend");
  app.add_option("--out", flags.out, "A folder for the means, and for the durable server's state")
      ->required()
      ->check(CLI::ExistingDirectory);
  app.add_option("--parameters", flags.parameters)->check(CLI::Range(int64_t{1}, int64_t{1} << 31));
  app.add_option("--contributions", flags.contributions)->check(CLI::Range(1, 256));
  app.add_option("--senders", flags.senders, "How many send at a time, after all have sent at once")
      ->check(CLI::Range(1, 256));
  CLI11_PARSE(app, argc, argv);
  flags.senders = std::min(flags.senders, flags.contributions);
  absl::SetMinLogLevel(absl::LogSeverityAtLeast::kError);
  const absl::Status status = Run(flags);
  if (!status.ok()) absl::FPrintF(stderr, "accumulate: %s\n", status.ToString());
  return status.ok() ? EXIT_SUCCESS : EXIT_FAILURE;
}

}  // namespace
}  // namespace tensorreduce::bench

int main(int argc, char** argv) { return tensorreduce::bench::Main(argc, argv); }
