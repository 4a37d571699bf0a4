#include <fmt/format.h>

#include <algorithm>

#include "base/unicode.hpp"
#include "cli/commands/commands.hpp"
#include "cli/images.hpp"
#include "cli/job_text.hpp"
#include "cli/table.hpp"
#include "cli/terminal.hpp"
#include "cli/views.hpp"

namespace sortie::cli {
namespace {

std::string origin_of(const api::ImageInfo& image) {
  if (!image.job) return "pulled";
  if (image.setup.empty()) return fmt::format("job {}", image.job->count);
  return "setup: " + shorten(printable(trim(image.setup)), 40);
}

int ls(Session& session, const Arguments& arguments) {
  api::ImagePage all{.next = ""};
  while (all.next) {
    auto page =
        session.client().get<api::ImagePage>(http::with_query("/images", {{"cursor", *all.next}}));
    std::ranges::move(page.images, std::back_inserter(all.images));
    all.next = page.next;
  }
  Rows rows{{"NAME", "DIGEST", "SIZE", "ADDED", "JOBS", "FROM"}};
  for (const api::ImageInfo& image : all.images) {
    for (const std::string& name : image.names.empty() ? Strings{"-"} : image.names)
      rows.push_back({printable(brief_image(name)), brief_digest(image.digest), to_text(image.size),
                      age_text(image.created_at, now()), std::to_string(image.jobs),
                      origin_of(image)});
  }
  if (arguments.json()) {
    print_json(all.images);
  } else if (all.images.empty()) {
    notice("there are no images yet", "fetch one with: sortie image pull python:3.12");
  } else {
    print(lay_out(rows));
  }
  return 0;
}

int rm(Session& session, const Arguments& arguments) {
  RemovedVersions done;
  int64_t jobs = 0;
  for (const std::string& word : arguments.words) {
    const auto image = session.client().get<api::ImageDetail>(
        api::image_path(done.removed.emplace_back(locate_image(word))));
    if (image.names.size() < 2) jobs += image.jobs;
  }
  if (!arguments.has("--yes"))
    confirm(fmt::format(
        "Remove {}?{}", join_some(done.removed, 10),
        jobs > 0 ? fmt::format(" Then {} can be run again only if it can be pulled again.",
                               counted(jobs, "job"))
                 : ""));
  for (const std::string& name : done.removed) session.remove(api::image_path(name));
  arguments.json() ? print_json(done)
                   : notice(fmt::format("removed {}; 'sortie server gc' frees the space",
                                        join_some(done.removed, 10)));
  return 0;
}

}  // namespace

Command image_ls_command() {
  return {"image ls",
          "",
          "List the images that were pulled or made here",
          "Those without a name are cached setups, or what a name stood for when a job took it.",
          {json_flag},
          "sortie image ls",
          ls};
}

Command image_rm_command() {
  return {
      "image rm",
      "REF...",
      "Remove images, with their cached setups",
      "REF is a name or the start of a digest. Of an image with several names only that name goes.",
      {{"-y,--yes", "", "Do not ask"}, json_flag},
      "sortie image rm python:3.12 -y",
      rm};
}

}  // namespace sortie::cli
