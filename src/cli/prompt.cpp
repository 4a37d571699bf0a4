#include "cli/prompt.hpp"

#include <fmt/format.h>
#include <poll.h>
#include <termios.h>
#include <unistd.h>

#include <csignal>

#include "base/fd.hpp"
#include "base/process.hpp"
#include "cli/terminal.hpp"
#include "core/account.hpp"

namespace sortie::cli {
namespace {

// Ctrl-C, too, must leave the terminal as it was.
std::string read_line(std::string_view question, bool hidden) {
  termios before{};
  const bool terminal = tcgetattr(STDIN_FILENO, &before) == 0;
  termios keys = before;
  if (hidden) keys.c_lflag &= ~static_cast<tcflag_t>(ECHO | ISIG);
  if (hidden) keys.c_cc[VEOL] = before.c_cc[VINTR];
  if (terminal) tcsetattr(STDIN_FILENO, TCSANOW, &keys);
  if (terminal) write_to(STDERR_FILENO, fmt::format("{}: ", question));
  std::string line;
  char c = 0;
  const auto interrupts = [&] { return terminal && static_cast<cc_t>(c) == before.c_cc[VINTR]; };
  while (read(STDIN_FILENO, &c, 1) == 1 && c != '\n' && !interrupts()) line += c;
  if (terminal) tcsetattr(STDIN_FILENO, TCSANOW, &before);
  if (terminal && hidden) write_to(STDERR_FILENO, "\n");
  if (interrupts()) _exit(128 + SIGINT);
  if (line.ends_with('\r')) line.pop_back();
  if (line.empty())
    throw Error{Code::usage, fmt::format("there was no answer to '{}'", question)}.hint(
        "type it, or give it as a line of standard input");
  return line;
}

}  // namespace

std::string ask(std::string_view question) { return std::string{trim(read_line(question, false))}; }

std::string ask_secretly(std::string_view question) { return read_line(question, true); }

std::string ask_new_password() {
  std::string password = ask_secretly("New password");
  validate_password(password);
  if (isatty(STDIN_FILENO) != 0 && ask_secretly("Once more") != password)
    throw Error{Code::invalid, "the two passwords differ"}.hint("try again");
  return password;
}

}  // namespace sortie::cli
