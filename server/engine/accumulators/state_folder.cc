#include "server/engine/accumulators/state_folder.h"

#include <fcntl.h>
#include <sys/file.h>

#include <cerrno>
#include <set>
#include <system_error>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "server/engine/accumulators/disk.h"
#include "server/engine/accumulators/schema.h"
#include "tensor/status_macros.h"

namespace tensorreduce::accumulators {
namespace {

namespace fs = std::filesystem;

constexpr char kLockFile[] = "lock";
// In version 1 it held every accumulator. Now it holds the version alone, which keeps older servers
// from taking the folder for an empty one.
constexpr char kVersionFile[] = "accumulators.sqlite";
constexpr char kVersionLog[] = "accumulators.sqlite-wal";
constexpr char kAll[] = "accumulators";
// Takes the place of kAll once it is whole and the version says so.
constexpr char kAllToBe[] = "accumulators.new";
// Within kAll: an accumulator that is being made or deleted.
constexpr char kScratch[] = "scratch";
constexpr std::string_view kPrefix = "accumulators/";
// An id may be "..".
constexpr std::string_view kSuffix = ".acc";
// An empty file beside each folder, so that the loss of a whole folder shows.
constexpr char kMarkSuffix[] = ".name";

std::string FolderOf(std::string_view name) {
  return absl::StrCat(absl::StripPrefix(name, kPrefix), kSuffix);
}

bool Exists(const fs::path& path) {
  std::error_code error;
  return fs::exists(path, error) || error;
}

absl::Status RemoveAll(const fs::path& path) {
  std::error_code error;
  fs::remove_all(path, error);
  return error ? absl::UnavailableError("can't remove a folder: " + error.message())
               : absl::OkStatus();
}

fs::path MarkOf(fs::path folder) { return folder.replace_extension(kMarkSuffix); }

// Without it the accumulator is still whole, so this may fail.
void Mark(const fs::path& folder) {
  if (Exists(MarkOf(folder))) return;
  const OpenFile mark(open(MarkOf(folder).c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666));
  SyncFolder(folder.parent_path()).IgnoreError();
}

absl::Status InUse() {
  return absl::FailedPreconditionError("another server is using it; give each its own folder");
}

// Unlike a lock of fcntl, this one survives the closing of other descriptors of the file.
absl::StatusOr<OpenFile> Lock(const fs::path& path, int flags) {
  OpenFile file(open(path.c_str(), flags | O_CLOEXEC, 0666));
  if (file.get() < 0) return absl::ErrnoToStatus(errno, "can't write to the folder");
  if (flock(file.get(), LOCK_EX | LOCK_NB) == 0) return file;
  return errno == EWOULDBLOCK ? InUse() : absl::ErrnoToStatus(errno, "can't lock the folder");
}

// Also gives the names in a file of version 1, and moves its log into it.
absl::StatusOr<int64_t> ReadVersion(const fs::path& path, std::vector<std::string>& names) {
  TR_ASSIGN_OR_RETURN(Database database, Database::Open(path));
  TR_ASSIGN_OR_RETURN(const int64_t version, VersionOf(database));
  if (version > 1) return version;
  TR_RETURN_IF_ERROR(CheckLogOfVersion1(path, database));
  database.Trust();
  TR_RETURN_IF_ERROR(database.Run("PRAGMA wal_checkpoint(TRUNCATE)"));
  TR_RETURN_IF_ERROR(database.Query("SELECT name FROM accumulators", {}, [&](Database::Row row) {
    const bool usable = FolderOf(row.Bytes(0)).find_first_of({"/\0", 2}) == std::string::npos;
    names.emplace_back(row.Bytes(0));
    return usable ? absl::OkStatus() : absl::DataLossError("an accumulator's name is damaged");
  }));
  return version;
}

}  // namespace

absl::StatusOr<StateFolder> StateFolder::Open(const std::string& path) {
  std::error_code error;
  const fs::path absolute = fs::absolute(path, error);
  if (error) return absl::ErrnoToStatus(error.value(), "can't find the folder");
  TR_RETURN_IF_ERROR(MakeFolder(absolute));
  // The file's lock also holds over NFS, and the folder's holds if someone removes the file.
  std::vector<OpenFile> locks;
  for (const auto& [locked, flags] :
       {std::pair{absolute, O_RDONLY}, {absolute / kLockFile, O_RDWR | O_CREAT}}) {
    TR_ASSIGN_OR_RETURN(OpenFile lock, Lock(locked, flags));
    locks.push_back(std::move(lock));
  }
  StateFolder folder(absolute, std::move(locks));
  TR_RETURN_IF_ERROR(folder.Prepare());
  RemoveAll(absolute / kAll / kScratch).IgnoreError();
  return folder;
}

absl::Status StateFolder::Prepare() const {
  const bool established = Exists(path_ / kAll);
  if (!established && !Exists(path_ / kVersionFile) && !Exists(path_ / kVersionLog))
    return Migrate({});
  std::vector<std::string> names;
  const absl::StatusOr<int64_t> version = ReadVersion(path_ / kVersionFile, names);
  if (absl::IsFailedPrecondition(version.status())) return InUse();
  // It held nothing else.
  if (established && absl::IsDataLoss(version.status())) return WriteVersion();
  if (!version.ok())
    return {version.status().code(), absl::StrCat(kVersionFile, ": ", version.status().message())};
  if (*version == 1) {
    if (!established) return Migrate(names);
    return absl::FailedPreconditionError(
        "it has the files of two schema versions; restore a backup into an empty folder");
  }
  if (established) return absl::OkStatus();
  if (Exists(path_ / kAllToBe)) return Rename(path_ / kAllToBe, path_ / kAll);
  return absl::DataLossError("the folder `accumulators` is gone from it; remove it to start anew");
}

absl::Status StateFolder::Migrate(const std::vector<std::string>& names) const {
  const fs::path all = path_ / kAllToBe;
  const auto copy = [&](const std::string& name) {
    const fs::path folder = all / FolderOf(name);
    TR_RETURN_IF_ERROR(MakeFolder(folder));
    absl::Status status = Store::Migrate(folder, path_ / kVersionFile, name);
    if (!absl::IsDataLoss(status)) return status;
    // It will answer DATA_LOSS. The old file stays for rescue, until the accumulator is deleted.
    std::error_code error;
    fs::create_hard_link(path_ / kVersionFile, folder / "version1.sqlite", error);
    return error ? status : SyncFolder(folder);
  };
  TR_RETURN_IF_ERROR(RemoveAll(all));
  TR_RETURN_IF_ERROR(MakeFolder(all));
  for (const std::string& name : names) {
    if (const absl::Status status = copy(name); !status.ok()) {
      RemoveAll(all).IgnoreError();
      return {status.code(), absl::StrCat("can't copy it to schema version ", kSchemaVersion,
                                          ", so it stays as it was: ", status.message())};
    }
  }
  TR_RETURN_IF_ERROR(WriteVersion());
  return Rename(all, path_ / kAll);
}

absl::Status StateFolder::WriteVersion() const {
  const fs::path draft = path_ / absl::StrCat(kVersionFile, ".new");
  TR_RETURN_IF_ERROR(RemoveAll(draft));
  {
    TR_ASSIGN_OR_RETURN(Database database, Database::Open(draft, /*make=*/true));
    TR_RETURN_IF_ERROR(database.RunScript("PRAGMA journal_mode = OFF"));
    TR_RETURN_IF_ERROR(SetVersion(database));
  }
  return Rename(draft, path_ / kVersionFile);
}

absl::StatusOr<std::vector<std::string>> StateFolder::Names() const {
  std::set<std::string> names;
  std::error_code error;
  for (fs::directory_iterator entry(path_ / kAll, error); !error && entry != end(entry);
       entry.increment(error)) {
    const fs::path& path = entry->path();
    if (path.extension() == kSuffix) Mark(path);
    if (path.extension() == kSuffix || path.extension() == kMarkSuffix)
      names.insert(absl::StrCat(kPrefix, path.stem().string()));
  }
  if (error) return absl::ErrnoToStatus(error.value(), "can't list the accumulators");
  return std::vector(names.begin(), names.end());
}

fs::path StateFolder::PathOf(std::string_view name) const { return path_ / kAll / FolderOf(name); }

absl::Status StateFolder::Create(const Definition& definition, std::string_view token) const {
  const fs::path scratch = path_ / kAll / kScratch;
  const fs::path folder = PathOf(definition.name);
  if (std::error_code error; fs::exists(folder, error)) {
    return absl::FailedPreconditionError(
        absl::StrCat("--state-dir has a folder for ", definition.name,
                     " that the server has not loaded; restart it"));
  }
  const absl::Status status = [&] {
    TR_RETURN_IF_ERROR(RemoveAll(scratch));
    TR_RETURN_IF_ERROR(MakeFolder(scratch));
    TR_RETURN_IF_ERROR(Store::Make(scratch, definition, token));
    return Rename(scratch, folder);
  }();
  if (status.ok()) {
    Mark(folder);
    return absl::OkStatus();
  }
  Delete(definition.name).IgnoreError();
  return {absl::IsResourceExhausted(status) ? status.code() : absl::StatusCode::kUnavailable,
          absl::StrCat("can't write to --state-dir, so nothing changed: ", status.message())};
}

absl::Status StateFolder::Delete(std::string_view name) const {
  const fs::path scratch = path_ / kAll / kScratch;
  // The move makes it one step. A disk too full even for that can still remove the files.
  RemoveAll(scratch).IgnoreError();
  TR_RETURN_IF_ERROR(RemoveAll(MarkOf(PathOf(name))));
  Rename(PathOf(name), scratch).IgnoreError();
  RemoveAll(scratch).IgnoreError();
  absl::Status status = RemoveAll(PathOf(name));
  if (status.ok()) status = SyncFolder(path_ / kAll);
  if (status.ok()) return status;
  return absl::UnavailableError(
      absl::StrCat("can't delete from --state-dir, so repeat the call: ", status.message()));
}

}  // namespace tensorreduce::accumulators
