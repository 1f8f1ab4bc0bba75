#include "client/arguments.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <string_view>
#include <utility>

#include "CLI/CLI.hpp"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "client/names.h"
#include "client/option_rules.h"
#include "tensor/status_macros.h"

namespace tensorreduce {
namespace {

constexpr std::string_view kExamples = R"(Examples:
  reducectl sum x.npy
  reducectl max x.npy --dim -1 --keepdim --view '[:, :3]'
  reducectl std x.npy --dim 0,2 --correction 1 -o std.npy
  reducectl cumsum x.npy --dim 1 --reverse --json
  reducectl sum x.npy --accumulator total.npy -o total.npy
  reducectl var a.npy --save-state a.state --omit-output
  reducectl merge a.state b.state --op std
  reducectl argmax x.npy --server 127.0.0.1:50051
)";

// "Title: a b c", on lines that fit a terminal.
std::string ListNames(std::string_view title, const Names& names) {
  constexpr size_t kWidth = 78;
  std::string text;
  std::string line = absl::StrCat(title, ":");
  for (const NamedValue& value : names) {
    if (line.size() + value.name.size() >= kWidth) text += std::exchange(line, " ") + "\n";
    absl::StrAppend(&line, " ", value.name);
  }
  return absl::StrCat(text, line, "\n");
}

template <typename T>
absl::Status ReadIntegers(const std::string& text, google::protobuf::RepeatedField<T>& integers) {
  for (const std::string_view word : absl::StrSplit(text, ',')) {
    if (!absl::SimpleAtoi(word, integers.Add())) {
      return absl::InvalidArgumentError(absl::StrFormat(
          "\"%s\" is not a list of %d-bit integers, such as 0,2", text, 8 * sizeof(T)));
    }
  }
  return absl::OkStatus();
}

absl::Status ReadOperation(std::string_view name, Command& command) {
  if (name == "merge") {
    command.rpc = Rpc::kMerge;
    return absl::OkStatus();
  }
  absl::StatusOr<int> op = FindName(ScanNames(), name);
  command.rpc = op.ok() ? Rpc::kScan : Rpc::kReduce;
  if (!op.ok()) op = FindName(OpNames(), name);
  if (!op.ok()) {
    return absl::InvalidArgumentError(
        absl::StrCat("OP ", op.status().message(), ", ", JoinNames(ScanNames()), ", merge"));
  }
  command.reduction.set_op(static_cast<v1::Op>(*op));
  return absl::OkStatus();
}

class Parser {
 public:
  Parser() {
    app_.usage("Usage: reducectl OP FILE [OPTIONS]\n       reducectl merge STATE... [OPTIONS]");
    app_.add_option("OP", operation_, "A reduction, a scan or merge")->required()->type_name("");
    app_.add_option("FILE", command_.files, "A .npy file, or the states to merge")
        ->required()
        ->type_name("");
    AddComputing();
    AddAccumulating();
    AddOutput();
    AddServer();
  }

  absl::StatusOr<std::variant<Command, Help>> Parse(std::vector<std::string> arguments) {
    if (arguments.empty()) {
      return absl::InvalidArgumentError(
          "expected OP FILE, as in `reducectl sum x.npy`; see --help");
    }
    std::ranges::reverse(arguments);  // CLI11 takes them from the back.
    try {
      app_.parse(arguments);
    } catch (const CLI::CallForHelp&) {
      return Help{absl::StrCat(app_.help(), "\n", ListNames("Reductions", OpNames()),
                               ListNames("Scans", ScanNames()),
                               ListNames("Functions", FunctionNames()),
                               ListNames("Types", DataTypeNames()), "\n", kExamples)};
    } catch (const CLI::ParseError& error) {
      return absl::InvalidArgumentError(error.what());
    }
    TR_RETURN_IF_ERROR(ReadOperation(operation_, command_));
    std::vector<std::string> given;
    for (const CLI::Option* option : app_.parse_order()) given.push_back(option->get_name());
    TR_RETURN_IF_ERROR(CheckOptions(command_, operation_, given));
    return command_;
  }

 private:
  // Stores an option's value.
  using Reader = std::function<absl::Status(const std::string&)>;

  CLI::Option* Value(const char* names, const char* type, const char* help, const Reader& read) {
    const auto store = [names, read](const std::string& text) {
      // Most likely a shell variable that was never set.
      if (text.empty()) throw CLI::ValidationError(names, "its value is empty");
      if (const absl::Status status = read(text); !status.ok()) {
        throw CLI::ValidationError(names, std::string(status.message()));
      }
    };
    return app_.add_option_function<std::string>(names, store, help)->type_name(type);
  }

  static Reader Text(std::string& field) {
    return [&field](const std::string& text) {
      field = text;
      return absl::OkStatus();
    };
  }

  static Reader Number(const std::function<void(double)>& set, bool positive) {
    return [set, positive](const std::string& text) {
      double x = 0;
      if (!absl::SimpleAtod(text, &x) || !std::isfinite(x) || (positive && x <= 0)) {
        return absl::InvalidArgumentError(
            absl::StrFormat("\"%s\" is not a finite%s number", text, positive ? ", positive" : ""));
      }
      set(x);
      return absl::OkStatus();
    };
  }

