#include "core/command_line.hpp"

#include "base/program.hpp"
#include "support/checks.hpp"
#include "support/property.hpp"

namespace sortie::test {
namespace {

const Params params{{"lr", "1 e"}, {"fast", std::nullopt}};

std::string output(const JobSpec& spec) {
  return output_of(command_line(spec, "/bin/sh"), {{"PATH", "/usr/bin:/bin"}}, 60s)
      .value_or("it failed");
}

std::string output_with_params(const char* script) {
  return output({.script = script, .params = params});
}

std::string pick_argument() { return replace_all(pick_bytes(), {"\0", 1}, ""); }

TEST(Parameters, AreAppendedInTheChosenStyle) {
  const auto line = [](ParamStyle style) {
    return join(command_line({.command = {"run"}, .params = params, .param_style = style}, ""),
                "|");
  };
  EXPECT_EQ(line(ParamStyle::flags), "run|--lr=1 e|--fast");
  EXPECT_EQ(line(ParamStyle::hydra), "run|lr=1 e|fast");
  EXPECT_EQ(line(ParamStyle::none), "run");
}

TEST(Parameters, ReachAOneLineScriptWhateverSurroundsIt) {
  for (const char* script : {"printf [%s]", "printf [%s]\n", "printf [%s];", "true && printf [%s]",
                             "printf [%s] # it's a note", "# note\n\nprintf [%s]\n# note\n",
                             "printf \\\n  [%s]", "X='$1 # \n'; printf [%s]", "printf [%s] 2>&1"}) {
    EXPECT_EQ(output_with_params(script), "[--lr=1 e][--fast]") << script;
  }
}

TEST(Parameters, GoOnlyWhereAScriptAsksForThem) {
  EXPECT_EQ(output_with_params("printf [%s] \"$@\" end"), "[--lr=1 e][--fast][end]");
  EXPECT_EQ(output_with_params("printf [%s] \"${1}\""), "[--lr=1 e]");
  EXPECT_EQ(output_with_params("printf a\nprintf [%s] \"$@\"\n"), "a[--lr=1 e][--fast]");
}

TEST(Parameters, AreNeverReadByTheShell) {
  for_all(50, [] {
    const std::string value = pick_argument();
    EXPECT_EQ(output({.script = "printf %s", .params = {{"p", value}}}), "--p=" + value);
  });
}

TEST(Parameters, AreKnownToBeDroppedByAScriptOfSeveralLines) {
  EXPECT_TRUE(doubt_about_parameters({.script = "cd a\nrun '$@' # $@", .params = params}));
  EXPECT_FALSE(doubt_about_parameters({.script = "cd a\nrun \"$@\"", .params = params}));
  EXPECT_FALSE(doubt_about_parameters({.script = "run", .params = params}));
  EXPECT_FALSE(doubt_about_parameters({.script = "cd a\nrun"}));
}

TEST(Parameters, AreDoubtedWhereTheyWouldGoToALaterCommand) {
  EXPECT_CONTAINS(
      doubt_about_parameters({.script = "python a.py | tee log", .params = params}).value_or(""),
      "tee log");
  EXPECT_FALSE(doubt_about_parameters({.script = "cd a && python a.py", .params = params}));
}

TEST(Scripts, OfSeveralLinesEndAtTheFirstFailure) {
  EXPECT_EQ(output({.script = "false\necho on"}), "it failed");
  EXPECT_EQ(output({.script = "false; echo on"}), "on\n");
}

TEST(CommandText, RunsTheSameCommandWhenTypedIntoAShell) {
  for_all(50, [] {
    const JobSpec spec{.command = {"printf", "[%s]", pick_argument(), pick_argument()}};
    EXPECT_EQ(output({.script = command_text(spec)}),
              fmt::format("[{}][{}]", spec.command[2], spec.command[3]));
  });
}

TEST(DefaultNames, AreTheScriptOrElseTheProgram) {
  EXPECT_EQ(default_name({.command = {"python3", "--init=a.py", "src/train.py"}}), "train.py");
  EXPECT_EQ(default_name({.command = {"/usr/bin/make", "all"}}), "make");
  EXPECT_EQ(default_name({.script = "\ncd exp\n./run.sh 1\n"}), "run.sh");
  EXPECT_EQ(default_name({.command = {std::string(500, 'a')}}).size(), 64U);
}

}  // namespace
}  // namespace sortie::test
