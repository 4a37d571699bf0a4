#include "cli/stat_cache.hpp"

#include <unistd.h>

#include "base/files.hpp"

namespace sortie::cli {
namespace {

constexpr auto cache_lifetime = std::chrono::days{90};

}  // namespace

std::string stat_cache_path(const api::Home& home, const api::ServerInfo& server,
                            std::string_view key) {
  return home.path("stat-cache/" +
                   Digest::of({server.id.str(), fmt::format(" {} ", server.generation), key})
                       .str()
                       .substr(0, 32));
}

void make_room_for_stat_cache(const std::string& path) {
  if (exists(path)) return;
  const std::string folder{parent_of(path)};
  for (const std::string& each : {std::string{parent_of(folder)}, folder})
    mkdir(each.c_str(), 0700);
  for (const std::string& name : list_folder(folder)) {
    const auto status = status_at(AT_FDCWD, join_path(folder, name));
    if (status && TimePoint{std::chrono::seconds{status->st_mtime}} + cache_lifetime < now())
      unlink(join_path(folder, name).c_str());
  }
}

}  // namespace sortie::cli
