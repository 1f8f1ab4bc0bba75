#include "client/cli/operand_files.h"

#include <algorithm>
#include <filesystem>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "client/cli/rendering/text.h"
#include "proto/convert.h"
#include "tensor/io/bytes/file_watch.h"
#include "tensor/io/errors.h"
#include "tensor/io/escape.h"
#include "tensor/io/read.h"
#include "tensor/scalar.h"
#include "tensor/status_macros.h"

namespace tensorreduce::cli {
namespace {

constexpr std::string_view kNoOptions =
    "but this file is read with no options, so first save it with `reducectl sum FILE --dim none "
    "-o NEW.npy` and those";

// A table's float64s as `dtype`.
absl::StatusOr<Tensor> FromText(const Tensor& table, DType dtype) {
  const std::string numbers(table.data);
  std::string elements(table.view.size() * SizeOf(dtype), '\0');
  for (int64_t i = 0; i < table.view.size(); ++i) {
    const Scalar number = Scalar::Load(DType::kFloat64, &numbers[i * 8]);
    if (number.Store(dtype, &elements[i * SizeOf(dtype)])) continue;
    return Invalid(absl::StrFormat("row %d holds %g, which is not %s",
                                   i / table.view.shape()[1] + 1, number.ToDouble(),
                                   dtype == DType::kBool ? "true, false, 1 or 0" : "an integer"));
  }
  return Tensor{View::Dense(dtype, table.view.shape()), absl::Cord(std::move(elements))};
}

}  // namespace

absl::StatusOr<OperandFiles> OperandFiles::Open(const Command& command, Session& session) {
  OperandFiles opened;
  opened.groups_ = command.groups;
  opened.files_ = {{"--where", command.where, &v1::Operands::mutable_where, DType::kBool},
                   {"--weights", command.weights, &v1::Operands::mutable_weights, DType::kFloat64},
                   {"--minus", command.minus, &v1::Operands::mutable_minus, DType::kFloat64},
                   {"--by", command.by, &v1::Operands::mutable_by, DType::kInt64}};
  std::erase_if(opened.files_, [](const File& file) { return file.path.empty(); });
  for (File& file : opened.files_) {
    const bool like_input = file.option == "--minus" && !command.files.empty() &&
                            std::filesystem::path(file.path).extension() ==
                                std::filesystem::path(command.files.front()).extension();
    absl::StatusOr<TensorFile> contents = OpenTensorFile(
        file.path, like_input ? command.read
                              : ReadOptions{.max_unpacked_bytes = command.read.max_unpacked_bytes});
    if (!contents.ok()) {
      const bool advises = !like_input && absl::StrContains(contents.status().message(), " --");
      return About(file.option,
                   advises ? Advised(contents.status(), kNoOptions) : contents.status());
    }
    file.contents = *std::move(contents);
    std::ranges::sort(file.contents.members, {}, &Member::name);
    for (const std::string& note : file.contents.notes) session.Note(note);
  }
  return opened;
}

absl::StatusOr<v1::Operands> OperandFiles::For(const std::string& input_name,
                                               const v1::Tensor& input) const {
  v1::Operands operands;
  operands.set_groups(groups_);
  for (const auto& [option, path, field, of_text, contents] : files_) {
    const std::vector<Member>& members = contents.members;
    // What is subtracted from one tensor of a checkpoint is wrong for the others.
    const bool serves_all = members.size() == 1 &&
                            (option != "--minus" || input_name.empty() || members[0].name.empty());
    const auto member = serves_all
                            ? members.begin()
                            : std::ranges::lower_bound(members, input_name, {}, &Member::name);
    const std::string subject = absl::StrCat(option, " ", path);
    if (!serves_all && (member == members.end() || member->name != input_name)) {
      return About(subject, Invalid("holds ", Count(std::ssize(members), "tensor"), ", and ",
                                    input_name.empty() ? "the input has no name to pick one by"
                                                       : "none is named " + Quoted(input_name)));
    }
    absl::StatusOr<Tensor> tensor = member->Load();
    if (!tensor.ok()) return About(option, tensor.status());
    TR_RETURN_IF_ERROR(CheckStamps(tensor->data));
    if (contents.is_text && !IsFloat(of_text)) tensor = FromText(*tensor, of_text);
    if (!tensor.ok()) return About(subject, tensor.status());
    const Extents shape = tensor->view.shape();
    const bool lists = input.shape_size() == 1 || option == "--weights" || option == "--by";
    if (contents.is_text && lists && std::ranges::count(shape, 1) > 0 &&
        !std::ranges::equal(shape, input.shape()))
      tensor->view = View::Dense(tensor->view.dtype(), {tensor->view.size()});
    *(operands.*field)() = ToProto(Trim(*tensor));
  }
  return operands;
}

std::vector<std::string> OperandFiles::versions() const {
  std::vector<std::string> versions;
  for (const File& file : files_) {
    for (const Member& member : file.contents.members)
      versions.push_back(
          member.version.empty() ? "" : absl::StrCat(file.option, groups_, " ", member.version));
  }
  return versions;
}

void Lend(v1::Operands& operands, Session& session) {
  if (operands.has_where()) session.Lend(*operands.mutable_where());
  if (operands.has_weights()) session.Lend(*operands.mutable_weights());
  if (operands.has_minus()) session.Lend(*operands.mutable_minus());
  if (operands.has_by()) session.Lend(*operands.mutable_by());
}

}  // namespace tensorreduce::cli
