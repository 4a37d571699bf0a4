#include "api/asset_wire.hpp"

#include "base/enums.hpp"
#include "http/message.hpp"

namespace sortie::api {

bool is_archive_name(std::string_view name) {
  return ends_with_any(lowercase(name),
                       {".zip", ".tar", ".tar.gz", ".tgz", ".tar.xz", ".txz", ".tar.bz2", ".tbz2",
                        ".tbz", ".tar.zst", ".tar.zstd", ".tzst"});
}

std::string assets_path(AssetKind kind) { return fmt::format("/{}s", name_of(kind)); }

std::string asset_path(AssetKind kind, std::string_view name) {
  return fmt::format("{}/{}", assets_path(kind), http::percent_encode(name));
}

std::string version_path(AssetKind kind, const Input& version) {
  return fmt::format("{}/versions/{}", asset_path(kind, version.name),
                     version.version ? std::to_string(*version.version) : "latest");
}

}  // namespace sortie::api
