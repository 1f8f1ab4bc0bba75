#include "tensor/io/csv/encoding.h"

#include <mutex>

#include "tensor/io/errors.h"
#include "wx/convauto.h"

namespace tensorreduce {

absl::StatusOr<std::string> DecodeText(std::string_view bytes) {
  // wxWidgets fills its caches with no lock, and would print an assertion for a bad code point.
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  wxDisableAsserts();
  const wxCharBuffer text = wxConvUTF8.cWC2MB(
      wxConvAuto(wxFONTENCODING_CP1252).cMB2WC(bytes.data(), bytes.size(), nullptr));
  if (text.length() > 0) return std::string(text.data(), text.length());
  return Invalid("has no text, or is damaged or in an unknown encoding; save it as UTF-8");
}

}  // namespace tensorreduce