  template <typename Enum>
  Reader Choice(const Names& names, void (v1::Reduction::*set)(Enum)) {
    return [this, names, set](const std::string& text) -> absl::Status {
      TR_ASSIGN_OR_RETURN(const int number, FindName(names, text));
      (reduction_.*set)(static_cast<Enum>(number));
      return absl::OkStatus();
    };
  }

  void Flag(const char* name, void (v1::Reduction::*set)(bool), const char* help) {
    app_.add_flag_callback(name, [this, set] { (reduction_.*set)(true); }, help);
  }

  v1::Placement& placement() {
    return command_.placement ? *command_.placement : command_.placement.emplace();
  }

  void AddComputing() {
    app_.option_defaults()->group("Computing");
    Value("--view", "INDEX", "Part of FILE, in NumPy's syntax: '[::2].T'", Text(command_.view));
    Value("--dim", "DIMS", "Such as 0,2 or -1 or none; the default is all",
          [this](const std::string& text) {
            reduction_.set_elementwise(text == "none");
            return text == "none" ? absl::OkStatus()
                                  : ReadIntegers(text, *reduction_.mutable_dims());
          });
    Flag("--keepdim", &v1::Reduction::set_keepdim, "Keep each reduced dimension, with size 1");
    Value("--out-dtype", "TYPE", "Convert the finished result",
          Choice(DataTypeNames(), &v1::Reduction::set_out_dtype));
    Flag("--skip-nan", &v1::Reduction::set_skip_nan, "Leave NaNs out");
    Value("--pre", "FUNCTION", "Apply to each element first",
          Choice(FunctionNames(), &v1::Reduction::set_pre));
    Value("--post", "FUNCTION", "Apply to each result",
          Choice(FunctionNames(), &v1::Reduction::set_post));
    Value("--correction", "N", "var, std: divide by count - N",
          Number([this](double x) { reduction_.set_correction(x); }, /*positive=*/false));
    Flag("--last-index", &v1::Reduction::set_last_index, "argmin, argmax: the last of a tie");
    app_.add_flag("--reverse", command_.reverse, "Scans: run from the last element");
    app_.add_flag("--exclusive", command_.exclusive, "Scans: leave each element out of its result");
  }

  void AddAccumulating() {
    app_.option_defaults()->group("Accumulating");
    CLI::Option* accumulator = Value("--accumulator", "FILE", "Combine with an earlier .npy result",
                                     Text(command_.accumulator));
    Value("--state", "FILE", "Continue from a saved state", Text(command_.state))
        ->excludes(accumulator);
    app_.add_flag("--clear", command_.clear, "Ignore what the accumulator or state holds");
    Value("--weight", "W", "sum, mean, var, std: count each element W times",
          Number([this](double x) { command_.weight = x; }, /*positive=*/true));
    CLI::Option* origin = Value("--origin", "I,J", "argmin, argmax: where the input starts",
                                [this](const std::string& text) {
                                  return ReadIntegers(text, *placement().mutable_origin());
                                });
    CLI::Option* full_shape = Value("--full-shape", "M,N", "The shape that --origin lies in",
                                    [this](const std::string& text) {
                                      return ReadIntegers(text, *placement().mutable_full_shape());
                                    });
    origin->needs(full_shape);
    full_shape->needs(origin);
    Value("--op", "OP", "merge: finish as this reduction",
          Choice(OpNames(), &v1::Reduction::set_op));
  }

  void AddOutput() {
    app_.option_defaults()->group("Output");
    CLI::Option* output = Value("-o,--output", "FILE", "Write a .npy file instead of printing",
                                Text(command_.output));
    CLI::Option* json = app_.add_flag("--json", command_.json, "Print dtype, shape and values");
    CLI::Option* save_state = Value("--save-state", "FILE", "Write a state to continue or merge",
                                    Text(command_.save_state));
    app_.add_flag("--omit-output", command_.omit_output, "Give the state alone")
        ->needs(save_state)
        ->excludes(output, json);
    app_.add_flag("--verbose", command_.verbose, "Print the backend, plan and times to stderr");
  }

  void AddServer() {
    app_.option_defaults()->group("Server");
    CLI::Option* server = Value("--server", "HOST:PORT", "Call this server, not an embedded one",
                                Text(command_.server));
    Value("--backend", "NAME", "The embedded server's backend", Text(command_.backend))
        ->check(CLI::IsMember({"auto", "cuda", "cpu"}))
        ->excludes(server);
    Value("--timeout", "SECONDS", "Give up on a call that takes longer",
          Number([this](double x) { command_.timeout_seconds = x; }, /*positive=*/true));
  }

  CLI::App app_{"Reduces or scans a tensor in a .npy file.", "reducectl"};
  std::string operation_;
  Command command_;
  v1::Reduction& reduction_ = command_.reduction;
};

}  // namespace

absl::StatusOr<std::variant<Command, Help>> ParseArguments(std::vector<std::string> arguments) {
  return Parser().Parse(std::move(arguments));
}

}  // namespace tensorreduce
