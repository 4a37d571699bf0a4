#include "devices/cdi.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <string_view>
#include <utility>

#include "base/files.hpp"
#include "base/paths.hpp"
#include "base/yaml.hpp"
#include "core/image.hpp"
#include "devices/vendor.hpp"

namespace sortie {
namespace {

const Yaml& member(const Yaml& map, std::string_view key) {
  static const Yaml nothing;
  const auto found = std::ranges::find(map.items, key, &Yaml::key);
  return found != map.items.end() ? *found : nothing;
}

Strings texts(const Yaml& list) {
  Strings all;
  for (const Yaml& item : list.items) all.push_back(item.text);
  return all;
}

void add_once(std::vector<ContainerEdits::Bind>& binds, ContainerEdits::Bind bind) {
  if (std::ranges::count(binds, bind.target, &ContainerEdits::Bind::target) == 0)
    binds.push_back(std::move(bind));
}

void add_node(ContainerEdits& edits, const std::string& source, const std::string& target) {
  add_once(edits.nodes, {source, target, {"bind", "rw", "nosuid", "noexec"}});
}

void apply(const Yaml& given, ContainerEdits& edits) {
  for (const std::string& assignment : texts(member(given, "env"))) {
    if (const size_t equals = assignment.find('='); equals != std::string::npos)
      edits.environment[assignment.substr(0, equals)] = assignment.substr(equals + 1);
  }
  for (const Yaml& node : member(given, "deviceNodes").items) {
    const std::string &path = member(node, "path").text, &host = member(node, "hostPath").text;
    add_node(edits, host.empty() ? path : host, path);
  }
  for (const Yaml& mount : member(given, "mounts").items) {
    const std::string& type = member(mount, "type").text;
    ContainerEdits::Bind bind{member(mount, "hostPath").text, member(mount, "containerPath").text,
                              texts(member(mount, "options")), type.empty() ? "bind" : type};
    if (bind.type == "bind") bind.options.insert(bind.options.begin(), "rbind");
    add_once(edits.mounts, std::move(bind));
  }
  for (const Yaml& hook : member(given, "hooks").items) {
    edits.hooks.push_back({member(hook, "hookName").text, member(hook, "path").text,
                           texts(member(hook, "args")), texts(member(hook, "env")),
                           to_integer(member(hook, "timeout").text)});
  }
}

// The last file first.
std::vector<Yaml> read_files(const Strings& folders, const std::string& kind, Strings& problems) {
  std::vector<Yaml> files;
  for (const std::string& folder : folders) {
    for (const std::string& name : list_folder(folder)) {
      if (!name.ends_with(".json") && !name.ends_with(".yaml") && !name.ends_with(".yml")) continue;
      const std::string path = join_path(folder, name);
      const std::string text = read_file(path).value_or("");
      try {
        // JSON may be indented with tabs, and has none within its strings.
        if (contains(text, kind))
          files.insert(
              files.begin(),
              parse_yaml(name.ends_with(".json") ? replace_all(text, "\t", " ") : text, path));
      } catch (const Error& error) {
        problems.push_back(fmt::format("a CDI file was passed over: {}", error.what()));
      }
    }
  }
  std::erase_if(files, [&](const Yaml& file) { return member(file, "kind").text != kind; });
  return files;
}

std::pair<const Yaml*, const Yaml*> find_device(const std::vector<Yaml>& files,
                                                const Device& device) {
  for (const std::string& name :
       {device.uuid, std::to_string(device.index), fmt::format("gpu{}", device.index)}) {
    for (const Yaml& file : files) {
      for (const Yaml& entry : member(file, "devices").items) {
        if (!name.empty() && member(entry, "name").text == name) return {&file, &entry};
      }
    }
  }
  return {};
}

void add_driver(const Vendor& vendor, ContainerEdits& edits) {
  for (const std::string& path : vendor.host_paths) {
    if (exists(path)) add_once(edits.mounts, {path, path});
  }
  if (vendor.host_libraries.empty()) return;
  edits.library_folder = join_path(own_folder_in_image, "driver/lib");
  edits.program_folder = join_path(own_folder_in_image, "driver/bin");
  for (const std::string& folder : vendor.library_folders()) {
    // The toolkit's own copies are not the driver's.
    if (contains(folder, "/stubs") || contains(folder, "/compat")) continue;
    for (const std::string& name : list_folder(folder)) {
      const bool wanted = std::ranges::any_of(
          vendor.host_libraries, [&](const std::string& start) { return name.starts_with(start); });
      if (const auto path = wanted ? real_path(join_path(folder, name)) : std::nullopt)
        add_once(edits.mounts, {*path, join_path(edits.library_folder, name)});
    }
  }
  if (const auto tool = vendor.find_tool())
    add_once(edits.mounts, {*tool, join_path(edits.program_folder, vendor.tool)});
}

// A file that was made for another driver names what is no longer there.
std::optional<std::string> first_missing(const ContainerEdits& edits) {
  for (const auto* binds : {&edits.nodes, &edits.mounts}) {
    for (const ContainerEdits::Bind& bind : *binds) {
      if (bind.type == "bind" && !exists(bind.source)) return bind.source;
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<ContainerEdits> edits_from_cdi(std::span<const Device> devices,
                                             const Strings& folders, Strings& problems) {
  if (devices.empty() || devices[0].cdi.empty()) return std::nullopt;
  const std::vector<Yaml> files = read_files(folders, devices[0].cdi, problems);
  ContainerEdits edits;
  std::set<const Yaml*> applied;
  for (const Device& device : devices) {
    const auto [file, entry] = find_device(files, device);
    if (file == nullptr) return std::nullopt;
    if (applied.insert(file).second) apply(member(*file, "containerEdits"), edits);
    apply(member(*entry, "containerEdits"), edits);
  }
  if (const auto missing = first_missing(edits)) {
    problems.push_back(fmt::format(
        "the CDI file for {} was passed over, as it names {}, which is gone: generate it again",
        devices[0].cdi, quote(*missing)));
    return std::nullopt;
  }
  return edits;
}

ContainerEdits edits_for(std::span<const Device> devices, const Strings& cdi_folders) {
  Strings problems;
  auto edits = edits_from_cdi(devices, cdi_folders, problems);
  if (!edits && !devices.empty()) {
    edits.emplace();
    for (const Device& device : devices) {
      for (const std::string& node : device.nodes) {
        if (exists(node)) add_node(*edits, node, node);
      }
      if (device.nodes.empty() || !exists(device.nodes[0]))
        problems.push_back(fmt::format(
            "the container lacks {}: no CDI file has it, and there is no {}", device.id,
            device.nodes.empty() ? "node in its declaration" : printable(device.nodes[0])));
    }
    if (const Vendor* vendor = find_vendor(devices[0].vendor)) add_driver(*vendor, *edits);
  }
  ContainerEdits result = edits.value_or(ContainerEdits{});
  result.notices = std::move(problems);
  return result;
}

}  // namespace sortie
