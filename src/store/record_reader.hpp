#pragma once

#include <deque>

#include "db/objects.hpp"
#include "snapshot/pack.hpp"
#include "store/blobs.hpp"

namespace sortie {

// Reads one project's records. Objects are mostly read in the order of their upload, and a request
// to S3 is slow, so it reads ahead. For one thread at a time.
class RecordReader {
 public:
  RecordReader(db::Database& database, Blobs& blobs, ProjectId project)
      : database_(database), blobs_(blobs), project_(project) {}

  // Not yet checked against its hash. Throws Code::damaged if the store has lost it.
  std::string read(const Digest& digest);

 private:
  struct Window {
    std::string pack;
    int64_t offset = 0;
    std::string bytes;
    size_t next = 0;  // where in the bytes the record that was read last ends
  };

  std::optional<std::string> read_next(const Digest& digest);
  std::string read_at(const db::ObjectPlace& place);

  db::Database& database_;
  Blobs& blobs_;
  ProjectId project_;
  Codec codec_;
  std::deque<Window> windows_;  // one for a pack, the last used first
};

}  // namespace sortie
