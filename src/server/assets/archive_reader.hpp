#pragma once

#include <clocale>
#include <exception>
#include <memory>

#include "base/error.hpp"
#include "server/assets/seekable.hpp"
#include "snapshot/upload.hpp"

// The two libraries that read archives, behind exceptions and streams.
namespace sortie {

// What a tar file holds once its compression, if any, is undone. Reading it to the end checks the
// checksums. `file` outlives it.
ReadMore decompressed(Seekable& file);

// A `detail` that has the word "truncated" makes it one that is cut short.
Error broken_archive(std::string_view detail);

struct ArchiveEntry {
  enum class Kind : uint8_t { file, folder, link, hard_link, other };
  Kind kind = Kind::other;
  std::string path;
  std::string target;
  unsigned mode = 0;
  int64_t size = 0;    // as the archive claims
  int64_t offset = 0;  // of its content, in a tar file
  int64_t user = 0, group = 0;
  int64_t modified = 0;  // in seconds since 1970
  std::vector<std::pair<std::string, std::string>> attributes;
};

// Throws Code::invalid for what is damaged, cut short or encrypted. For the thread that made it.
class ArchiveReader {
 public:
  // An empty `encoding` leaves the bytes of names as they are.
  ArchiveReader(Seekable& zip, const std::string& encoding);
  ArchiveReader(ReadMore tar, const std::string& encoding);
  // Of one entry, which is all that the file holds.
  explicit ArchiveReader(Seekable& compressed);
  ArchiveReader(const ArchiveReader&) = delete;
  ~ArchiveReader();

  std::optional<ArchiveEntry> next();
  // The entry's content.
  size_t read(std::span<char> buffer);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace sortie
