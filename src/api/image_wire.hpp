#pragma once

#include <fmt/format.h>

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "api/asset_wire.hpp"
#include "core/image.hpp"
#include "core/job_spec.hpp"

namespace sortie::api {

// What the routes of images take and give.

struct ImageInfo {
  std::string digest;  // "sha256:HEX"
  Strings names;
  Bytes size;
  std::string architecture;
  int64_t layers = 0;
  std::optional<std::string> base;  // the digest of the image that it was made from
  std::optional<JobId> job;         // that made it
  std::string setup;
  TimePoint created_at;
  int64_t jobs = 0;  // that took it
};
BOOST_DESCRIBE_STRUCT(ImageInfo, (),
                      (digest, names, size, architecture, layers, base, job, setup, created_at,
                       jobs))

struct ImagePage {
  std::vector<ImageInfo> images;
  std::optional<std::string> next;
};
BOOST_DESCRIBE_STRUCT(ImagePage, (), (images, next))

// Versions by the names under which Python imports them.
using Packages = std::vector<std::pair<std::string, std::string>>;

// What an image's files show. Nothing in it is run for this.
struct ImageSoftware {
  std::optional<std::string> system, python, cuda, cudnn, nccl, tensorrt, mpi, mkl;
  std::vector<std::pair<std::string, Packages>> packages;  // by group
};
BOOST_DESCRIBE_STRUCT(ImageSoftware, (),
                      (system, python, cuda, cudnn, nccl, tensorrt, mpi, mkl, packages))

// How an image suits one kind of device in a pool, or the pool itself if that has none.
struct Suitability {
  std::string pool;
  std::string devices;
  std::optional<std::string> obstacle;
  Strings warnings;
};
BOOST_DESCRIBE_STRUCT(Suitability, (), (pool, devices, obstacle, warnings))

struct ImageDetail : ImageInfo, ImageSoftware {
  Environment environment;
  ImageNeeds needs;
  std::vector<Suitability> suits;
};
BOOST_DESCRIBE_STRUCT(ImageDetail, (ImageInfo, ImageSoftware), (environment, needs, suits))

// At the image's own registry, instead of what the server knows.
struct Login {
  std::string username, password;
};
BOOST_DESCRIBE_STRUCT(Login, (), (username, password))

struct Pull {
  std::string image;
  std::string pool;  // for whose processors; by default the first
  // Instead of those two: what this job needs, unless it is there or the job could not run in it.
  std::optional<JobSpec> job;
  Environment environment;  // the caller's variables about proxies and registries' credentials
  std::optional<Login> login;
};
BOOST_DESCRIBE_STRUCT(Pull, (), (image, pool, job, environment, login))

struct NamedImage : ImageInfo {
  std::string name;     // with its digest, as a job records it
  bool changed = true;  // false if the name stood for that image before
  Strings notices;
};
BOOST_DESCRIBE_STRUCT(NamedImage, (ImageInfo), (name, changed, notices))

struct Commit {
  JobId job;
  bool setup_only = false;  // without what its command changed
  Environment environment;  // laid over the image's own
};
BOOST_DESCRIBE_STRUCT(Commit, (), (job, setup_only, environment))

struct Push {
  std::string destination;  // by default the image's own name
  Environment environment;  // as for a pull
  std::optional<Login> login;
};
BOOST_DESCRIBE_STRUCT(Push, (), (destination, environment, login))

struct Pushed {
  std::string image;  // the destination, with the digest that it has there
};
BOOST_DESCRIBE_STRUCT(Pushed, (), (image))

// Whether a pull or a push heeds that variable of its caller.
bool matters_to_registries(std::string_view name);

// For an image that is made here. Throws Code::invalid.
ImageReference parse_new_name(std::string_view text);

std::string image_path(std::string_view image, std::string_view rest = {});

}  // namespace sortie::api
