#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/digest.hpp"
#include "core/asset.hpp"
#include "core/ids.hpp"
#include "core/preflight.hpp"

namespace sortie {

// How a user names an image.
struct ImageReference {
  enum class Source : uint8_t { registry, layout, oci_archive, docker_archive };
  Source source = Source::registry;
  std::string place;  // a repository with its registry, or a path
  std::string tag;    // may be empty, for a file or with a digest
  std::optional<Digest> digest;

  // python:3.12, HOST/PATH[:TAG][@sha256:HEX], oci:PATH[:TAG], oci-archive:PATH or
  // docker-archive:PATH. Throws Code::invalid.
  static ImageReference parse(std::string_view text);

  // Without the digest, and as short as people write it: "python:3.12".
  std::string name() const;
  std::string str() const;
  std::string registry() const { return place.substr(0, place.find('/')); }
  std::string repository() const { return place.substr(place.find('/') + 1); }
};

// What --image takes for the machine's own software, where a pool has a default image.
constexpr std::string_view no_image = "none";

// "sha256:HEX", and back. Throws Code::invalid.
std::string oci_digest(const Digest& digest);
Digest parse_oci_digest(std::string_view text);
// With only the start of its digest.
std::string brief_image(std::string_view pinned);

struct ImageLayer {
  Digest changes;  // a snapshot of what it adds to the layers below, with a whiteout for all that
                   // it removes
  Digest root;     // a snapshot of the whole file system up to here
  Bytes size;      // of the changes
  int64_t files = 0;
  std::optional<Digest> blob;  // that it was pulled as
};
BOOST_DESCRIBE_STRUCT(ImageLayer, (), (changes, root, size, files, blob))

// What a node needs to know of an image.
struct ImageContent {
  Digest digest;
  std::vector<ImageLayer> layers;  // the lowest first; at least one
  Environment environment;
  std::string home;  // of the image's user
};
BOOST_DESCRIBE_STRUCT(ImageContent, (), (digest, layers, environment, home))

// The changes of its layers, the topmost first: each once, and the empty ones only if it has no
// other.
std::vector<Input> layers_to_mount(const ImageContent& image);

struct Image : ImageContent {
  ImageNeeds needs;
  Bytes size;                  // of its file system
  std::string config;          // its OCI configuration, as JSON
  std::optional<Digest> base;  // the image that it was made from
  std::optional<JobId> job;    // that made it
  std::string setup;
  TimePoint created_at;  // here
};
BOOST_DESCRIBE_STRUCT(Image, (ImageContent), (needs, size, config, base, job, setup, created_at))

// What a job changed in its image's file system.
struct SavedRoot {
  std::optional<Digest> changes;       // none if it changed nothing
  std::optional<std::string> problem;  // why they were not saved
  int request = 0;                     // the last that this answers
  bool final = false;                  // the job had ended
};
BOOST_DESCRIBE_STRUCT(SavedRoot, (), (changes, problem, request, final))

// Changes up to this size are saved without --keep-root.
constexpr Bytes small_root{32 * MiB};

// Where a job's folder appears in an image, and all else that Sortie brings.
constexpr std::string_view job_folder_in_image = "/sortie";
constexpr std::string_view own_folder_in_image = "/.sortie";

}  // namespace sortie
