#pragma once

#include "core/ids.hpp"
#include "db/database.hpp"

namespace sortie::db {

// A snapshot that a job, a version or an image names, and so keeps.
struct Root {
  enum class Use : uint8_t { code, resume, results, root, version, image };
  Use use;
  int64_t owner = 0;  // the id of the job, the version or the image
  ProjectId project;
  Digest snapshot;
  std::string what;  // such as "dataset mnist@1" or "results of job 7"
};

void for_each_root(Session& session, const std::function<void(const Root&)>& visit);

}  // namespace sortie::db
