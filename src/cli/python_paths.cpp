#include "cli/python_paths.hpp"

#include <algorithm>
#include <set>

#include "base/files.hpp"
#include "base/paths.hpp"
#include "cli/listings.hpp"

namespace sortie::cli {
namespace {

bool has_python(const Node& folder) {
  return std::ranges::any_of(folder.children, [](const Node& child) {
    return child.entry.name.ends_with(".py") || has_python(child);
  });
}

// Those that it is told to choose from, or all if it is told nothing.
Strings pyenv_versions(const std::string& root, const std::string& folder, std::string told) {
  const auto hear = [&](const std::string& file) {
    told += ":" + read_file(file, 4 * KiB).value_or("");
  };
  hear(join_path(root, "version"));
  for (std::string_view above = folder; above.size() > 1; above = parent_of(above))
    hear(join_path(above, ".python-version"));
  std::ranges::replace_if(told, [](char each) { return contains(" \t\r\n", {&each, 1}); }, ':');
  const auto names = split(told, ':');
  const Strings all = list_folder(join_path(root, "versions"));
  Strings chosen;
  std::ranges::copy_if(all, std::back_inserter(chosen), [&](const std::string& version) {
    return std::ranges::any_of(
        names, [&](std::string_view name) { return !name.empty() && version.starts_with(name); });
  });
  return chosen.empty() ? all : chosen;
}

// The installations that the job's Python may be, found without starting it.
std::set<std::string> prefixes(const api::Submission& job, const Environment& environment) {
  const auto value = [&](const char* name) {
    return environment.contains(name) ? environment.at(name) : "";
  };
  std::set<std::string> found{value("VIRTUAL_ENV"), value("CONDA_PREFIX"), value("PYTHONUSERBASE"),
                              join_path(value("HOME"), ".local")};
  std::set<std::string> pyenvs;
  const std::string first =
      job.command.empty() ? std::string{split(trim(job.script), ' ').at(0)} : job.command[0];
  for (const std::string& program : Strings{"python", "python3", first}) {
    std::string path =
        contains(program, "/") ? program : find_program(program, value("PATH")).value_or("");
    if (path.empty()) continue;
    if (!path.starts_with('/')) path = join_path(job.folder, path);
    const std::string prefix{parent_of(parent_of(path))};
    found.insert(prefix);
    if (prefix == "/usr" || prefix == "/") found.insert("/usr/local");
    if (base_name(parent_of(path)) == "shims") pyenvs.insert(prefix);
  }
  for (const std::string& root : pyenvs) {
    for (const std::string& version : pyenv_versions(root, job.folder, value("PYENV_VERSION")))
      found.insert(fmt::format("{}/versions/{}", root, version));
  }
  std::erase_if(
      found, [](const std::string& prefix) { return !prefix.starts_with('/') || prefix == "/"; });
  return found;
}

Strings site_folders(const std::set<std::string>& prefixes, Listings& listings) {
  const auto is_python = [](std::string_view name) { return name.starts_with("python3."); };
  Strings folders;
  for (const std::string& prefix : prefixes) {
    for (const std::string& name : listings.names_in(join_path(prefix, "lib"), is_python)) {
      folders.push_back(fmt::format("{}/lib/{}/site-packages", prefix, name));
      folders.push_back(fmt::format("{}/lib/{}/dist-packages", prefix, name));
    }
  }
  return folders;
}

// A folder to import from, or the place of one named package.
struct Pointer {
  std::string path;
  std::string package;
};

// Setuptools writes: MAPPING = {'name': '/path/of/name', ...}
void read_finder(std::string_view source, std::vector<Pointer>& pointers) {
  for (const std::string_view line : split(source, '\n')) {
    if (!line.starts_with("MAPPING")) continue;
    const auto parts = split(line, '\'');
    for (size_t i = 1; i + 2 < parts.size(); i += 4) {
      pointers.push_back({std::string{parts[i + 2]}, std::string{parts[i]}});
    }
  }
}

bool is_finder(std::string_view name) {
  return name.starts_with("__editable__") && name.ends_with("_finder.py");
}

std::vector<Pointer> editable_installs(const Strings& sites, Listings& listings) {
  const auto points = [](std::string_view name) {
    return is_finder(name) || name.ends_with(".pth");
  };
  std::vector<Pointer> pointers;
  for (const std::string& site : sites) {
    for (const std::string& name : listings.names_in(site, points)) {
      const bool finder = is_finder(name);
      const std::string text = read_file(join_path(site, name), 1 * MiB).value_or("");
      if (finder) read_finder(text, pointers);
      for (const std::string_view line : split(finder ? "" : std::string_view{text}, '\n')) {
        if (line.starts_with('/') && !line.starts_with(site))
          pointers.push_back({std::string{trim(line)}});
      }
    }
  }
  return pointers;
}

// The folder on the import path from which that package would be found, if its place has its name.
std::optional<std::string> import_root(const Pointer& pointer) {
  if (pointer.package.empty()) return pointer.path;
  const std::string tail = "/" + replace_all(pointer.package, ".", "/");
  if (!pointer.path.ends_with(tail)) return std::nullopt;
  return pointer.path.substr(0, pointer.path.size() - tail.size());
}

}  // namespace

Strings pin_python_imports(api::Submission& job, const Node& code, const api::Home& home) {
  Environment environment = job.env;
  environment.insert(job.inherited.environment.begin(), job.inherited.environment.end());
  std::string search = environment["PYTHONPATH"];
  std::vector<Pointer> pointers;
  for (const std::string_view entry : split(search, ':')) {
    if (entry.starts_with('/')) pointers.push_back({std::string{entry}});
  }
  const size_t on_path = pointers.size();
  if (has_python(code)) {
    Listings listings{home.path("stat-cache/python")};
    const Strings sites = site_folders(prefixes(job, environment), listings);
    std::ranges::move(editable_installs(sites, listings), std::back_inserter(pointers));
    listings.save();
  }
  Strings notices;
  for (size_t i = 0; i < pointers.size(); ++i) {
    const Pointer& pointer = pointers[i];
    // A single module is named without its ".py".
    const auto real = real_path(exists(pointer.path) ? pointer.path : pointer.path + ".py");
    const auto inside = real ? path_within(job.folder, *real) : std::nullopt;
    if (!inside) continue;
    const auto root = import_root(pointer);
    const bool copied = root && code.find(*inside) != nullptr && !contains(*root, ":") &&
                        path_within(job.folder, real_path(*root).value_or(""));
    if (!copied) {
      notices.push_back(
          fmt::format("Python imports from {} itself, not from the snapshot: edits there "
                      "reach the job",
                      *real));
    } else if (i >= on_path && !contains(fmt::format(":{}:", search), fmt::format(":{}:", *root))) {
      search += (search.empty() ? "" : ":") + *root;
    }
  }
  if (search != environment["PYTHONPATH"]) {
    (job.env.contains("PYTHONPATH") ? job.env : job.inherited.environment)["PYTHONPATH"] = search;
  }
  return notices;
}

}  // namespace sortie::cli
