#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/ids.hpp"
#include "core/image.hpp"
#include "db/database.hpp"

namespace sortie::db {

struct ImageRow {
  int64_t id = 0;
  Image image;
  Strings names;
};

// Returns its id. One that is there already stays as it is.
int64_t insert_image(Transaction& transaction, ProjectId project, const Image& image);
// With its names, and the setups that it is the result of.
void delete_image(Transaction& transaction, int64_t id);

std::optional<ImageRow> find_image(Session& session, ProjectId project, const Digest& digest);
// The newest first, from below that id.
std::vector<ImageRow> list_images(Session& session, ProjectId project, int64_t before = INT64_MAX,
                                  int64_t limit = INT64_MAX);
// Those whose digest starts with these hexadecimal digits.
std::vector<Digest> images_starting_with(Session& session, ProjectId project,
                                         const std::string& digits);

struct ImageName {
  Digest digest;
  std::string stamp;  // of the file that it was read from, if any
};

void save_image_name(Transaction& transaction, ProjectId project, const std::string& name,
                     int64_t image, const std::string& stamp);
void delete_image_name(Transaction& transaction, ProjectId project, const std::string& name);
std::optional<ImageName> find_image_name(Session& session, ProjectId project,
                                         const std::string& name);

void save_setup(Transaction& transaction, ProjectId project, const Digest& key, int64_t image);
std::optional<ImageRow> find_setup(Session& session, ProjectId project, const Digest& key);

void record_image_use(Transaction& transaction, JobId job, int64_t image);
int64_t jobs_of_image(Session& session, int64_t image);
// A job that takes the image and has not ended.
std::optional<JobId> active_user_of_image(Session& session, int64_t image);

// Those without a name that no job took, but for the newest result of each setup in an image that
// stays.
std::set<int64_t> unwanted_images(Session& session);

}  // namespace sortie::db
