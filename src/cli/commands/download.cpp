#include <unistd.h>

#include <algorithm>

#include "api/download_wire.hpp"
#include "base/files.hpp"
#include "base/paths.hpp"
#include "cli/commands/commands.hpp"
#include "cli/session.hpp"
#include "cli/snapshot_files.hpp"
#include "cli/table.hpp"
#include "cli/terminal.hpp"
#include "core/preflight.hpp"
#include "http/url.hpp"

namespace sortie::cli {
namespace {

void print_list(const api::ClientFiles& listed) {
  Rows rows{{"FILE", "SIZE", "SHA-256"}};
  for (const api::ClientFile& file : listed.files)
    rows.push_back({printable(file.name), to_text(file.size), file.sha256.str()});
  print(lay_out(rows));
}

// The processor that an ELF program is for. Nothing for any other file.
std::string_view machine_of(std::string_view start) {
  return start.starts_with("\177ELF") && start.size() >= 20 ? start.substr(18, 2) : "";
}

// It could not even fetch the right one, once it has replaced this one.
void check_runs_here(std::string_view program) {
  if (machine_of(program) == machine_of(read_file("/proc/self/exe", 20).value_or(""))) return;
  throw Error{Code::unsupported, "this server's 'sortie' is for another processor than this one"}
      .hint(fmt::format("fetch sortie-{}, if 'sortie download' lists it, and rename that",
                        image_architecture(machine_name())));
}

int download(Session& session, const Arguments& arguments) {
  const auto listed = session.client().get<api::ClientFiles>("/downloads");
  if (arguments.words.empty()) {
    arguments.json() ? print_json(listed) : print_list(listed);
    return 0;
  }
  const std::string& name = arguments.words[0];
  const auto file = std::ranges::find(listed.files, name, &api::ClientFile::name);
  if (file == listed.files.end())
    throw Error{Code::not_found, fmt::format("this server hands out no {}", quote(name))}.hint(
        "'sortie download' lists what it has");
  const std::string folder = arguments.value("--output").value_or(".");
  check_destination(folder);
  const std::string bytes =
      session.client().call({.path = "/downloads/" + http::percent_encode(name)});
  if (Digest::of({bytes}) != file->sha256)
    throw Error{Code::damaged, fmt::format("{} did not arrive as it was listed", quote(name))}.hint(
        "try again; the server may have been upgraded just now");
  if (name == "sortie") check_runs_here(bytes);
  make_folders(folder, 0777);
  const std::string path = join_path(folder, base_name(name));
  replace_file(path, bytes, Sync::yes);
  chmod(path.c_str(), name.ends_with(".whl") ? 0644 : 0755);
  print_fetched({path, file->size}, arguments.json());
  return 0;
}

}  // namespace

Command download_command() {
  return {"download",
          "[FILE]",
          "List or fetch the clients of the server's own release",
          "Those are this program and the Python wheels. A file of the same name is replaced.",
          {{"-o,--output", "DIR", "Where to; this folder by default"}, json_flag},
          "sortie download\nsortie download sortie -o ~/.local/bin",
          download};
}

}  // namespace sortie::cli
