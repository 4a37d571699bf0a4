#include <poll.h>
#include <termios.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "api/experiment_wire.hpp"
#include "base/enums.hpp"
#include "base/numbers.hpp"
#include "base/unicode.hpp"
#include "cli/commands/commands.hpp"
#include "cli/job_text.hpp"
#include "cli/session.hpp"
#include "cli/table.hpp"
#include "cli/terminal.hpp"
#include "cli/views.hpp"

namespace sortie::cli {
namespace {

std::vector<LiveJob> look(Session& session) {
  const auto usage = session.client().get<api::PresentUsage>("/usage").jobs;
  std::vector<LiveJob> live;
  for (Job& job : session.list_jobs({{"active", "true"}}).jobs) {
    const auto used = std::ranges::find(usage, job.id, &api::JobUsage::job);
    live.push_back(
        {std::move(job), used != usage.end() ? std::optional<Usage>{*used} : std::nullopt});
  }
  std::ranges::sort(
      live, {}, [](const LiveJob& job) { return std::pair{job.state == State::queued, job.id}; });
  return live;
}

// Their mean utilisation, and their memory in all.
std::string devices_text(const Usage& usage) {
  double busy = 0;
  Bytes memory;
  for (const DeviceUse& device : usage.devices) {
    busy += device.utilization.value_or(0) / static_cast<double>(usage.devices.size());
    memory += device.memory_used.value_or(Bytes{});
  }
  return usage.devices.empty() ? "" : fmt::format("{:.0f}%, {}", busy, to_text(memory));
}

// No larger than `size`, if that is given.
std::string picture(Session& session, const std::optional<TerminalSize>& size) {
  std::string text;
  const auto pools = session.client().get<api::ServerInfo>("/server").pools;
  for (const api::PoolInfo& pool : pools)
    text += fmt::format("pool {}: {}\n", pool.name, load_text(pool));
  const std::vector<LiveJob> jobs = look(session);
  const size_t shown =
      size ? std::min(jobs.size(), std::max(size->rows, pools.size() + 5) - pools.size() - 4)
           : jobs.size();
  Rows rows{{"ID", "NAME", "STATE", "TIME", "CPUS", "MEMORY", "DISK", "GPUS", "LATEST"}};
  for (const LiveJob& job : std::span{jobs}.first(shown)) {
    const Usage used = job.usage.value_or(Usage{});
    const auto figure = [&](std::string cell) { return job.usage ? cell : ""; };
    rows.push_back(
        {std::to_string(job.id.count), shorten(printable(job.name), 24),
         std::string{name_of(job.state)}, run_time(job, now()),
         figure(fmt::format("{:.2f}", used.cpus)), figure(to_text(used.memory)),
         figure(to_text(used.disk)), devices_text(used),
         job.reason.code == "running" ? metrics_text(job.metrics) : printable(job.reason.message)});
  }
  if (std::ranges::all_of(pools, [](const api::PoolInfo& pool) { return pool.gpus.count == 0; })) {
    for (Strings& row : rows) row.erase(row.end() - 2);
  }
  text += "\n" + (jobs.empty() ? "No job is running or waiting.\n" : lay_out(rows));
  if (shown < jobs.size()) text += fmt::format("and {} more\n", jobs.size() - shown);
  return text;
}

// The terminal's second screen, with keys that arrive at once and unseen.
class Screen {
 public:
  Screen() : has_keys_(tcgetattr(STDIN_FILENO, &before_) == 0) {
    termios keys = before_;
    keys.c_lflag &= ~static_cast<tcflag_t>(ICANON | ECHO);
    if (has_keys_) tcsetattr(STDIN_FILENO, TCSANOW, &keys);
    print("\x1B[?1049h");
  }
  Screen(const Screen&) = delete;
  ~Screen() {
    dprintf(STDOUT_FILENO, "\x1B[?1049l");
    if (has_keys_) tcsetattr(STDIN_FILENO, TCSANOW, &before_);
  }

  static void draw(std::string_view text, size_t width) {
    std::string frame = "\x1B[H";
    for (const std::string_view line : split(trim(text), '\n'))
      frame += shorten(line, width - 1) + "\x1B[K\n";
    print(frame + "\x1B[J");
  }

  // False once the user has had enough.
  bool pause() {
    std::array<pollfd, 2> watched{
        {{signals_.get(), POLLIN, 0}, {has_keys_ ? STDIN_FILENO : -1, POLLIN, 0}}};
    poll(watched.data(), watched.size(), 1000);
    char key = 0;
    if (watched[1].revents != 0 && (read(STDIN_FILENO, &key, 1) <= 0 || key == 'q' || key == 'Q'))
      return false;
    const int signal = take_signal(signals_.get());
    return signal == 0 || signal == SIGWINCH;
  }

 private:
  Fd signals_ = signal_descriptor({SIGINT, SIGTERM, SIGHUP, SIGWINCH});
  termios before_{};
  bool has_keys_;
};

int top(Session& session, const Arguments& arguments) {
  if (arguments.json()) {
    print_json(look(session));
  } else if (arguments.has("--once") || !takes_codes(STDOUT_FILENO)) {
    print(picture(session, std::nullopt));
  } else {
    session.client().call({.path = "/server"});
    session.set_starting(Session::Starting::never);
    Screen screen;
    do {
      const TerminalSize size = terminal_size(STDOUT_FILENO).value_or(TerminalSize{});
      Screen::draw(session.remote() || session.home().has_server() ? picture(session, size)
                                                                   : "The server is not running.",
                   size.columns);
    } while (screen.pause());
  }
  return 0;
}

}  // namespace

Command top_command() {
  return {"top",
          "",
          "Watch what your jobs use, and their latest metrics",
          "It draws anew every second until you press q. Without a terminal it prints once.",
          {{"--once", "", "Print once"}, json_flag},
          "sortie top",
          top};
}

}  // namespace sortie::cli
