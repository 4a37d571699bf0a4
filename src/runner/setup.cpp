#include "runner/setup.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <variant>

#include "api/transfer.hpp"
#include "base/files.hpp"
#include "base/walk.hpp"
#include "core/diagnosis.hpp"
#include "runner/command.hpp"
#include "runner/enclosure.hpp"
#include "runner/setup_key.hpp"
#include "sandbox/mounts.hpp"

namespace sortie {
namespace {

std::optional<ImageContent> tell_server(api::Client& client, const api::SetupResult& result) {
  return client.send<api::SetupAnswer>("POST", "/runner/setup", result).image;
}

Stamp fingerprint(const std::string& path) {
  const Fd folder = open_folder(path);
  Stamp sum = stamp_of(status_of(folder.get()));
  walk_folder(folder.get(),
              [&](int, const std::string&, const struct stat& status) { sum += stamp_of(status); });
  return sum;
}

Ending setup_failure(const SetupSurroundings& around, Ending ending) {
  if (ending.cause != Cause::exited) return ending;
  JobSpec spec = around.watch.job.spec;
  spec.command.clear();
  spec.script = std::exchange(spec.setup, "");
  spec.network = true;
  ending.last_output = around.watch.spool.last_output();
  const Reason cause = judge(spec, ending).reason;
  return {.cause = Cause::not_started,
          .at = now(),
          .problem = Reason{"setup_failed",
                            "its setup failed: " + replace_all(cause.message, "the command", "it"),
                            cause.hint}};
}

std::variant<ImageContent, Ending> run_setup(const SetupSurroundings& around, const Digest& key) {
  const api::Assignment& job = around.watch.job;
  Enclosure enclosure{around.ticket, job, job.image, "setup", around.inputs};
  around.inputs.wait(
      {"running_setup", "its setup is running, the result of which is then cached", ""}, 0s);
  Command command = setup_command(around.ticket, job, around.workspace);

  Supervisor::Surroundings watch = around.watch;
  // The places to mount on are no change of the setup's.
  make_mount_places(command.mounts, command.folder);
  const Stamp before = fingerprint(around.workspace.folder());
  watch.on_start = [](const Started&) {};
  watch.one_stream = true;
  const Ending ending =
      enclosure.run(std::move(command), around.workspace, {}, around.supervisor, watch);
  if (ending.cause != Cause::exited || ending.exit_code != 0) return setup_failure(around, ending);

  around.inputs.wait({"saving_setup", "the result of its setup is being saved", ""}, 0s);
  Bytes saved;
  const Progress progress = [&, due = Steady::now() + 10s](Bytes more) mutable {
    saved += more;
    around.inputs.progress(more);
    if (Steady::now() < due) return;
    due = Steady::now() + 10s;
    around.inputs.wait(
        {"saving_setup",
         fmt::format("the result of its setup is being saved ({} so far)", to_text(saved)), ""},
        0s);
  };
  api::Client& client = around.inputs.client;
  const ImageContent image = api::with_second_upload([&](bool /*afresh*/) {
    return tell_server(client, {key, true, enclosure.upload_changes(client, progress)}).value();
  });
  around.clearing =
      std::async(std::launch::async, [folder = enclosure.folder()] { remove_tree(folder); });
  around.watch.spool.forget_output();
  // So that the job is the same whether or not its setup was cached.
  if (fingerprint(around.workspace.folder()) != before) {
    around.notices.emplace_back(
        "what its setup wrote to the working or output folder was dropped, since only changes to "
        "the image are cached");
    around.workspace.prepare(client, around.inputs.progress);
  }
  return image;
}

}  // namespace

std::variant<ImageContent, Ending> set_up_image(const SetupSurroundings& around) {
  const api::Assignment& job = around.watch.job;
  const Digest key = setup_key(job, around.workspace);
  const bool redo = job.spec.redo_setup && job.attempt == 1;
  const auto cached = [&] {
    return redo ? std::nullopt : tell_server(around.inputs.client, {key});
  };
  if (auto image = cached()) return std::move(*image);

  const std::string path = NodeFolder{around.ticket.node_folder}.setup_lock(key);
  make_folders(std::string{parent_of(path)});
  const Fd lock = open_file(path, O_RDWR | O_CREAT);
  for (Backoff pause{5ms, 200ms}; !try_lock(lock.get(), path);)
    around.inputs.wait({"waiting_for_setup", "another job is running the same setup", ""},
                       pause.next());
  if (auto image = cached()) return std::move(*image);
  auto outcome = run_setup(around, key);
  // Whoever waits for it still, or comes later, finds the result.
  if (std::holds_alternative<ImageContent>(outcome)) unlink(path.c_str());
  return outcome;
}

}  // namespace sortie
