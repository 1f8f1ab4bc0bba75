// Times whole calls to `reduced`, each beside its yardstick, and prints one line of TSV for each.

#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <functional>
#include <iostream>
#include <thread>

#include "absl/cleanup/cleanup.h"
#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "bench/roof.h"
#include "bench/service/calls.h"
#include "kernels/cpu/backend.h"
#include "kernels/cuda/backend.h"
#include "server/engine/stopwatch.h"
#include "tensor/status_macros.h"
#include "tests/server_process.h"

ABSL_FLAG(std::string, reduced, "server/reduced", "The server");
ABSL_FLAG(std::string, idle, "bench/service/idle_server", "The server that does nothing");
ABSL_FLAG(std::string, peer, "bench/service/torch_file_sum.py", "PyTorch's sum of a file");
ABSL_FLAG(std::string, backend, "cuda", "cuda or cpu");
ABSL_FLAG(std::string, folder, "/tmp", "Where the file is written");
ABSL_FLAG(int64_t, shrink, 1, "Divides every size and count");
ABSL_FLAG(std::vector<std::string>, cases,
          std::vector<std::string>({"stream", "call", "file", "stored", "join"}),
          "What to measure");

namespace tensorreduce::bench {
namespace {

using Task = std::function<absl::Status()>;
using Samples = std::vector<double>;

int64_t Shrunk(int64_t size) { return size / absl::GetFlag(FLAGS_shrink); }

double Quantile(Samples samples, double fraction) {
  std::ranges::sort(samples);
  return samples[static_cast<size_t>(fraction * static_cast<double>(samples.size()))];
}

void Report(std::string_view name, std::string_view unit, double ours, std::string_view yardstick,
            double theirs) {
  absl::PrintF("%s\t%s\t%.4g\t%s\t%.4g\t%.3f\n", name, unit, ours, yardstick, theirs,
               ours / theirs);
  std::fflush(stdout);
}

// The tasks take turns, `run` calls at a time, so that a change in the machine's speed meets all
// alike. Each one's first turn is not counted, nor is the `pause` before each call.
absl::StatusOr<std::vector<Samples>> Time(const std::vector<Task>& tasks, int turns, int run = 1,
                                          absl::Duration pause = absl::ZeroDuration()) {
  std::vector<Samples> seconds(tasks.size());
  for (int turn = 0; turn <= turns; ++turn) {
    for (size_t i = 0; i < tasks.size() * run; ++i) {
      absl::SleepFor(pause);
      Stopwatch stopwatch;
      TR_RETURN_IF_ERROR(tasks[i / run]());
      if (turn > 0) seconds[i / run].push_back(stopwatch.Lap());
    }
  }
  return seconds;
}

// Runs `work` on each of `count` connections at once.
Task OnEach(const std::string& address, int count, const std::function<absl::Status(Stub&)>& work) {
  std::vector<std::shared_ptr<Stub>> stubs(count);
  for (auto& stub : stubs) stub = Connect(address);
  return [=] {
    std::vector<absl::Status> statuses(count);
    {
      std::vector<std::jthread> threads;
      for (int i = 1; i < count; ++i)
        threads.emplace_back([&, i] { statuses[i] = work(*stubs[i]); });
      statuses[0] = work(*stubs[0]);
    }
    for (const absl::Status& status : statuses) TR_RETURN_IF_ERROR(status);
    return absl::OkStatus();
  };
}

// `calls` sums of ones. The idle server's replies are not `checked`.
auto Sums(const v1::ReduceRequest& request, bool checked = true, int64_t calls = 1) {
  return [=](Stub& stub) -> absl::Status {
    for (int64_t i = 0; i < calls; ++i) {
      TR_ASSIGN_OR_RETURN(const absl::Cord sum, Reduce(stub, request));
      if (checked) TR_RETURN_IF_ERROR(CheckSum(sum, request.input().shape(0) * 4));
    }
    return absl::OkStatus();
  };
}

absl::Status MeasureStreams(const std::string& ours, const std::string& idle) {
  const int64_t bytes = Shrunk(int64_t{1} << 30);
  v1::StreamHeader header;
  *header.mutable_reduce() = SumRequest(bytes);
  header.mutable_reduce()->mutable_input()->set_streamed_bytes(bytes);
  const auto sum = [&](Stub& stub) -> absl::Status {
    TR_ASSIGN_OR_RETURN(const absl::Cord output, StreamOnes(stub, header, bytes));
    return CheckSum(output, bytes);
  };
  const auto discard = [&](Stub& stub) { return StreamOnes(stub, header, bytes).status(); };
  TR_ASSIGN_OR_RETURN(const auto tuned,
                      ServerProcess::Start(absl::GetFlag(FLAGS_idle), {"--tuned"}));
  for (const int count : {1, 4}) {
    TR_ASSIGN_OR_RETURN(const auto seconds,
                        Time({OnEach(ours, count, sum), OnEach(idle, count, discard),
                              OnEach(tuned->address(), count, discard)},
                             9));
    const auto rate = [&](int i) {
      return static_cast<double>(count * bytes) / 1e9 / Quantile(seconds[i], 0.5);
    };
    Report(absl::StrFormat("stream_%d", count), "GB/s", rate(0), "discarding", rate(1));
    Report(absl::StrFormat("stream_%d_tuned", count), "GB/s", rate(0), "discarding, tuned",
           rate(2));
  }
  return absl::OkStatus();
}

absl::Status MeasureSmallCalls(const std::string& ours, const std::string& idle) {
  v1::ReduceRequest request = SumRequest(4096);
  request.mutable_input()->set_data(Ones(4096));
  const std::vector<Task> single = {OnEach(ours, 1, Sums(request)),
                                    OnEach(idle, 1, Sums(request, false))};
  const int turns = static_cast<int>(Shrunk(40)) + 1;
  TR_ASSIGN_OR_RETURN(auto seconds, Time(single, turns, 100));
  for (const auto& [name, fraction] : {std::pair("call_median", 0.5), {"call_p99", 0.99}}) {
    Report(name, "us", Quantile(seconds[0], fraction) * 1e6, "nothing",
           Quantile(seconds[1], fraction) * 1e6);
  }
  TR_ASSIGN_OR_RETURN(seconds, Time(single, turns, 5, absl::Milliseconds(5)));
  Report("call_paced", "us", Quantile(seconds[0], 0.5) * 1e6, "nothing",
         Quantile(seconds[1], 0.5) * 1e6);

  constexpr int kCallers = 16;
  const int64_t calls = Shrunk(400);
  TR_ASSIGN_OR_RETURN(seconds, Time({OnEach(ours, kCallers, Sums(request, true, calls)),
                                     OnEach(idle, kCallers, Sums(request, false, calls))},
                                    3));
  const auto all = static_cast<double>(kCallers * calls);
  Report("calls_16", "calls/s", all / Quantile(seconds[0], 0.5), "nothing",
         all / Quantile(seconds[1], 0.5));
  return absl::OkStatus();
}

// The peer prints its own median, so that Python's start is not counted.
absl::StatusOr<double> PeerSeconds(const std::string& path) {
  setenv("PEER", absl::GetFlag(FLAGS_peer).c_str(), 1);
  setenv("FILE", path.c_str(), 1);
  setenv("DEVICE", absl::GetFlag(FLAGS_backend).c_str(), 1);
  // NOLINTNEXTLINE(bugprone-command-processor): the command is fixed.
  FILE* const peer = popen(R"("${PYTHON:-python3}" "$PEER" "$FILE" "$DEVICE")", "r");
  std::array<char, 64> line{};
  const bool read = peer != nullptr && std::fgets(line.data(), line.size(), peer) != nullptr;
  double seconds = 0;
  if (peer != nullptr && pclose(peer) == 0 && read && absl::SimpleAtod(line.data(), &seconds))
    return seconds;
  return absl::InternalError("the PyTorch peer failed");
}

absl::Status MeasureFile(const std::string& ours) {
  const int64_t bytes = Shrunk(int64_t{8} << 30);
  const std::string name = absl::StrFormat("tensorreduce-bench-%d", getpid());
  const std::string path = absl::GetFlag(FLAGS_folder) + "/" + name;
  const absl::Cleanup remove = [&] { unlink(path.c_str()); };
  std::ofstream file(path, std::ios::binary);
  const absl::Cord ones = Ones(bytes / 1024);
  for (int i = 0; i < 1024; ++i) file << ones;
  // The server reads a file twice while anyone has it open for writing.
  file.close();
  if (!file) return absl::InternalError("can't write " + path);
  // Writing back would compete with whoever is measured first.
  sync();

  v1::ReduceRequest request = SumRequest(bytes);
  request.mutable_input()->mutable_file()->set_path(name);
  TR_ASSIGN_OR_RETURN(const auto seconds, Time({OnEach(ours, 1, Sums(request))}, 5));
  TR_ASSIGN_OR_RETURN(const double peer, PeerSeconds(path));
  const double gigabytes = static_cast<double>(bytes) / 1e9;
  Report("file", "GB/s", gigabytes / Quantile(seconds[0], 0.5), "PyTorch", gigabytes / peer);
  return absl::OkStatus();
}

absl::StatusOr<double> ReadRoofGbs(int64_t bytes) {
  TR_ASSIGN_OR_RETURN(const std::unique_ptr<Backend> backend, absl::GetFlag(FLAGS_backend) == "cpu"
                                                                  ? CreateCpuBackend()
                                                                  : CreateCudaBackend());
  TR_ASSIGN_OR_RETURN(const Roof roof,
                      MeasureRoof(*backend, *backend->Acquire(), bytes >> 20, 0.02));
  return roof.read_gbs;
}

absl::StatusOr<v1::Tensor> StoreOnes(const std::string& address, const std::string& id,
                                     int64_t bytes) {
  v1::Tensor tensor = SumRequest(bytes).input();
  v1::StreamHeader header;
  v1::CreateStoredTensorRequest& create = *header.mutable_create_stored_tensor();
  create.set_stored_tensor_id(id);
  *create.mutable_stored_tensor()->mutable_tensor() = tensor;
  create.mutable_stored_tensor()->mutable_tensor()->set_streamed_bytes(bytes);
  TR_RETURN_IF_ERROR(StreamOnes(*Connect(address), header, bytes).status());
  tensor.set_stored_tensor("storedTensors/" + id);
  return tensor;
}

// The sum of 32 rows with each thing that takes a Joining, beside the plain sum.
absl::Status MeasureJoins(const std::string& ours) {
  const int64_t columns = Shrunk(1 << 23);
  v1::StreamHeader plain;
  v1::ReduceRequest& request = *plain.mutable_reduce();
  TR_ASSIGN_OR_RETURN(*request.mutable_input(), StoreOnes(ours, "rows", 32 * columns * 4));
  request.mutable_input()->set_shape(0, 32);
  request.mutable_input()->add_shape(columns);
  request.mutable_reduction()->set_op(v1::OP_SUM);
  request.mutable_reduction()->add_dims(0);

  struct Variant {
    const char* name;
    v1::StreamHeader header;
    // The bytes of each result.
    std::string result;
  };
  const auto bytes_of = [](auto x) { return std::string(reinterpret_cast<char*>(&x), sizeof x); };
  std::vector<Variant> variants = {{"plain", plain, bytes_of(32.0F)},
                                   {"join_prior", plain, bytes_of(33.0F)},
                                   {"join_post", plain, bytes_of(1024.0F)},
                                   {"join_bfloat16", plain, bytes_of(uint16_t{0x4200})},
                                   {"join_float64", plain, bytes_of(32.0)}};
  TR_ASSIGN_OR_RETURN(*variants[1].header.mutable_reduce()->mutable_accumulator(),
                      StoreOnes(ours, "prior", columns * 4));
  const auto reduction = [&](int i) {
    return variants[i].header.mutable_reduce()->mutable_reduction();
  };
  reduction(2)->set_post(v1::FUNCTION_SQUARE);
  reduction(3)->set_out_dtype(v1::DATA_TYPE_BFLOAT16);
  reduction(4)->set_out_dtype(v1::DATA_TYPE_FLOAT64);
  std::vector<Task> tasks;
  tasks.reserve(variants.size());
  for (const Variant& variant : variants) {
    tasks.push_back(OnEach(ours, 1, [&](Stub& stub) -> absl::Status {
      TR_ASSIGN_OR_RETURN(const absl::Cord output, StreamOnes(stub, variant.header, 0));
      const bool right = output.size() == columns * variant.result.size() &&
                         output.StartsWith(variant.result) && output.EndsWith(variant.result);
      return right ? absl::OkStatus() : absl::InternalError("a joined result is wrong");
    }));
  }
  TR_ASSIGN_OR_RETURN(const auto seconds, Time(tasks, 15));
  for (size_t i = 1; i < variants.size(); ++i) {
    Report(variants[i].name, "ms", Quantile(seconds[i], 0.5) * 1e3, "plain",
           Quantile(seconds[0], 0.5) * 1e3);
  }
  return absl::OkStatus();
}

absl::Status MeasureStored(const std::string& ours) {
  const int64_t bytes = Shrunk(int64_t{4} << 30);
  v1::ReduceRequest request = SumRequest(bytes);
  TR_ASSIGN_OR_RETURN(*request.mutable_input(), StoreOnes(ours, "ones", bytes));

  // The ideal server takes just as long as the roof allows, so all that it loses is gRPC's.
  const double gigabytes = static_cast<double>(bytes) / 1e9;
  TR_ASSIGN_OR_RETURN(const double roof, ReadRoofGbs(bytes));
  TR_ASSIGN_OR_RETURN(
      const auto ideal,
      ServerProcess::Start(absl::GetFlag(FLAGS_idle),
                           {absl::StrFormat("--busy_seconds=%g", gigabytes / roof)}));
  TR_ASSIGN_OR_RETURN(const auto seconds, Time({OnEach(ours, 1, Sums(request)),
                                                OnEach(ideal->address(), 1, Sums(request, false))},
                                               20, 20));
  const double rate = gigabytes / Quantile(seconds[0], 0.5);
  Report("stored", "GB/s", rate, "read roof", roof);
  Report("stored_ideal", "GB/s", rate, "waiting as the roof allows",
         gigabytes / Quantile(seconds[1], 0.5));
  return absl::OkStatus();
}

absl::Status Run() {
  TR_ASSIGN_OR_RETURN(const auto ours,
                      ServerProcess::Start(absl::GetFlag(FLAGS_reduced),
                                           {"--backend", absl::GetFlag(FLAGS_backend),
                                            "--data-root", absl::GetFlag(FLAGS_folder)}));
  TR_ASSIGN_OR_RETURN(const auto idle, ServerProcess::Start(absl::GetFlag(FLAGS_idle), {}));
  std::cout << "name\tunit\ttensorreduce\tyardstick\tits\tratio\n";
  for (const std::string& name : absl::GetFlag(FLAGS_cases)) {
    TR_RETURN_IF_ERROR(name == "stream"   ? MeasureStreams(ours->address(), idle->address())
                       : name == "call"   ? MeasureSmallCalls(ours->address(), idle->address())
                       : name == "file"   ? MeasureFile(ours->address())
                       : name == "stored" ? MeasureStored(ours->address())
                       : name == "join"   ? MeasureJoins(ours->address())
                                          : absl::InvalidArgumentError("there is no case " + name));
  }
  return absl::OkStatus();
}

}  // namespace
}  // namespace tensorreduce::bench

int main(int argc, char** argv) {
  absl::ParseCommandLine(argc, argv);
  const absl::Status status = tensorreduce::bench::Run();
  if (!status.ok()) std::cerr << status << '\n';
  return status.ok() ? EXIT_SUCCESS : EXIT_FAILURE;
}
