#include "tensor/io/npy/zip.h"

#include <zip.h>

#include <algorithm>
#include <limits>

#include "absl/cleanup/cleanup.h"
#include "tensor/io/bytes/mapping.h"
#include "tensor/io/errors.h"
#include "tensor/status_macros.h"

namespace tensorreduce {
namespace {

constexpr int64_t kPieceBytes = 1 << 18;
constexpr uint64_t kReleaseEveryBytes = 4 << 20;

class ZipError {
 public:
  ZipError() { zip_error_init(&error_); }
  ZipError(const ZipError&) = delete;
  ~ZipError() { zip_error_fini(&error_); }
  zip_error_t* get() { return &error_; }

 private:
  zip_error_t error_;
};

absl::Status Damaged(zip_error_t* error) {
  return Invalid("damaged or truncated zip archive: ", zip_error_strerror(error));
}

absl::Status CantWrite(zip_error_t* error) {
  return absl::InternalError(absl::StrCat("can't make a zip archive: ", zip_error_strerror(error)));
}

}  // namespace

// libzip reads through this, and not its own buffer source, so that pages are released behind it
// and `position` shows where a stored entry lies, which libzip doesn't tell.
struct ZipReader::Input {
  static zip_int64_t Call(void* self, void* data, zip_uint64_t size, zip_source_cmd_t command) {
    return static_cast<Input*>(self)->Run(data, size, command);
  }

  zip_int64_t Run(void* data, zip_uint64_t size, zip_source_cmd_t command) {
    switch (command) {
      case ZIP_SOURCE_SUPPORTS:
        return ZIP_SOURCE_SUPPORTS_SEEKABLE;
      case ZIP_SOURCE_READ:
        return Read(static_cast<char*>(data), size);
      case ZIP_SOURCE_SEEK: {
        const zip_int64_t to =
            zip_source_seek_compute_offset(position, bytes.size(), data, size, error.get());
        if (to < 0) return -1;
        position = to;
        return 0;
      }
      case ZIP_SOURCE_TELL:
        return position;
      case ZIP_SOURCE_STAT: {
        auto* const stat = static_cast<zip_stat_t*>(data);
        stat->size = bytes.size();
        stat->valid |= ZIP_STAT_SIZE;
        return sizeof *stat;
      }
      case ZIP_SOURCE_ERROR:
        return zip_error_to_data(error.get(), data, size);
      default:
        return 0;
    }
  }

  zip_int64_t Read(char* out, size_t size) {
    const size_t count = bytes.TryFlat()->copy(out, size, position);
    position += count;
    // Each entry's header, and the directory, touch pages too, so distance counts, not bytes read.
    if (position < released || position - released >= kReleaseEveryBytes) {
      ReleasePages(bytes.Subcord(released, kReleaseEveryBytes + count));
      released = position;
    }
    return count;
  }

