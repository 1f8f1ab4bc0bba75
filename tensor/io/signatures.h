// What a file's name and first bytes say of its format, with none of the formats' readers.

#ifndef TENSORREDUCE_TENSOR_IO_SIGNATURES_H_
#define TENSORREDUCE_TENSOR_IO_SIGNATURES_H_

#include <array>
#include <string>
#include <string_view>

#include "absl/status/status.h"

namespace tensorreduce {

// In lower case, with its dot.
std::string Extension(std::string_view path);

inline constexpr std::array<std::string_view, 6> kPickleExtensions = {".pt",  ".pth",    ".ckpt",
                                                                      ".pkl", ".pickle", ".joblib"};

bool LooksLikeZip(std::string_view bytes);
// A guess, as the format has no magic number.
bool LooksLikeSafetensors(std::string_view bytes);
// Its header also goes on with a name in quotes, which raw elements hardly spell.
bool SurelySafetensors(std::string_view bytes);
// Tells text from raw bytes, for a file whose name doesn't.
bool LooksLikeText(std::string_view bytes);

// An error that says what to do, for a pickle or another file that is often taken for one that we
// read.
absl::Status CheckNotForeign(std::string_view bytes);
absl::Status RefusePickle();

}  // namespace tensorreduce

#endif  // TENSORREDUCE_TENSOR_IO_SIGNATURES_H_
