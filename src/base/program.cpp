#include "base/program.hpp"

#include <fmt/core.h>
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <string_view>
#include <thread>

#include "base/digest.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "base/paths.hpp"

namespace sortie {
namespace {

// The leader of a session.
class Child {
 public:
  explicit Child(pid_t pid) : pid_(pid) {}
  Child(const Child&) = delete;
  ~Child() {
    if (status_) return;
    kill(-pid_, SIGKILL);
    for (int tries = 0; tries < 20 && !status(); ++tries) std::this_thread::sleep_for(1ms);
    // One that hangs in a driver may take for ever.
    if (!status_) std::thread{wait_for_child, pid_}.detach();
  }

  std::optional<int> status() {
    if (int found = 0; !status_ && waitpid(pid_, &found, WNOHANG) != 0) status_ = found;
    return status_;
  }

 private:
  pid_t pid_;
  std::optional<int> status_;
};

// False if nothing was there.
bool drain(Fd& pipe, std::string& text, size_t most_output) {
  std::array<char, 16 * KiB> buffer;
  const ssize_t got = pipe ? read(pipe.get(), buffer.data(), buffer.size()) : -1;
  if (got == 0) pipe.close();
  if (got <= 0 || text.size() > most_output) return false;
  text.append(buffer.data(), static_cast<size_t>(got));
  return true;
}

}  // namespace

std::string ProgramResult::complaint() const {
  if (!status) return "it did not answer in time";
  if (WIFSIGNALED(*status)) return "it was killed by " + signal_name(WTERMSIG(*status));
  const std::string_view words = trim(trim(errors).empty() ? output : errors);
  if (words.empty()) return fmt::format("it exited with {}", WEXITSTATUS(*status));
  return printable(
      replace_all(words.substr(words.size() - std::min<size_t>(words.size(), 600)), "\n", " "));
}

ProgramResult run_program(const ProgramRun& run) {
  Pipe output = make_pipe(), errors = make_pipe();
  const pid_t pid = spawn({.arguments = run.arguments,
                           .environment = run.environment,
                           .descriptors = {-1, output.write.get(), errors.write.get()},
                           .own_session = true,
                           .folder = run.folder});
  Child child{pid};
  output.write.close();
  errors.write.close();
  set_nonblocking(output.read.get());
  set_nonblocking(errors.read.get());
  const Fd end = watch_process(pid);
  const Bell stopped;
  const std::stop_callback ring{run.stop, [&] { stopped.ring(); }};

  ProgramResult result;
  for (auto deadline = Steady::now() + run.patience;
       !result.status && Steady::now() < deadline && !run.stop.stop_requested();) {
    std::array<pollfd, 4> watched{{{output.read.get(), POLLIN, 0},
                                   {errors.read.get(), POLLIN, 0},
                                   {end.get(), POLLIN, 0},
                                   {stopped.fd(), POLLIN, 0}}};
    poll(watched.data(), watched.size(), end ? 200 : 10);
    result.status = child.status();
    while (drain(output.read, result.output, run.most_output) ||
           drain(errors.read, result.errors, run.most_output)) {
    }
    if (run.tick && run.tick()) deadline = Steady::now() + run.patience;
  }
  return result;
}

std::optional<std::string> output_of(const Strings& arguments, const Environment& environment,
                                     Duration patience) {
  ProgramResult result = run_program({.arguments = arguments,
                                      .environment = environment,
                                      .patience = patience,
                                      .most_output = GiB});
  return result.succeeded() ? std::optional{std::move(result.output)} : std::nullopt;
}

TemporaryFolder::TemporaryFolder(const std::string& parent)
    : path_(join_path(parent, "sortie-" + random_hex(8))) {
  make_folders(path_);
}

TemporaryFolder::~TemporaryFolder() {
  try {
    remove_tree(path_);
  } catch (const Error&) {
    // Nothing depends on it.
  }
}

}  // namespace sortie
