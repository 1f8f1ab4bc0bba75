// The tensors of a file, described before their bytes are loaded.

#ifndef TENSORREDUCE_TENSOR_IO_MEMBER_H_
#define TENSORREDUCE_TENSOR_IO_MEMBER_H_

#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/cord.h"
#include "tensor/tensor.h"
#include "tensor/view.h"

namespace tensorreduce {

// Copies are cheap, outlive the TensorFile, and may be loaded from any thread.
struct Member {
  // As the file has it: see escape.h before showing it. Empty in a format without names.
  std::string name;
  // The dtype, shape and strides, or why this member alone can't be read.
  absl::StatusOr<View> view;
  // The buffer that `view` lies in. Not to be called if `view` is an error.
  std::function<absl::StatusOr<absl::Cord>()> read;
  // As FileContents has it, of the file or the shard. Empty for standard input and pipes.
  std::string version = "";
  // The name of the file's own type, if it is one that `view` and `read` widen.
  std::string_view widened_from = "";

  // Mapped where the format allows. The pages leave resident memory when the result and its
  // copies are gone, or earlier by ReleasePages in mapping.h.
  absl::StatusOr<Tensor> Load() const {
    if (!view.ok()) return view.status();
    absl::StatusOr<absl::Cord> data = read();
    if (!data.ok()) return data.status();
    return Tensor{*view, *std::move(data)};
  }
};

struct TensorFile {
  // In the order of the file, and of the shards. Names are distinct.
  std::vector<Member> members;
  // What was left out, for the user: "data.csv: left out column 1 ("city"), which holds text".
  std::vector<std::string> notes;
  // Whether ReadOptions::dtype named the type of members that have none, and so of those alone.
  bool has_untyped_members = false;
  // It is a table of text, which doesn't say what type or rank its numbers have.
  bool is_text = false;
};

struct NamedTensor {
  std::string name;
  Tensor tensor;
};

}  // namespace tensorreduce

#endif  // TENSORREDUCE_TENSOR_IO_MEMBER_H_
