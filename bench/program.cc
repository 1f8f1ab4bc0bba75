#include "bench/program.h"

#include <regex.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <fstream>
#include <iostream>
#include <memory>
#include <sstream>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "kernels/cpu/backend.h"
#include "kernels/cuda/backend.h"
#include "tensor/status_macros.h"

namespace tensorreduce::bench {
namespace {

constexpr int kMaxRestarts = 3;

struct Flags {
  std::string backend;
  std::string cases;
  std::string filter;
  int64_t shrink = 1;
  double batch_ms = 10;
  // Set by Restart: the cases that broke the device in earlier processes.
  std::vector<int> fatal_cases;
};

absl::StatusOr<std::vector<NamedCase>> LoadCases(const Program& program, const Flags& flags) {
  const std::ifstream file(flags.cases);
  if (!file) {
    return absl::NotFoundError(absl::StrCat("can't read --cases ", absl::CEscape(flags.cases)));
  }
  std::ostringstream text;
  text << file.rdbuf();
  TR_ASSIGN_OR_RETURN(std::vector<NamedCase> cases, ParseCases(text.str(), flags.shrink));
  regex_t filter;
  if (regcomp(&filter, flags.filter.c_str(), REG_EXTENDED | REG_NOSUB) != 0) {
    return absl::InvalidArgumentError("--filter is not an extended regular expression");
  }
  std::erase_if(cases, [&](const NamedCase& c) {
    return regexec(&filter, c.name.c_str(), 0, nullptr, 0) != 0 ||
           (c.spec.ok() && !program.applies(*c.spec));
  });
  regfree(&filter);
  if (cases.empty()) return absl::NotFoundError("no case both matches --filter and applies");
  return cases;
}

// A faulting kernel ruins the process's CUDA context, so the later cases need a new process.
// Returns only if it can't start one.
void Restart(int fatal_case, int argc, char** argv) {
  std::string flag = absl::StrCat("--fatal-case=", fatal_case);
  std::vector<char*> arguments(argv, argv + argc);
  arguments.insert(arguments.end(), {flag.data(), nullptr});
  execvp(arguments[0], arguments.data());
}

absl::StatusOr<int> Run(const Program& program, const Flags& flags, int argc, char** argv) {
  TR_ASSIGN_OR_RETURN(const std::vector<NamedCase> cases, LoadCases(program, flags));
  TR_ASSIGN_OR_RETURN(
      const std::unique_ptr<Backend> backend,
      flags.backend == "cuda" ? CreateCudaBackend({.leases = 1}) : CreateCpuBackend({.leases = 1}));
  const bool restarted = !flags.fatal_cases.empty();
  const int first = restarted ? flags.fatal_cases.back() + 1 : 0;
  if (!restarted) std::cout << kHeader << '\n';
  const SuiteOptions options{flags.batch_ms / 1e3, std::max<int64_t>(1024 / flags.shrink, 1)};
  TR_ASSIGN_OR_RETURN(const SuiteResult result,
                      RunSuite(absl::MakeSpan(cases).subspan(std::min<size_t>(first, cases.size())),
                               program.contender, *backend, options, std::cout));
  if (result.fatal_case) {
    const int fatal = first + *result.fatal_case;
    std::cerr << "the device failed in " << cases[fatal].name << '\n';
    if (fatal + 1 < std::ssize(cases)) {
      if (flags.fatal_cases.size() < kMaxRestarts) Restart(fatal, argc, argv);
      std::cerr << "not run: the cases from " << cases[fatal + 1].name << " on\n";
    }
  }
  if (result.failures > 0) std::cerr << "cases WRONG or FAILED: " << result.failures << '\n';
  return restarted || result.failures > 0 ? 1 : 0;
}

}  // namespace

int Main(const Program& program, int argc, char** argv) {
  Flags flags{.backend = program.backends.front()};
  CLI::App app(program.description);
  app.option_defaults()->always_capture_default();
  app.add_option("--backend", flags.backend)->check(CLI::IsMember(program.backends));
  app.add_option("--cases", flags.cases, "A TSV file, as bench/kernel_cases.tsv")->required();
  app.add_option("--filter", flags.filter, "Run the cases whose name this regex is found in");
  app.add_option("--shrink", flags.shrink, "Divide each case's largest dim by this")
      ->check(CLI::Range(int64_t{1}, int64_t{1} << 40));
  app.add_option("--batch-ms", flags.batch_ms, "The length of each of three timed batches")
      ->check(CLI::Range(0.0, 60000.0));
  app.add_option("--fatal-case", flags.fatal_cases)->group("");
  CLI11_PARSE(app, argc, argv);

  // `bazel run` starts programs elsewhere, and says where it was called.
  const char* directory = std::getenv("BUILD_WORKING_DIRECTORY");
  if (directory != nullptr && !flags.cases.starts_with('/')) {
    flags.cases = absl::StrCat(directory, "/", flags.cases);
  }
  const absl::StatusOr<int> code = Run(program, flags, argc, argv);
  if (!code.ok()) std::cerr << code.status().message() << '\n';
  return code.value_or(2);
}

}  // namespace tensorreduce::bench
