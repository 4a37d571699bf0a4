#include "devices/vendor.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/paths.hpp"
#include "base/program.hpp"

namespace sortie {

std::string Tool::ask(const Strings& arguments, const std::string& folder) const {
  ProgramRun run{.arguments = {path_},
                 .environment = own_environment(),
                 .folder = folder,
                 .patience = patience_,
                 .stop = stop_};
  run.arguments.insert(run.arguments.end(), arguments.begin(), arguments.end());
  // The server sees every device, whatever the shell that started it was shown.
  for (const Vendor* each : all_vendors()) run.environment.erase(each->variable);
  Strings search = vendor_.folders;
  if (const auto given = variable("LD_LIBRARY_PATH")) search.insert(search.begin(), *given);
  run.environment["LD_LIBRARY_PATH"] = join(search, ":");
  run.environment["LC_ALL"] = "C.UTF-8";
  ProgramResult result = run_program(run);
  if (result.succeeded()) return std::move(result.output);
  throw Error{result.status ? Code::system : Code::unreachable,
              fmt::format("{} failed: {}", vendor_.tool, result.complaint())};
}

DeviceReading Vendor::device(int index, std::optional<int> minor) const {
  DeviceReading device{{.id = fmt::format("{}:{}", name, index),
                        .vendor = name,
                        .index = index,
                        .type = type,
                        .variable = variable,
                        .cdi = cdi}};
  for (const std::string& node : own_nodes)
    device.nodes.push_back(replace_all(node, "{}", std::to_string(minor.value_or(index))));
  device.nodes.insert(device.nodes.end(), shared_nodes.begin(), shared_nodes.end());
  return device;
}

std::optional<std::string> Vendor::find_tool() const {
  const auto found = find_program(
      tool, fmt::format("{}:/usr/local/sbin:/usr/local/bin:/usr/bin:{}",
                        sortie::variable("PATH").value_or("/bin"), join(folders, ":")));
  return found && found->starts_with('/') ? found : std::nullopt;
}

Strings Vendor::library_folders() const {
  const std::string given = sortie::variable("LD_LIBRARY_PATH").value_or("");
  Strings all;
  for (const std::string_view folder : split(given, ':')) {
    if (folder.starts_with('/')) all.emplace_back(folder);
  }
  all.insert(all.end(), folders.begin(), folders.end());
  all.insert(all.end(),
             {fmt::format("/usr/lib/{}-linux-gnu", machine_name()), "/usr/lib64", "/usr/lib"});
  return all;
}

std::optional<std::string> Vendor::find_library() const {
  for (const std::string& folder : library.empty() ? Strings{} : library_folders()) {
    // The CUDA toolkit has one that serves only for linking.
    if (const std::string path = join_path(folder, library);
        base_name(normal_path(folder)) != "stubs" && exists(path))
      return path;
  }
  return std::nullopt;
}

std::span<const Vendor* const> all_vendors() {
  static const std::array all{&nvidia(), &iluvatar(), &enflame(), &ascend(), &amd(), &cambricon()};
  return all;
}

const Vendor* find_vendor(std::string_view name) {
  const auto found = std::ranges::find(all_vendors(), name, &Vendor::name);
  return found != all_vendors().end() ? *found : nullptr;
}

}  // namespace sortie
