// Reads a job file into the options that core/job_options.hpp lists.
#include <algorithm>
#include <array>

#include "base/paths.hpp"
#include "base/yaml.hpp"
#include "core/foreign/foreign.hpp"
#include "core/job_options.hpp"

namespace sortie {
namespace {

using Form = JobOption::Form;
using Source = JobDraft::Source;
using Text = const std::string&;

void read_run(JobDraft& draft, const Yaml& member) {
  if (member.kind == Yaml::Kind::list) {
    for (const Yaml& item : member.items) draft.spec.command.push_back(item.as_text());
  } else {
    draft.spec.script = member.as_text();
  }
}

void read_version(const Yaml& member) {
  if (parse_integer(member.as_text(), 1, INT64_MAX) <= job_file_version) return;
  throw Error{Code::unsupported,
              fmt::format("this Sortie reads job files up to version {}", job_file_version)}
      .hint("use a newer Sortie");
}

void read_pairs(JobDraft& draft, const JobOption& option, const Yaml& map, Text path) {
  for_each_key(map, path, [&](const Yaml& member) {
    if (contains(member.key, "=")) {
      throw Error{Code::invalid, "a name cannot have '=' in it"}.hint("write NAME: VALUE");
    }
    if (option.form == Form::grid && member.kind == Yaml::Kind::list) {
      option.apply(draft, member.key + "=any");
      Strings& values = draft.sweep.back().second = {};
      for (const Yaml& item : member.items) values.push_back(item.as_text());
      expand_grid({}, draft.sweep);
      return;
    }
    const bool bare = member.kind == Yaml::Kind::nothing && member.text.empty();
    option.apply(draft, bare ? member.key : fmt::format("{}={}", member.key, member.as_text()));
  });
}

void read_option(JobDraft& draft, const JobOption& option, const Yaml& member, Text path) {
  const bool pairs = option.form == Form::pairs || option.form == Form::grid;
  const bool repeatable = pairs || option.form == Form::list;
  if (member.kind == Yaml::Kind::nothing) return;
  if (pairs && member.kind == Yaml::Kind::map) {
    read_pairs(draft, option, member, path);
  } else if (repeatable && member.kind == Yaml::Kind::list) {
    for (const Yaml& item : member.items) {
      if (pairs && item.kind == Yaml::Kind::map) {
        read_pairs(draft, option, item, path);
      } else {
        option.apply(draft, item.as_text());
      }
    }
  } else {
    option.apply(draft, member.as_text());
  }
}

// What other platforms call a key, where the spelling would not lead to it.
struct OtherWord {
  std::string_view word, key;
};
constexpr auto other_words = std::to_array<OtherWord>({{"command", "run"},
                                                       {"cmd", "run"},
                                                       {"script", "run"},
                                                       {"entrypoint", "run"},
                                                       {"num_workers", "nodes"},
                                                       {"workers", "nodes"},
                                                       {"machines", "nodes"},
                                                       {"num_gpus", "gpus"},
                                                       {"accelerators", "gpus"},
                                                       {"num_cpus", "cpus"},
                                                       {"cores", "cpus"},
                                                       {"ram", "memory"},
                                                       {"timeout", "time"},
                                                       {"walltime", "time"},
                                                       {"environment", "env"},
                                                       {"hyperparameters", "params"}});

void read_member(JobDraft& draft, const Yaml& member, Text path) {
  if (member.key == "run") return read_run(draft, member);
  if (member.key == "version") return;
  const auto options = job_options();
  const auto option = std::ranges::find(options, member.key, &JobOption::key);
  if (option == options.end()) {
    std::vector<std::string_view> known{"run"};
    for (const JobOption& each : options) known.push_back(each.key);
    known.emplace_back("version");
    const auto* other = std::ranges::find(other_words, member.key, &OtherWord::word);
    throw other != other_words.end()
        ? unknown_key(member, known).hint(fmt::format("did you mean '{}'?", other->key))
        : unknown_key(member, known);
  }
  const auto source_of = [&] { return std::pair{draft.source, draft.code_folder}; };
  const auto before = source_of();
  read_option(draft, *option, member, path);
  if (before != source_of() && before != std::pair{Source::snapshot, std::string{}}) {
    throw Error{Code::invalid, "code, no_code and here exclude each other"}.hint("keep one");
  }
}

}  // namespace

JobDraft parse_job_file(std::string_view bytes, const std::string& path,
                        const std::string& current) {
  const bool is_yaml = ends_with_any(lowercase(path), {".yaml", ".yml", ".json"});
  if (!is_yaml && foreign::is_batch_script(bytes))
    return foreign::read_batch_script(bytes, {path, current});
  JobDraft draft;
  const std::string name = printable(path);
  const Yaml file = parse_yaml(bytes, name);
  if (foreign::is_dstack_task(file)) return foreign::read_dstack_task(file, {path, current});
  if (foreign::is_skypilot_task(file)) return foreign::read_skypilot_task(file, {path, current});
  // First, since a newer file may have keys that are unknown here.
  for_each_key(file, name, [](const Yaml& member) {
    if (member.key == "version") read_version(member);
  });
  for_each_key(file, name, [&](const Yaml& member) { read_member(draft, member, name); });
  draft.named.clear();
  if (draft.spec.image && draft.spec.image != no_image) {
    ImageReference image = ImageReference::parse(*draft.spec.image);
    if (image.source != ImageReference::Source::registry &&
        !contains("/~", image.place.substr(0, 1)))
      image.place = join_path(parent_of(path), image.place);
    draft.spec.image = image.str();
  }
  const std::string& folder = draft.code_folder;
  if (!folder.empty() && !folder.starts_with('/') && !folder.starts_with('~')) {
    draft.code_folder = join_path(parent_of(path), folder);
  }
  return draft;
}

}  // namespace sortie
