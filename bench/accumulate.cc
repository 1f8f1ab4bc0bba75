// accumulate: how fast a server averages models, beside how fast it sums the same bytes, and how
// much memory it takes. accumulate_check.py compares the means that it saves with NumPy's.

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "CLI/CLI.hpp"
#include "absl/cleanup/cleanup.h"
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
  int rounds = 5;
  int durable_rounds = 2;
};

// A server of its own, with a connection for each sender.
class Trial {
 public:
  Trial(const Flags& flags, const Models& models, int senders)
      : flags_(flags), models_(models), senders_(senders) {}

  absl::Status Start(std::vector<std::string> server_flags) {
    server_flags.insert(server_flags.end(), {"--backend", flags_.backend});
    TR_ASSIGN_OR_RETURN(server_, ServerProcess::Start(flags_.reduced, std::move(server_flags)));
    for (int i = 0; i < senders_; ++i) {
      TR_ASSIGN_OR_RETURN(Client client, Client::Connect(server_->address(), {.connections = 1}));
      TR_RETURN_IF_ERROR(client.GetServerInfo().status());
      clients_.push_back(std::move(client));
    }
    v1::CreateAccumulatorRequest create;
    create.set_accumulator_id("model");
    create.mutable_accumulator()->mutable_reduction()->set_op(v1::OP_MEAN);
    create.mutable_accumulator()->mutable_reduction()->set_elementwise(true);
    TR_ASSIGN_OR_RETURN(open_, clients_[0].CreateAccumulator(create));
    return absl::OkStatus();
  }

  // Each sends every model, and gives the GB/s from the first byte to the last reply.
  absl::StatusOr<double> SumPlainly() { return Time(&Trial::Sum); }
  // The mean is saved unless `path` is empty.
  absl::StatusOr<double> Average(const std::string& path) {
    TR_ASSIGN_OR_RETURN(const double rate, Time(&Trial::Contribute));
    TR_RETURN_IF_ERROR(CloseRound(path));
    return rate;
  }

  // Of the server, up to the last model's reply.
  double peak_gigabytes() const { return 1e-9 * static_cast<double>(peak_bytes_); }

 private:
  using Send = absl::Status (Trial::*)(const Client&, int model) const;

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

  absl::StatusOr<double> Time(Send send) {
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
    return 4e-9 * static_cast<double>(flags_.parameters) * models / seconds;
  }

  absl::Status CloseRound(const std::string& path) {
    v1::ResetAccumulatorRequest request;
    request.set_name(open_.name());
    request.set_generation(open_.generation());
    request.set_return_output(!path.empty());
    TR_ASSIGN_OR_RETURN(const auto response, clients_[0].ResetAccumulator(request));
    open_.set_generation(response.next_generation());
    if (path.empty()) return absl::OkStatus();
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

double Median(std::vector<double> samples) {
  std::ranges::sort(samples);
  return (samples[samples.size() / 2] + samples[(samples.size() - 1) / 2]) / 2;
}

// The GB/s at which the disk takes the models, each in a file that is synced.
absl::StatusOr<double> WritePlainly(const Flags& flags, const Models& models) {
  const fs::path folder = fs::path(flags.out) / ("plain-" + NewContributionId());
  fs::create_directory(folder);
  const absl::Cleanup remove = [&] { fs::remove_all(folder); };
  const absl::Time start = absl::Now();
  for (int model = 0; model < flags.contributions; ++model) {
    const int file = creat((folder / std::to_string(model)).c_str(), 0600);
    const absl::Cleanup closer = [file] { close(file); };
    absl::Cord data = models.Flat(model).data;
    for (std::string_view rest = data.Flatten(); !rest.empty();) {
      const ssize_t written = write(file, rest.data(), rest.size());
      if (written < 0) return absl::ErrnoToStatus(errno, "can't write to --out");
      rest.remove_prefix(written);
    }
    if (fdatasync(file) != 0) return absl::ErrnoToStatus(errno, "can't sync --out");
  }
  return 4e-9 * static_cast<double>(flags.parameters) * flags.contributions /
         absl::ToDoubleSeconds(absl::Now() - start);
}

// Two servers take turns, so that a change in the machine's speed meets both alike. The first round
// meets new connections and untouched memory, and its mean is saved as `name`.npy. With a
// `state_dir`, the yardstick is the slower of the plain sum and the disk.
absl::Status Compare(const Flags& flags, const Models& models, const std::string& name, int senders,
                     int rounds, const std::string& state_dir = "none") {
  Trial summing(flags, models, senders);
  Trial averaging(flags, models, senders);
  TR_RETURN_IF_ERROR(summing.Start({}));
  TR_RETURN_IF_ERROR(averaging.Start({"--state-dir", state_dir}));
  const std::string path = fs::path(flags.out) / (name + ".npy");
  std::vector<double> ratios;
  for (int round = 1; round <= rounds; ++round) {
    TR_ASSIGN_OR_RETURN(double plain, summing.SumPlainly());
    if (state_dir != "none") {
      TR_ASSIGN_OR_RETURN(const double disk, WritePlainly(flags, models));
      plain = std::min(plain, disk);
    }
    TR_ASSIGN_OR_RETURN(const double mean, averaging.Average(round == 1 ? path : ""));
    ratios.push_back(mean / plain);
    absl::PrintF("%s\t%d\t%.2f\t%.2f\t%.3f\t%.2f\n", name, round, mean, plain, ratios.back(),
                 averaging.peak_gigabytes());
    std::fflush(stdout);
  }
  absl::PrintF("%s\tmedian\t\t\t%.3f\t\n", name, Median(ratios));
  return absl::OkStatus();
}

absl::Status Run(const Flags& flags) {
  const Models models(flags.parameters, flags.contributions);
  absl::PrintF("name\tround\tgbs\tplain_gbs\tratio\tpeak_gb\n");
  for (const int senders : {flags.senders, flags.contributions}) {
    if (flags.rounds == 0) break;
    TR_RETURN_IF_ERROR(
        Compare(flags, models, absl::StrFormat("senders%d", senders), senders, flags.rounds));
  }
  if (flags.durable_rounds == 0) return absl::OkStatus();
  const fs::path state_dir = fs::path(flags.out) / ("state-" + NewContributionId());
  const absl::Cleanup remove = [&] { fs::remove_all(state_dir); };
  return Compare(flags, models, "durable", flags.senders, flags.durable_rounds, state_dir);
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
  app.add_option("--senders", flags.senders, "How many send at a time, before all send at once")
      ->check(CLI::Range(1, 256));
  app.add_option("--rounds", flags.rounds)->check(CLI::Range(0, 100));
  app.add_option("--durable-rounds", flags.durable_rounds, "With --state-dir")
      ->check(CLI::Range(0, 100));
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
