#include "server/images/assembly.hpp"

#include <fmt/format.h>

#include <exception>

#include "base/json_convert.hpp"
#include "core/job_spec.hpp"
#include "core/preflight.hpp"
#include "server/images/layout.hpp"
#include "server/images/software.hpp"
#include "server/log.hpp"

namespace sortie {
namespace {

// Overlays take 500 at most, and their names have to fit in one page.
constexpr size_t most_layers = 400;

std::string home_of(ImageTree& tree, const std::string& user) {
  const std::string name = user.empty() ? "0" : user.substr(0, user.find(':')),
                    accounts = tree.read("etc/passwd");
  for (const std::string_view line : split(accounts, '\n')) {
    const auto fields = split(line, ':');
    if (fields.size() > 5 && (fields[0] == name || fields[2] == name) && fields[5].starts_with('/'))
      return std::string{fields[5]};
  }
  return "/root";
}

boost::json::object& object_at(json::Value& parent, const char* key) {
  json::Value& value = parent.as_object()[key];
  return value.is_object() ? value.get_object() : value.emplace_object();
}

}  // namespace

Assembly::Assembly(Store& store, ProjectId project, std::vector<ImageLayer> below)
    : store_(store),
      uploader_{project, random_hex(8)},
      sink_(store, uploader_),
      upload_(sink_),
      layers_(std::move(below)) {
  for (const ImageLayer& layer : layers_) {
    held_.push_back(store.hold(project, layer.changes));
    root_ = held_.emplace_back(store.hold(project, layer.root)).tree();
  }
  if (!layers_.empty()) return;
  root_ = FolderWriter{upload_}.finish();
  upload_.finish();
}

Assembly::~Assembly() {
  try {
    store_.database().write([&](db::Transaction& change) { store_.finish(change, uploader_); });
  } catch (const std::exception& failure) {
    log_warning(fmt::format("an image's upload stays until it expires: {}", failure.what()));
  }
}

void Assembly::add_layer(const std::function<void(ImageTree&, Upload&)>& change,
                         std::optional<Digest> blob) {
  if (layers_.size() == most_layers)
    throw Error{Code::too_large, fmt::format("an image has at most {} layers", most_layers)}.hint(
        "build it in fewer steps");
  SnapshotReader reader = store_.reader(uploader_.project, root_.digest);
  ImageTree tree{reader, root_};
  change(tree, upload_);
  const Ref before = std::exchange(root_, tree.write(upload_));
  upload_.finish();
  const Ref changes = write_changes(reader, upload_, before.digest, root_.digest);
  upload_.finish();
  layers_.push_back({changes.digest, root_.digest, {changes.size}, changes.count, blob});
}

void Assembly::add_changes(const Digest& changes) {
  held_.push_back(store_.hold(uploader_.project, changes));
  add_layer([&](ImageTree& tree, Upload&) { tree.lay_over(changes); });
}

Image Assembly::finish(Image image) {
  if (layers_.empty()) add_layer([](ImageTree&, Upload&) {});
  const json::Value config = json::parse(image.config);
  SnapshotReader reader = store_.reader(uploader_.project, root_.digest);
  ImageTree tree{reader, root_};
  image.layers = layers_;
  image.environment = check_config(image.config).second;
  for (const auto& [name, value] : image.environment) validate_variable(name, value);
  image.home = home_of(tree, json::text_at(config, {"config", "User"}));
  image.needs = {json::text_at(config, {"architecture"}), requirements_in(image.environment),
                 find_software(tree, image).cuda.value_or(""), image.base.has_value()};
  image.size = {root_.size};
  image.created_at = now();
  return image;
}

Image derive_image(Assembly& assembly, const Image& base, const std::optional<Digest>& changes,
                   const Environment& variables, JobId job, const std::string& setup) {
  if (!changes && variables.empty()) return base;
  if (changes) assembly.add_changes(*changes);
  Environment environment = base.environment;
  for (const auto& [name, value] : variables) environment[name] = value;
  json::Value config = json::parse(base.config);
  boost::json::array& list = object_at(config, "config")["Env"].emplace_array();
  for (const std::string& assignment : assignments(environment))
    list.push_back(json::from_bytes(assignment));
  Image image = assembly.finish(
      {.config = json::write(config), .base = base.digest, .job = job, .setup = setup});
  // It has no manifest until it is pushed.
  image.digest = Digest::of(
      {"sortie image", base.digest.bytes(), image.layers.back().root.bytes(), image.config});
  return image;
}

api::ImageSoftware software_of(Store& store, ProjectId project, const ImageContent& image) {
  const HeldSnapshot root = store.hold(project, image.layers.back().root);
  SnapshotReader reader = store.reader(project, root.tree().digest);
  ImageTree tree{reader, root.tree()};
  return find_software(tree, image);
}

}  // namespace sortie
