#include "runner/checkpoints.hpp"

#include <algorithm>

#include "base/binary.hpp"
#include "base/files.hpp"
#include "base/paths.hpp"
#include "snapshot/chunker.hpp"

namespace sortie {
namespace {

int64_t inode_of(const Candidate& candidate) {
  return static_cast<int64_t>(candidate.status.st_ino & INT64_MAX);
}

// The end of the last tensor that the header of a safetensors file lists.
int64_t end_of_tensors(std::string_view header) {
  int64_t end = 0;
  for (size_t at = 0; (at = header.find("\"data_offsets\"", at)) != std::string_view::npos; ++at) {
    const std::string_view pair = header.substr(at, header.find(']', at) - at);
    end = std::max(end, to_integer(trim(pair.substr(pair.rfind(',') + 1))).value_or(0));
  }
  return end;
}

// Some formats show it: zip, as PyTorch, Keras and NumPy write, and safetensors.
std::optional<bool> is_cut_short(const Candidate& candidate) {
  if (candidate.path.ends_with(half_written_ending)) return false;
  const int64_t size = candidate.status.st_size;
  const auto bytes = [&](int64_t offset, int64_t length) {
    return read_at(candidate.file, std::max<int64_t>(offset, 0),
                   static_cast<size_t>(std::min(length, size)), candidate.path);
  };
  const std::string start = bytes(0, 9);
  if (start.starts_with("PK\3\4")) return !contains(bytes(size - 66 * KiB, 66 * KiB), "PK\5\6");
  if (!candidate.path.ends_with(".safetensors") || start.size() < 9 || start[8] != '{')
    return std::nullopt;
  const auto header =
      static_cast<int64_t>(std::min<uint64_t>(Decoder{start, "a header"}.fixed(8), 100 * MiB));
  return size - 8 - header < end_of_tensors(bytes(8, header));
}

// Whether it may be the earlier content with more at its end. Only a short one is compared.
bool has_only_grown(const Candidate& candidate) {
  if (!candidate.earlier || candidate.from_base) return true;
  const Ref& before = candidate.earlier->content;
  if (candidate.status.st_size < before.size) return false;
  return before.kind != ObjectKind::chunk ||
         digest_of(ObjectKind::chunk, read_at(candidate.file, 0, static_cast<size_t>(before.size),
                                              candidate.path)) == before.digest;
}

bool is_binary(const Candidate& candidate) {
  const std::string start = read_at(candidate.file, 0, 4 * KiB, candidate.path);
  return start.empty() || start.find('\0') != std::string::npos;
}

bool is_named_as_checkpoint(std::string_view path) {
  return ends_with_any(path, {".pt", ".pth", ".ckpt", ".bin", ".pkl", ".npy", ".h5", ".keras",
                              ".safetensors", ".pdparams", ".pdopt", ".tar"});
}

// A database is made to be open all the time, and to be cut off.
bool is_database(const Candidate& candidate) {
  return ends_with_any(candidate.path, {"-wal", "-shm", "-journal", ".mdb"}) ||
         read_at(candidate.file, 0, 15, candidate.path) == "SQLite format 3";
}

// Where it is not known that its writer was cut off: one that was being rewritten is shorter than
// it was.
bool shrank_at_death(const Candidate& candidate, const Ending& ending) {
  if (candidate.status.st_size >= candidate.earlier.value().content.size) return false;
  const auto open = std::ranges::find(ending.open_at_stop, inode_of(candidate), &OpenFile::inode);
  if (open != ending.open_at_stop.end()) {
    // A program that just exits writes no more than what is in its buffer.
    const int64_t added = candidate.status.st_size - open->size.count;
    const int64_t lacking = candidate.earlier.value().content.size - candidate.status.st_size;
    return added <= 0 || (added <= 8 * KiB && lacking > 64 * KiB);
  }
  if (candidate.from_base && !is_binary(candidate)) return false;
  if (ending.cause == Cause::lost) return true;
  const bool killed = ending.signal || ending.exit_code > 128;
  return ending.cause == Cause::exited && changed_since(candidate.status, ending.at - 5s) &&
         (killed || is_binary(candidate));
}

}  // namespace

bool is_log_like(const WrittenFile& file) {
  return file.appending || contains(base_name(file.path), "tfevents") ||
         ends_with_any(file.path,
                       {".log", ".txt", ".out", ".err", ".csv", ".tsv", ".jsonl", ".wandb"});
}

std::string family_of(std::string_view name) {
  std::string family;
  for (const char letter : name) {
    if (letter < '0' || letter > '9') {
      family += letter;
    } else if (!family.ends_with('/')) {
      family += '/';
    }
  }
  return family;
}

Choice choose_while_running(const Candidate& candidate, const WrittenFiles& written,
                            TimePoint looked) {
  const auto open = written.find(inode_of(candidate));
  if (open == written.end() && !changed_since(candidate.status, looked))
    return is_cut_short(candidate) == true ? Choice::hold_back : Choice::take_if_still;
  const bool log = is_log_like({candidate.path, open != written.end() && open->second.appending});
  return log && has_only_grown(candidate) ? Choice::take : Choice::hold_back;
}

Choice choose_at_end(const Candidate& candidate, const Ending& ending) {
  if (ending.cause == Cause::exited && ending.exit_code == 0) return Choice::take;
  if (const auto cut = is_cut_short(candidate)) return *cut ? Choice::set_aside : Choice::take;
  if (is_database(candidate) || (is_log_like({candidate.path}) && has_only_grown(candidate)))
    return Choice::take;
  const bool cut_off =
      std::ranges::count(ending.cut_off, inode_of(candidate), &OpenFile::inode) > 0;
  if (!candidate.earlier)
    return cut_off && is_named_as_checkpoint(candidate.path) ? Choice::set_aside : Choice::take;
  return cut_off || shrank_at_death(candidate, ending) ? Choice::set_aside : Choice::take;
}

}  // namespace sortie
