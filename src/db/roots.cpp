#include "db/roots.hpp"

#include "base/enums.hpp"
#include "base/json.hpp"
#include "core/asset.hpp"
#include "core/image.hpp"
#include "db/session.hpp"

namespace sortie::db {

void for_each_root(Session& session, const std::function<void(const Root&)>& visit) {
  using Use = Root::Use;
  Query versions{
      session,
      "SELECT versions.id, project, snapshot, kind, name, number FROM versions "
      "JOIN assets ON assets.id = asset WHERE snapshot IS NOT NULL ORDER BY kind, name, number"};
  while (versions.step()) {
    const auto kind = static_cast<AssetKind>(versions.integer(3));
    visit({Use::version,
           versions.integer(0),
           {versions.integer(1)},
           versions.digest(2),
           fmt::format("{} {}@{}", name_of(kind), versions.text(4), versions.integer(5))});
  }
  Query images{session,
               "SELECT id, project, image, (SELECT min(name) FROM image_names WHERE "
               "image_names.image = id) FROM images"};
  while (images.step()) {
    const auto image = from_json<ImageContent>(images.text(2));
    const std::string name = images.is_null(3) ? image.digest.str().substr(0, 12) : images.text(3);
    for (size_t i = 0; i < image.layers.size(); ++i) {
      visit({Use::image,
             images.integer(0),
             {images.integer(1)},
             image.layers[i].changes,
             fmt::format("layer {} of the image {}", i + 1, name)});
      visit({Use::image,
             images.integer(0),
             {images.integer(1)},
             image.layers[i].root,
             fmt::format("the image {} up to layer {}", name, i + 1)});
    }
  }
  Query jobs{session,
             "SELECT json_extract(spec, '$.code'), json_extract(spec, '$.resume'), "
             "json_extract(status, '$.results.id'), json_extract(status, '$.root.changes'), id, "
             "project FROM jobs"};
  constexpr std::array names{"code", "starting point", "results", "changes to the image"};
  while (jobs.step()) {
    for (const Use use : {Use::code, Use::resume, Use::results, Use::root}) {
      const auto column = static_cast<int>(use);
      if (jobs.is_null(column)) continue;
      visit({use,
             jobs.integer(4),
             {jobs.integer(5)},
             Digest::parse(jobs.text(column)),
             fmt::format("{} of job {}", names.at(column), jobs.integer(4))});
    }
  }
}

}  // namespace sortie::db
