#include "runner/setup_key.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <fnmatch.h>

#include <algorithm>
#include <array>
#include <map>

#include "base/binary.hpp"
#include "base/files.hpp"
#include "base/walk.hpp"
#include "runner/command.hpp"

namespace sortie {
namespace {

constexpr size_t most_named = 2000;
constexpr std::array project_files{"pyproject.toml", "setup.py", "setup.cfg", "requirements.txt"};

struct Word {
  std::string text;
  bool editable = false;  // pip only points to it
};

// Those that may be paths, as a shell or pip would roughly cut them.
std::vector<Word> words_in(std::string_view text) {
  std::vector<Word> words;
  for (const std::string_view line : split(text, '\n')) {
    std::string plain{line.substr(0, trim(line).starts_with('#') ? 0 : line.find(" #"))};
    for (const char mark : {'"', '\''}) {
      const auto parts = split(line, mark);
      for (size_t i = 1; i + 1 < parts.size(); i += 2) {
        if (contains(parts[i], " ")) words.push_back({std::string{parts[i]}});
      }
    }
    for (const std::string_view separator : {";", "&", "|", "(", ")", "`"})
      plain = replace_all(plain, separator, "\n");
    std::ranges::replace_if(plain, [](char c) { return contains("\t\r\"'<>=[]", {&c, 1}); }, ' ');
    for (const std::string_view command : split(plain, '\n')) {
      std::string_view before;
      for (std::string_view word : split(command, ' ')) {
        if (word.empty()) continue;
        const std::string_view last = std::exchange(before, word);
        if (word.starts_with("-r") || word.starts_with("-c")) word.remove_prefix(2);
        for (const std::string_view here : {"$PWD/", "${PWD}/", "file://"}) {
          if (word.starts_with(here)) word.remove_prefix(here.size());
        }
        // A dot that starts a command reads a script.
        if (!word.empty() && (word != "." || !last.empty()))
          words.push_back({std::string{word}, last == "-e" || last == "--editable"});
      }
    }
  }
  return words;
}

class NamedFiles {
 public:
  NamedFiles(const api::Assignment& job, const Workspace& workspace)
      : spec_(job.spec),
        variables_(given_variables(job)),
        confined_(job.confinement.has_value()),
        workspace_(workspace) {}

  // `folder` is relative to the working folder, or absolute as the job sees it.
  void scan(std::string_view text, const std::string& folder) {
    for (const auto& [name, value] : variables_) {
      if (contains(text, "$" + name) || contains(text, "${" + name)) marks_["$" + name] = value;
    }
    for (const Word& word : words_in(text)) {
      take(word.text, word.editable);
      if (!folder.empty() && !word.text.starts_with('/'))
        take(join_path(folder, word.text), word.editable);
    }
  }

  const std::map<std::string, std::string>& marks() const { return marks_; }

 private:
  // Nothing for what lies in the image.
  std::optional<std::string> on_machine(const std::string& path) const {
    const Mount* nearest = nullptr;
    for (const Mount& mount : spec_.mounts) {
      if (path_within(mount.target, path) &&
          (nearest == nullptr || mount.target.size() > nearest->target.size()))
        nearest = &mount;
    }
    if (nearest != nullptr)
      return join_path(nearest->source, path_within(nearest->target, path).value_or(""));
    if (path.starts_with('/') || climbs_out(path)) return std::nullopt;
    return join_path(workspace_.working_folder(), path);
  }

  // A confined job's links lead nowhere that only its runner may read.
  bool stays_within(const std::string& place, const std::string& path) const {
    const auto real =
        real_path(contains(base_name(path), "*") ? std::string{parent_of(place)} : place);
    const auto holds = [&](const std::string& folder) {
      return real && path_within(real_path(folder).value_or(folder), *real);
    };
    return holds(workspace_.working_folder()) ||
           std::ranges::any_of(spec_.mounts, holds, &Mount::source);
  }

  void take(const std::string& word, bool editable) {
    const std::string whole = normal_path(word),
                      top = workspace_.as_seen(workspace_.working_folder());
    const std::string path{path_within(top, whole).value_or(whole)};
    const auto place = on_machine(path);
    if (!place || (confined_ && !stays_within(*place, path)) || marks_.contains(path) ||
        marks_.size() >= most_named)
      return;
    if (contains(base_name(path), "*") && !exists(*place)) {
      for (const std::string& name : list_folder(std::string{parent_of(*place)})) {
        if (fnmatch(std::string{base_name(path)}.c_str(), name.c_str(), FNM_PERIOD) == 0)
          take(join_path(parent_of(path), name), editable);
      }
    } else if (!is_folder(*place)) {
      take_file(path, *place);
    } else if (editable) {
      for (const char* name : project_files) take(join_path(path, name), false);
    } else {
      marks_[path] = folder_mark(path, *place);
    }
  }

  void take_file(const std::string& path, const std::string& place) {
    const Fd file = try_open(AT_FDCWD, place, O_RDONLY | O_NONBLOCK);
    if (!file || !S_ISREG(status_of(file.get()).st_mode)) return;
    Hasher hasher;
    const std::string start = read_all(file.get(), place, MiB);
    for (std::string bytes = start; !bytes.empty(); bytes = read_all(file.get(), place, MiB))
      hasher.add(bytes);
    marks_[path] = hasher.finish().str();
    if (ends_with_any(path, {".txt", ".in", ".pip", ".sh", ".bash", ".yml", ".yaml"}) ||
        start.starts_with("#!"))
      scan(start, std::string{parent_of(path)});
  }

  // A folder that is not in the snapshot may be huge, so its files' sizes and times stand for their
  // content.
  std::string folder_mark(const std::string& path, const std::string& place) const {
    if (spec_.code && place == join_path(workspace_.working_folder(), path)) {
      const Node* node = path.empty() ? nullptr : workspace_.code().find(path);
      if (path.empty()) return spec_.code->str();
      if (node != nullptr && node->is(EntryType::folder) && node->entry.content.digest)
        return node->entry.content.digest.str();
    }
    size_t sum = 0;
    walk_folder(open_folder(place).get(), [&](int, const std::string& name,
                                              const struct stat& status) {
      if (S_ISREG(status.st_mode))
        sum += std::hash<Digest>{}(Digest::of({fmt::format(
            "{} {} {} {}", name, status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec)}));
    });
    return std::to_string(sum);
  }

  const JobSpec& spec_;
  Environment variables_;
  bool confined_;
  const Workspace& workspace_;
  std::map<std::string, std::string> marks_;  // by path, or by the name of a variable
};

}  // namespace

Digest setup_key(const api::Assignment& job, const Workspace& workspace) {
  NamedFiles files{job, workspace};
  files.scan(job.spec.setup, "");
  std::string all;
  put_string(all, job.image.value().digest.bytes());
  put_string(all, job.spec.setup);
  for (const auto& [path, mark] : files.marks()) {
    put_string(all, path);
    put_string(all, mark);
  }
  return Digest::of({all});
}

}  // namespace sortie
