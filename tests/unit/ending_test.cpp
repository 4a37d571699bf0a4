#include "core/ending.hpp"

#include <csignal>

#include "core/diagnosis.hpp"
#include "support/checks.hpp"
#include "support/property.hpp"

namespace sortie::test {
namespace {

// As "STATE EXIT_STATUS CODE".
std::string verdict_on(const Ending& ending) {
  const Verdict verdict = judge({.time = 30min}, ending);
  return fmt::format("{} {} {}", name_of(verdict.state), verdict.exit_status, verdict.reason.code);
}

Reason cause_of(const std::string& output) {
  const JobSpec spec{.left_out = {{"data/", ".gitignore:3: data/"},
                                  {"pkg/local.py", ".gitignore:4: local.py"},
                                  {"model", ".sortieignore:1: model"}}};
  return diagnose(spec, {.exit_code = 1, .last_output = output});
}

TEST(Verdicts, PassOnTheExitStatusAsAShellWould) {
  EXPECT_EQ(verdict_on({.exit_code = 0}), "succeeded 0 succeeded");
  EXPECT_EQ(verdict_on({.exit_code = 7}), "failed 7 exit_code");
  EXPECT_EQ(verdict_on({.exit_code = 126}), "failed 126 not_executable");
  EXPECT_EQ(verdict_on({.exit_code = 127}), "failed 127 command_not_found");
  EXPECT_EQ(verdict_on({.signal = SIGKILL}), "failed 137 signal");
}

TEST(Verdicts, DoNotCountACleanExitAfterTermAsSuccess) {
  EXPECT_EQ(verdict_on({Cause::stopped, 0}), "stopped 143 stopped");
  EXPECT_EQ(verdict_on({Cause::timed_out, 0}), "timed_out 124 time_limit");
  EXPECT_EQ(verdict_on({Cause::interrupted, 0}), "failed 143 interrupted");
}

TEST(Verdicts, Give125WhereTheCommandIsNotToBlame) {
  const Reason problem = reason_from(Error{Code::no_space, "the disk is full"});
  EXPECT_EQ(verdict_on({Cause::lost}), "failed 125 runner_lost");
  EXPECT_EQ(verdict_on({.cause = Cause::not_started, .problem = problem}), "failed 125 no_space");
  const Verdict dependent = failed_dependency({4}, State::timed_out);
  EXPECT_EQ(dependent.exit_status, 125);
  EXPECT_CONTAINS(dependent.reason.message, "job 4 to succeed, which ended as timed_out");
}

TEST(Verdicts, SayWhenTheGraceTimeRanOut) {
  const Ending killed{.cause = Cause::timed_out, .signal = SIGKILL};
  const std::string message = judge({.time = 30min, .grace = 5s}, killed).reason.message;
  EXPECT_CONTAINS(message, "time limit of 30m");
  EXPECT_CONTAINS(message, "grace time of 5s");
}

TEST(Verdicts, AreFinalAndHaveAReasonThatIsSafeToPrint) {
  for_all(1000, [] {
    const JobSpec spec{.left_out = {{"d" + pick_bytes(), pick_bytes()}}};
    Ending ending{one_in(2) ? static_cast<Cause>(pick(0, 5)) : Cause::exited};
    if (one_in(3)) {
      ending.signal = static_cast<int>(pick(1, 64));
    } else {
      ending.exit_code = one_in(4) ? 0 : static_cast<int>(pick(1, 255));
    }
    ending.last_output = pick_bytes() + pick_text({"", " not found: ", "Disk quota exceeded"}) +
                         spec.left_out[0].path + pick_bytes();
    if (one_in(8)) ending.crlf_script = pick_bytes();
    const Verdict verdict = judge(spec, ending);
    EXPECT_TRUE(is_final(verdict.state));
    EXPECT_EQ(verdict.exit_status == 0, verdict.state == State::succeeded);
    EXPECT_FALSE(verdict.reason.code.empty() || verdict.reason.message.empty());
    const std::string said = verdict.reason.message + verdict.reason.hint;
    EXPECT_EQ(said, printable(said));
  });
}

TEST(Retries, AreForFailuresOnlyAndRunOut) {
  const auto retried = [](State was, int attempts, State verdict) {
    return deserves_retry({.retries = 2}, {.state = was, .attempts = attempts}, {verdict});
  };
  EXPECT_TRUE(retried(State::running, 2, State::failed));
  EXPECT_FALSE(retried(State::running, 3, State::failed));
  EXPECT_FALSE(retried(State::stopping, 1, State::failed));
  for (const State verdict : {State::succeeded, State::stopped, State::timed_out}) {
    EXPECT_FALSE(retried(State::running, 1, verdict)) << name_of(verdict);
  }
}

TEST(States, AreLeftOnlyUntilTheyAreFinalAndAStopIsNeverUndone) {
  for (const std::string_view name : names_of<State>()) {
    const State state = enum_named<State>(name).value();
    EXPECT_EQ(may_become(state, State::stopped), !is_final(state)) << name;
    EXPECT_EQ(may_become(state, State::starting), state == State::queued) << name;
    EXPECT_EQ(may_become(State::stopping, state), is_final(state)) << name;
    EXPECT_FALSE(may_become(State::failed, state)) << name;
  }
}

TEST(Diagnosis, ConnectsAMissingPathToTheRuleThatLeftItOut) {
  for (const char* line :
       {"FileNotFoundError: [Errno 2] No such file or directory: 'data/a.csv'",
        "cat: ./data/a: No such file or directory", "sh: 1: cd: can't cd to data",
        "OSError: /jobs/7/work/data/x does not exist", "cat: data: 没有那个文件或目录",
        "ModuleNotFoundError: No module named 'data.loader'"}) {
    const Reason reason = cause_of(fmt::format("epoch 1\n{}\n\ncleaning up\n", line));
    EXPECT_EQ(reason.code, "ignored_path") << line;
    EXPECT_CONTAINS(reason.message, "'.gitignore:3: data/'");
    EXPECT_CONTAINS(reason.hint, "--mount data ");
  }
  EXPECT_CONTAINS(cause_of("ModuleNotFoundError: No module named 'pkg.local'").message,
                  ".gitignore:4");
}

TEST(Diagnosis, DoesNotBlameARuleForAnotherPath) {
  for (const char* line : {"No such file: 'metadata/a'", "No such file: 'data2'",
                           "No such file: '/mnt/data/a'", "No such file: 'model.pt'",
                           "loaded data/a", "ModuleNotFoundError: No module named 'datasets'"}) {
    EXPECT_NE(cause_of(line).code, "ignored_path") << line;
  }
}

TEST(Diagnosis, NamesWindowsLineEnds) {
  const Reason reason = diagnose({}, {.exit_code = 2, .crlf_script = "my run.sh"});
  EXPECT_EQ(reason.code, "crlf");
  EXPECT_CONTAINS(reason.hint, "'my run.sh'");
  EXPECT_EQ(cause_of("run.sh: line 2: $'\\r': command not found\n").code, "crlf");
  EXPECT_EQ(cause_of("env: 'python3\\r': No such file or directory\n").code, "crlf");
}

TEST(Diagnosis, NamesAFullDisk) {
  EXPECT_EQ(cause_of("OSError: [Errno 28] No space left on device\nbye\n").code, "disk_full");
}

TEST(Diagnosis, OtherwiseQuotesTheLastLineAsATerminalShowedIt) {
  EXPECT_EQ(cause_of("start\n10%\r20%\rValueError: nan\r\n \n").message,
            "the command exited with 1; its last line is 'ValueError: nan'");
}

}  // namespace
}  // namespace sortie::test