  absl::Cord bytes;
  uint64_t position = 0;
  uint64_t released = 0;
  ZipError error;
};

ZipReader::ZipReader(const absl::Cord& bytes) : input_(new Input{bytes}) {}

ZipReader::~ZipReader() { zip_discard(archive_); }

absl::StatusOr<std::shared_ptr<ZipReader>> ZipReader::Open(const absl::Cord& bytes) {
  std::shared_ptr<ZipReader> reader(new ZipReader(bytes));
  ZipError error;
  zip_source_t* const source =
      zip_source_function_create(Input::Call, reader->input_.get(), error.get());
  if (source == nullptr) return Damaged(error.get());
  zip_t* const archive = reader->archive_ = zip_open_from_source(source, ZIP_RDONLY, error.get());
  if (archive == nullptr) {
    zip_source_free(source);
    return Damaged(error.get());
  }
  for (int64_t i = 0; i < zip_get_num_entries(archive, 0); ++i) {
    zip_stat_t stat;
    if (zip_stat_index(archive, i, 0, &stat) != 0) return Damaged(zip_get_error(archive));
    if (stat.size >= uint64_t{std::numeric_limits<int64_t>::max()}) {
      return Invalid("damaged zip archive: ", Quoted(stat.name), " claims ", stat.size, " bytes");
    }
    const bool stored = stat.comp_method == ZIP_CM_STORE;
    // Other methods let a header ask for gigabytes of working memory.
    if ((!stored && stat.comp_method != ZIP_CM_DEFLATE) || stat.encryption_method != ZIP_EM_NONE) {
      return Invalid(Quoted(stat.name),
                     " in the zip archive is encrypted, or compressed other than "
                     "by deflate; unpack it first");
    }
    reader->entries_.push_back({stat.name, stat.index, static_cast<int64_t>(stat.size), stored});
  }
  return reader;
}

absl::Status ZipReader::Stream(const ZipEntry& entry, int64_t count,
                               absl::FunctionRef<void(std::string_view)> take) {
  zip_file_t* const file = zip_fopen_index(archive_, entry.index, 0);
  if (file == nullptr) return Damaged(zip_get_error(archive_));
  const absl::Cleanup closer = [file] { zip_fclose(file); };
  std::string piece(std::min(count, kPieceBytes), '\0');
  while (count > 0) {
    const int64_t got = zip_fread(file, piece.data(), std::min(count, kPieceBytes));
    if (got < 0) return Damaged(zip_file_get_error(file));
    if (got == 0) break;
    take(std::string_view(piece).substr(0, got));
    count -= got;
  }
  return absl::OkStatus();
}

absl::StatusOr<absl::Cord> ZipReader::ReadStart(const ZipEntry& entry, int64_t count) {
  const std::lock_guard lock(mutex_);
  absl::Cord start;
  TR_RETURN_IF_ERROR(Stream(entry, std::min(count, entry.size),
                            [&](std::string_view piece) { start.Append(piece); }));
  return start;
}

absl::StatusOr<absl::Cord> ZipReader::Read(const ZipEntry& entry) {
  const std::lock_guard lock(mutex_);
  std::string inflated;
  // Deflate packs at most 1032 bytes into one, whatever the directory claims.
  if (!entry.stored)
    inflated.reserve(std::min<uint64_t>(entry.size, input_->bytes.size() * 1032) + 1);
  int64_t size = 0;
  uint64_t end = 0;
  // Asking for one byte more finds a false size, and makes libzip compare the checksum.
  TR_RETURN_IF_ERROR(Stream(entry, entry.size + 1, [&](std::string_view piece) {
    size += static_cast<int64_t>(piece.size());
    end = input_->position;
    if (!entry.stored) inflated += piece;
  }));
  if (size != entry.size) {
    return Invalid("damaged zip archive: it unpacks to ", size < entry.size ? "fewer" : "more",
                   " than the ", entry.size, " bytes that it claims");
  }
  return entry.stored ? input_->bytes.Subcord(end - size, size) : absl::Cord(std::move(inflated));
}

absl::StatusOr<absl::Cord> WriteZip(std::vector<std::pair<std::string, absl::Cord>> files) {
  // libzip writes no archive without entries. This is the end record alone.
  if (files.empty()) return absl::Cord("PK\5\6" + std::string(18, '\0'));
  ZipError error;
  zip_source_t* const buffer = zip_source_buffer_create(nullptr, 0, 0, error.get());
  if (buffer == nullptr) return CantWrite(error.get());
  const absl::Cleanup freer = [buffer] { zip_source_free(buffer); };
  zip_t* const archive = zip_open_from_source(buffer, ZIP_TRUNCATE, error.get());
  if (archive == nullptr) return CantWrite(error.get());
  zip_source_keep(buffer);
  absl::Cleanup discarder = [archive] { zip_discard(archive); };

  constexpr uint16_t kFirstDay = 1 << 5 | 1;  // 1 January 1980
  for (auto& [name, bytes] : files) {
    const std::string_view flat = bytes.Flatten();
    zip_source_t* const source = zip_source_buffer(archive, flat.data(), flat.size(), 0);
    const int64_t index = zip_file_add(archive, name.c_str(), source, ZIP_FL_ENC_UTF_8);
    if (index < 0) zip_source_free(source);
    if (index < 0 || zip_set_file_compression(archive, index, ZIP_CM_STORE, 0) != 0 ||
        zip_file_set_dostime(archive, index, 0, kFirstDay, 0) != 0) {
      return CantWrite(zip_get_error(archive));
    }
  }
  if (zip_close(archive) != 0) return CantWrite(zip_get_error(archive));
  std::move(discarder).Cancel();

  zip_stat_t stat;
  if (zip_source_stat(buffer, &stat) != 0 || zip_source_open(buffer) != 0) {
    return CantWrite(zip_source_error(buffer));
  }
  std::string bytes(stat.size, '\0');
  if (std::cmp_not_equal(zip_source_read(buffer, bytes.data(), bytes.size()), bytes.size())) {
    return CantWrite(zip_source_error(buffer));
  }
  return absl::Cord(std::move(bytes));
}

}  // namespace tensorreduce
