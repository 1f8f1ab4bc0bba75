#include "client/cli/options/options.h"

#include <cmath>
#include <limits>
#include <optional>
#include <set>
#include <type_traits>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "client/cli/command.h"
#include "client/cli/options/names.h"
#include "client/cli/options/security.h"
#include "tensor/io/errors.h"
#include "tensor/io/read.h"
#include "tensor/io/write.h"
#include "tensor/status_macros.h"

namespace tensorreduce::cli {
namespace {

using Reader = Option::Reader;
using v1::Reduction;

constexpr int64_t kAnyCount = std::numeric_limits<int64_t>::max();

// The parsers of values. An error says what the text should have been.
template <typename... Words>
absl::Status IsNot(std::string_view text, const Words&... wanted) {
  return Invalid("\"", text, "\" is not ", wanted...);
}

absl::StatusOr<double> ParseFinite(std::string_view text) {
  double x = 0;
  if (absl::SimpleAtod(text, &x) && std::isfinite(x)) return x;
  return IsNot(text, "a finite number");
}

absl::StatusOr<double> ParsePositive(std::string_view text) {
  if (const double x = ParseFinite(text).value_or(0); x > 0) return x;
  return IsNot(text, "a finite, positive number");
}

absl::StatusOr<double> ParseTolerance(std::string_view text) {
  if (const double x = ParseFinite(text).value_or(-1); x >= 0) return x;
  return IsNot(text, "a finite number, 0 or more");
}

absl::StatusOr<int64_t> ParseInteger(std::string_view text, int64_t least, int64_t greatest) {
  int64_t x = 0;
  if (absl::SimpleAtoi(text, &x) && x >= least && x <= greatest) return x;
  return IsNot(text, "an integer from ", least, " to ", greatest);
}

// Separated by commas. Each must fit in `bits`, which is 32 or 64.
absl::StatusOr<std::vector<int64_t>> ParseIntegers(std::string_view text, int bits) {
  std::vector<int64_t> integers;
  for (const std::string_view word : absl::StrSplit(text, ',')) {
    int64_t& x = integers.emplace_back();
    if (!absl::SimpleAtoi(word, &x) || (bits == 32 && !std::in_range<int32_t>(x))) {
      return IsNot(text, "a list of ", bits, "-bit integers, such as 0,2");
    }
  }
  return integers;
}

// Separated by commas. The server knows what each may be.
absl::StatusOr<std::vector<double>> ParseNumbers(std::string_view text) {
  std::vector<double> numbers;
  for (const std::string_view word : absl::StrSplit(text, ',')) {
    if (!absl::SimpleAtod(word, &numbers.emplace_back()) || std::isnan(numbers.back()))
      return IsNot(text, "a list of numbers, such as 0.5,0.999");
  }
  return numbers;
}

absl::StatusOr<std::vector<double>> ParseQuantiles(std::string_view text) {
  absl::StatusOr<std::vector<double>> q = ParseNumbers(text);
  if (q.ok() && absl::c_all_of(*q, [](double x) { return x >= 0 && x <= 1; })) return q;
  return IsNot(text, "a list of numbers from 0 to 1, such as 0.5,0.999");
}

// Each names a column.
absl::StatusOr<std::vector<double>> ParseDistinctQuantiles(std::string_view text) {
  absl::StatusOr<std::vector<double>> q = ParseQuantiles(text);
  if (!q.ok() || std::set(q->begin(), q->end()).size() == q->size()) return q;
  return IsNot(text, "a list of different quantiles");
}

// 0 or more, with an optional KiB, MiB, GiB or TiB.
absl::StatusOr<int64_t> ParseBytes(std::string_view text) {
  std::string_view digits = text;
  int shift = 0;
  for (const auto& [unit, bits] : {std::pair{"KiB", 10}, {"MiB", 20}, {"GiB", 30}, {"TiB", 40}}) {
    if (shift == 0 && absl::ConsumeSuffix(&digits, unit)) shift = bits;
  }
  const absl::StatusOr<int64_t> count =
      ParseInteger(digits, 0, std::numeric_limits<int64_t>::max() >> shift);
  if (count.ok()) return *count << shift;
  return IsNot(text, "a number of bytes, such as 128 or 16GiB");
}

// Positive: seconds, or such as "250ms", "10m", "1h30m" or "7d".
absl::StatusOr<absl::Duration> ParseTime(std::string_view text) {
  std::string_view number = text;
  const absl::Duration unit =
      absl::ConsumeSuffix(&number, "d") ? absl::Hours(24) : absl::Seconds(1);
  if (const absl::StatusOr<double> count = ParsePositive(number); count.ok()) return *count * unit;
  absl::Duration time;
  if (absl::ParseDuration(text, &time) && time > absl::ZeroDuration() &&
      time != absl::InfiniteDuration()) {
    return time;
  }
  return IsNot(text, "a finite, positive time, such as 30 (seconds), 250ms, 10m, 2h or 7d");
}

// One character, "tab" or "space".
absl::StatusOr<char> ParseDelimiter(std::string_view text) {
  if (text == "tab" || text == "\\t") return '\t';
  if (text == "space") return ' ';
  if (text.size() == 1) return text.front();
  return IsNot(text, "one character, tab or space");
}

absl::StatusOr<bool> True(std::string_view) { return true; }
absl::StatusOr<std::string> Text(const std::string& text) { return text; }
absl::StatusOr<Extents> Sizes(std::string_view text) {
  TR_ASSIGN_OR_RETURN(const std::vector<int64_t> sizes, ParseIntegers(text, 64));
  return Extents(sizes.begin(), sizes.end());
}
auto Integer(int64_t least, int64_t greatest) {
  return [=](std::string_view text) { return ParseInteger(text, least, greatest); };
}
auto OneOf(const std::vector<std::string_view>& choices) {
  return [=](std::string_view text) -> absl::StatusOr<std::string> {
    if (absl::c_linear_search(choices, text)) return std::string(text);
    return IsNot(text, "one of ", absl::StrJoin(choices, ", "));
  };
}
template <typename Enum>
auto Named(const Names& names) {
  return [=](std::string_view text) -> absl::StatusOr<Enum> {
    TR_ASSIGN_OR_RETURN(const int number, FindName(names, text));
    return static_cast<Enum>(number);
  };
}

// Gives what `parse` makes of the text to `store`: a field of Command, a setter of its reduction,
// or a function of the command and the value.
template <typename Parse, typename Store>
Reader Read(Parse parse, Store store) {
  return
      [parse = std::move(parse), store](const std::string& text, Command& command) -> absl::Status {
        TR_ASSIGN_OR_RETURN(const auto value, parse(text));
        if constexpr (std::is_member_object_pointer_v<Store>) {
          command.*store = value;
        } else if constexpr (std::is_member_function_pointer_v<Store>) {
          (command.reduction.*store)(value);
        } else {
          store(command, value);
        }
        return absl::OkStatus();
      };
}

absl::Status ReadDims(const std::string& text, Command& command) {
  command.reduction.set_elementwise(text == "none");
  if (text == "none") return absl::OkStatus();
  TR_ASSIGN_OR_RETURN(const std::vector<int64_t> dims, ParseIntegers(text, 32));
  for (const int64_t dim : dims) command.reduction.add_dims(static_cast<int32_t>(dim));
  return absl::OkStatus();
}

absl::Status ReadOps(const std::string& text, Command& command) {
  for (const std::string_view word : absl::StrSplit(text, ',')) {
    TR_ASSIGN_OR_RETURN(const v1::Op op, Named<v1::Op>(OpNames())(word));
    if (absl::c_linear_search(command.ops, op)) return IsNot(text, "a list of different ops");
    command.ops.push_back(op);
  }
  command.reduction.set_op(command.ops.front());
  return absl::OkStatus();
}

Reader Placement(google::protobuf::RepeatedField<int64_t>* (v1::Placement::*field)()) {
  return Read(Sizes, [field](Command& c, const Extents& sizes) {
    if (!c.placement) c.placement.emplace();
    (*c.placement.*field)()->Assign(sizes.begin(), sizes.end());
  });
}

// Takes "skip", or the word that keeps something.
Reader SkipOr(std::string_view keep, std::optional<bool> TextOptions::* field) {
  return Read(OneOf({"skip", keep}),
              [field](Command& c, const std::string& x) { c.read.text.*field = x != "skip"; });
}

std::vector<Option> Input() {
  return {
      {{.name = "--tensor", .value = "GLOB", .repeats = true},
       "Only the tensors with this name or glob; may be repeated",
       Read(Text, [](Command& c, const std::string& x) { c.tensors.push_back(x); })},
      {{"--view", "INDEX"},
       "Part of each tensor, in NumPy's syntax: '[::2].T'",
       Read(Text, &Command::view)},
      {{"--stored", "NAME"},
       "In place of a file: a tensor that `put` stored",
       Read(Text, &Command::stored)},
      {{"--server-file", "PATH"},
       "In place of a file: one, or a folder, under the server's --data-root",
       Read(Text, &Command::server_file)},
      {{"--input-format", "FORMAT"},
       "npy, npz, safetensors, csv, tsv or raw; by default the file's own",
       Read(OneOf(ReadableFormats()), [](Command& c, const std::string& x) { c.read.format = x; })},
      {{"--dtype", "TYPE"},
       "Of raw bytes, or of the numbers in text",
       Read(Named<DType>(DataTypeNames()), [](Command& c, DType x) { c.read.dtype = x; })},
      {{"--shape", "M,N"},
       "Of raw bytes; one size may be -1",
       Read(Sizes, [](Command& c, const Extents& x) { c.read.shape = x; })},
      {{"--offset", "BYTES"},
       "Where raw bytes start in the --server-file",
       Read(ParseBytes, &Command::offset)},
      {{"--max-unpacked-bytes", "N"},
       "The most memory for a pipe, or a compressed or text tensor",
       Read(ParseBytes, [](Command& c, int64_t x) { c.read.max_unpacked_bytes = x; })},
  };
}

// Makes each option also note itself in Command::text_options.
std::vector<Option> Noted(std::vector<Option> options) {
  for (Option& option : options) {
    option.read = [name = option.syntax.name, read = option.read](const std::string& x,
                                                                  Command& c) {
      c.text_options[name] = x;
      return read(x, c);
    };
  }
  return options;
}

std::vector<Option> TextInput() {
  return {
      {{"--delimiter", "CHAR"},
       "One character, tab or space",
       Read(ParseDelimiter, [](Command& c, char x) { c.read.text.delimiter = x; })},
      {{"--decimal", "CHAR"},
       "The decimal mark: . or ,",
       Read(OneOf({".", ","}),
            [](Command& c, const std::string& x) { c.read.text.decimal = x[0]; })},
      {{"--header", ""},
       "The first row holds names",
       Read(True, [](Command& c, bool) { c.read.text.header = true; })},
      {{"--no-header", ""},
       "The first row holds numbers",
       Read(True, [](Command& c, bool) { c.read.text.header = false; })},
      {{"--skip-lines", "N"},
       "Ignore the first N lines",
       Read(Integer(0, kAnyCount), [](Command& c, int64_t x) { c.read.text.skip_lines = x; })},
      {{"--columns", "A,B"},
       "Only these, by name or by number from 1",
       Read(Text, [](Command& c,
                     const std::string& x) { c.read.text.columns = absl::StrSplit(x, ','); })},
      {{"--na-values", "A,B"},
       "Further spellings of a missing number, such as '?,-999'",
       Read(Text,
            [](Command& c, const std::string& x) {
              c.read.text.na_values = absl::StrSplit(x, ',', absl::SkipEmpty());
            })},
      {{"--empty", "skip|nan"},
       "Rows of only delimiters, and empty last columns",
       SkipOr("nan", &TextOptions::keep_empty)},
      {{"--totals", "skip|keep"},
       "Rows with a label such as Total",
       SkipOr("keep", &TextOptions::keep_totals)},
      {{"--comments", "skip|keep"},
       "Lines that start with # and look like labelled rows",
       SkipOr("keep", &TextOptions::keep_comments)},
  };
}

std::vector<Option> Computing() {
  const auto function = Named<v1::Function>(FunctionNames());
  return {
      {{"--op", "OP"}, "The reduction, such as mean; acc create takes several: mean,max", ReadOps},
      {{"--dim", "DIMS"}, "Such as 0,2 or -1, or none for elementwise; by default all", ReadDims},
      {{"--keepdim", ""},
       "Keep each reduced dimension, with size 1",
       Read(True, &Reduction::set_keepdim)},
      {{"--out-dtype", "TYPE"},
       "Convert the finished result",
       Read(Named<v1::DataType>(DataTypeNames()), &Reduction::set_out_dtype)},
      {{"--skip-nan", ""}, "Leave NaNs out", Read(True, &Reduction::set_skip_nan)},
      {{"--pre", "FUNCTION"}, "Apply to each element first", Read(function, &Reduction::set_pre)},
      {{"--post", "FUNCTION"}, "Apply to each result", Read(function, &Reduction::set_post)},
      {{"--correction", "N"},
       "var, std: divide by count - N",
       Read(ParseFinite, &Reduction::set_correction)},
      {{"--last-index", ""},
       "argmin, argmax: the last of a tie",
       Read(True, &Reduction::set_last_index)},
      {{"--wrap", ""},
       "Keep the low bits of an integer that doesn't fit",
       Read(True, &Reduction::set_wrap)},
      {{"--reverse", ""}, "Run from the last element", Read(True, &Command::reverse)},
      {{"--exclusive", ""},
       "Leave each element out of its own result",
       Read(True, &Command::exclusive)},
      {{"--check-finite", ""},
       "Exit with 3 if a tensor holds a NaN or an infinity",
       Read(True, &Command::check_finite)},
  };
}

std::vector<Option> Ordering() {
  constexpr int64_t kMostResults = 65536;
  const auto list = [](auto parse, google::protobuf::RepeatedField<double>* (Reduction::*field)()) {
    return Read(parse, [field](Command& c, const std::vector<double>& x) {
      (c.reduction.*field)()->Assign(x.begin(), x.end());
    });
  };
  const Names methods = {
      {"linear", 0}, {"lower", 1}, {"higher", 2}, {"nearest", 3}, {"midpoint", 4}};
  return {
      {{"--q", "Q,R"},
       "quantile, approx_quantile: from 0 to 1; several add a first dimension",
       list(ParseQuantiles, &Reduction::mutable_q)},
      {{"--method", "NAME"},
       "quantile, median: linear, lower, higher, nearest or midpoint",
       Read(Named<v1::QuantileMethod>(methods), &Reduction::set_method)},
      {{"--fraction", "F"},
       "trimmed_mean: the share to leave out at either end",
       Read(ParseFinite, &Reduction::set_fraction)},
      {{"--k", "K"},
       "topk: how many elements to give",
       Read(Integer(1, kMostResults), &Reduction::set_k)},
      {{"--smallest", ""},
       "topk: the least, not the greatest",
       Read(True, &Reduction::set_smallest)},
      {{"--bins", "N"},
       "histogram: so many even bins",
       Read(Integer(1, kMostResults), &Reduction::set_bins)},
      {{"--range", "LO,HI"},
       "histogram: what they cover; by default all of the input",
       list(ParseNumbers, &Reduction::mutable_range)},
      {{"--edges", "A,B,C"},
       "histogram: the bins' edges, in place of those two",
       list(ParseNumbers, &Reduction::mutable_edges)},
      {{"--quantiles", "Q,R"},
       "Add a column for each of these exact quantiles",
       Read(ParseDistinctQuantiles, &Command::quantiles)},
  };
}

std::vector<Option> Operands() {
  return {
      {{"--where", "FILE"},
       "Only the elements under a true take part",
       Read(Text, &Command::where)},
      {{"--weights", "FILE"},
       "sum, mean, var, std, histogram: a weight for each element",
       Read(Text, &Command::weights)},
      {{"--minus", "FILE"}, "Subtract this from the input first", Read(Text, &Command::minus)},
      {{"--by", "FILE"},
       "Integer labels: a result for each, in a new first dimension",
       Read(Text, &Command::by)},
      {{"--groups", "N"},
       "How many results --by gives; by default its greatest label plus one",
       Read(Integer(1, std::numeric_limits<int32_t>::max()), &Command::groups)},
  };
}

std::vector<Option> Comparing() {
  return {
      {{"--atol", "X"},
       "Exit with 3 if max_abs is above this",
       Read(ParseTolerance, &Command::atol)},
      {{"--rtol", "X"},
       "Exit with 3 if rel_l2 is above this; with both, either may hold",
       Read(ParseTolerance, &Command::rtol)},
      {{"--sort", ""}, "The largest rel_l2 first", Read(True, &Command::sort)},
  };
}

std::vector<Option> Accumulating() {
  return {
      {{"--accumulator", "FILE"},
       "Combine with an earlier result",
       Read(Text, &Command::accumulator)},
      {{"--state", "FILE"}, "Continue from a saved state", Read(Text, &Command::state)},
      {{"--clear", ""}, "Ignore what the accumulator or state holds", Read(True, &Command::clear)},
      {{"--weight", "W"},
       "sum, mean, var, std: count each element W times",
       Read(ParsePositive, &Command::weight)},
      {{"--origin", "I,J"},
       "argmin, argmax, topk: where the input starts",
       Placement(&v1::Placement::mutable_origin)},
      {{"--full-shape", "M,N"},
       "The shape that --origin lies in",
       Placement(&v1::Placement::mutable_full_shape)},
      {{"--id", "ID"},
       "Counts once however often it is sent; by default it names the file as it is now",
       Read(Text, &Command::id)},
      {{"--generation", "TOKEN"},
       "The round that is meant; by default the current one",
       Read(Text, &Command::generation)},
      {{"--wait-for", "N"},
       "First wait until the round has N contributions, for at most --timeout",
       Read(Integer(1, kAnyCount), &Command::wait_for)},
  };
}

std::vector<Option> Keeping() {
  return {
      {{"--ttl", "TIME"},
       "Remove it after this long, such as 90, 10m, 2h or 7d",
       Read(ParseTime, &Command::ttl)},
      {{"--allow-non-finite", ""},
       "Take contributions with NaNs and infinities",
       Read(True, &Command::allow_non_finite)},
      {{"--like", "FILE"},
       "Fix the names, dtypes and shapes to this file's; results then have its dtypes",
       Read(Text, &Command::like)},
      {{"--clip-norm", "NORM"},
       "Scale each contribution down to this L2 norm",
       Read(ParsePositive, &Command::clip_norm)},
      {{"--keep-contributions", ""},
       "Keep them on the server's disk, in place of a state in its memory",
       Read(True, &Command::keep_contributions)},
      {{"--replace", ""},
       "Replace a tensor of that name, in one step",
       Read(True, &Command::replace)},
  };
}

std::vector<Option> Load() {
  return {
      {{"--calls", "N"},
       "Stop after this many calls",
       Read(Integer(1, kAnyCount), &Command::calls)},
      {{"--duration", "TIME"},
       "Stop after this long; 3 seconds unless --calls is given",
       Read(ParseTime, &Command::duration)},
      {{"--concurrency", "N"},
       "Calls in flight at once; by default 1",
       Read(Integer(1, 1024), &Command::concurrency)},
  };
}

std::vector<Option> Output() {
  return {
      {{"--output", "FILE", "-o"},
       "Write a file, in its extension's format, instead of printing",
       Read(Text, &Command::output)},
      {{"--output-format", "FORMAT"},
       "npy, npz, safetensors, csv, tsv or json, whatever the extension",
       Read(OneOf(WritableFormats()), &Command::output_format)},
      {{"--json", ""}, "Print JSON", Read(True, &Command::json)},
      {{"--csv", ""}, "Print CSV", Read(True, &Command::csv)},
      {{"--save-state", "FILE"},
       "Write a state to continue or merge",
       Read(Text, &Command::save_state)},
      {{"--omit-output", ""}, "Give the state alone", Read(True, &Command::omit_output)},
      {{"--explain", ""},
       "Describe the input, the plan and the times on stderr",
       Read(True, &Command::explain)},
      {{"--verbose", ""},
       "The backend, plan and times as one line on stderr",
       Read(True, &Command::verbose)},
      {{"--detailed-exit-codes", ""},
       "Tell failures apart by exit status",
       Read(True, &Command::detailed_exit_codes)},
  };
}

std::vector<Option> Server() {
  return {
      {{"--server", "HOST:PORT"},
       "The server to call, or replicas with commas between",
       Read(Text, &Command::server)},
      {{"--backend", "NAME"},
       "Without --server: auto, cuda or cpu",
       Read(OneOf({"auto", "cuda", "cpu"}), &Command::backend)},
      {{"--connections", "N"},
       "The most that one call uses; by default 4",
       Read(Integer(1, 64), &Command::connections)},
      {{"--timeout", "TIME"},
       "Each call's deadline, such as 30, 250ms or 5m",
       Read(ParseTime, &Command::timeout)},
  };
}

}  // namespace

const std::vector<OptionGroup>& OptionGroups() {
  static const std::vector<OptionGroup> groups = {
      {"Computing", Computing()},
      {"Order statistics", Ordering()},
      {"Operands", Operands()},
      {"Comparing", Comparing()},
      {"Accumulating", Accumulating()},
      {"Keeping", Keeping()},
      {"Load", Load()},
      {"Input", Input()},
      {"CSV and TSV input", Noted(TextInput())},
      {"Output", Output()},
      {"Server", Server()},
      {"Security (each also as a variable, such as TENSORREDUCE_TLS_CA)", SecurityOptions()},
  };
  return groups;
}

}  // namespace tensorreduce::cli
