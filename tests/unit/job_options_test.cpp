#include "core/job_options.hpp"

#include "support/checks.hpp"

namespace sortie::test {
namespace {

using namespace std::string_literals;

JobDraft read(std::string_view text) { return parse_job_file(text, "exp/job.yaml"); }

void set(JobDraft& draft, std::string_view key, const std::string& value) {
  for (const JobOption& option : job_options()) {
    if (option.key == key) return option.apply(draft, value);
  }
  FAIL() << "there is no option " << key;
}

TEST(JobFiles, SetEveryKindOfOption) {
  const JobDraft draft = read(
      "version: 1\nrun: [python3, train.py, 1.10]\nname: 007\ndescription: first\npool: local\n"
      "cpus: 0.5\nmemory: 2G\ntime: 1:30:00\ngrace: 0\nretries: 2\npriority: -3\n"
      "after: [4, '5,6']\nparam_style: Hydra\nmounts: [data, '/a:b:rw', '/c:ro']\n");
  const JobSpec expected{.name = "007",
                         .description = "first",
                         .pool = "local",
                         .command = {"python3", "train.py", "1.10"},
                         .mounts = {{"data", "", false}, {"/a", "b", true}, {"/c", "", false}},
                         .param_style = ParamStyle::hydra,
                         .cpus = Cpus{500},
                         .memory = Bytes{2 * GiB},
                         .time = 90min,
                         .grace = 0s,
                         .retries = 2,
                         .priority = -3,
                         .after = {{4}, {5}, {6}}};
  EXPECT_EQ(to_json(draft.spec), to_json(expected));
}

TEST(JobFiles, TakePairsAsAMapOrAListAndKeepThemAsTyped) {
  const Params expected{
      {"v", "3.10"}, {"c", "no"}, {"fast", std::nullopt}, {"e", ""}, {"q", "a=b"}};
  for (const char* text : {"params:\n  v: 3.10\n  c: no\n  fast:\n  e: ''\n  q: a=b\n",
                           "params: [v=3.10, c=no, fast, e=, q=a=b]",
                           "params:\n- v: 3.10\n- c=no\n- fast\n- e: ''\n- q: a=b\n"}) {
    EXPECT_TRUE(read(text).spec.params == expected) << text;
  }
}

TEST(JobFiles, FindTheirCodeRelativeToThemselves) {
  EXPECT_EQ(read("code: src").code_folder, "exp/src");
  EXPECT_EQ(read("code: /srv/src").code_folder, "/srv/src");
  EXPECT_EQ(read("code: ~/src").code_folder, "~/src");
  EXPECT_EQ(read("here: yes\nno_code: false").source, JobDraft::Source::here);
}

TEST(JobFiles, NameTheFileLineAndKeyOfAMistake) {
  const std::pair<const char*, const char*> cases[]{
      {"run: ls\nmemroy: 2G", "exp/job.yaml:2: memroy: unknown key\ndid you mean 'memory'?"},
      {"num_workers: 2", "did you mean 'nodes'?"},
      {"zzyzx: 2", "the keys are run, name,"},
      {"\n\nmemory: 30", "exp/job.yaml:3: memory: '30' is ambiguous"},
      {"cpus: [1]", "exp/job.yaml:1: cpus: it must be one value"},
      {"env:\n  A: 1\n  B: [1]", "exp/job.yaml:3: B: it must be one value"},
      {"env:\n  A=1: 2", "exp/job.yaml:2: A=1: a name cannot have '='"},
      {"here: true\ncode: src", "exp/job.yaml:2: code: code, no_code and here exclude"},
      {"run:", "exp/job.yaml:1: run: it has no value"},
      {"- ls", "exp/job.yaml:1: it must be made of lines like 'key: value'"}};
  for (const auto& each : cases) EXPECT_REFUSAL(read(each.first), invalid, each.second);
}

TEST(JobFiles, OfANewerVersionAskForANewerSortieWhereverTheVersionStands) {
  EXPECT_REFUSAL(read("version: 2\nnew_key: 1"), unsupported, "use a newer Sortie");
  EXPECT_REFUSAL(read("new_key: 1\nversion: 2"), unsupported, "use a newer Sortie");
}

TEST(JobOptions, GoOverWhatTheFileSaid) {
  JobDraft draft = read("cpus: 2\nhere: true\nenv: {A: 1, B: }\nparams: {lr: 1, seed: 2}");
  set(draft, "cpus", "4");
  set(draft, "code", "src");
  set(draft, "env", "A");
  set(draft, "env", "B=2");
  set(draft, "params", "lr=3");
  const JobSpec expected{
      .env = {{"B", "2"}}, .params = {{"lr", "3"}, {"seed", "2"}}, .cpus = Cpus{4000}};
  EXPECT_EQ(to_json(draft.spec), to_json(expected));
  EXPECT_EQ(draft.source, JobDraft::Source::snapshot);
  EXPECT_EQ(join(draft.passed, " "), "A");
}

TEST(JobOptions, RefuseWrongValuesWithTheNextStep) {
  const std::array<const char*, 3> cases[]{{"env", "=1", "write NAME=VALUE"},
                                           {"env", "A = 1", "no spaces"},
                                           {"env", "A＝1", "a plain '='"},
                                           {"params", "--lr=1", "leave the dashes out"},
                                           {"param_style", "json", "flags, hydra or none"},
                                           {"mounts", "", "PATH:TARGET"},
                                           {"mounts", "a:", "PATH:TARGET"},
                                           {"mounts", "a:b:c", "PATH:TARGET"},
                                           {"time", "0s", "leave it out"},
                                           {"retries", "-1", "from 0 to 1000"},
                                           {"priority", "1000001", "to 1000000"},
                                           {"after", "", "sortie ls"},
                                           {"after", "1,,2", "sortie ls"},
                                           {"after", "0", "sortie ls"},
                                           {"code", "", "name a folder"}};
  JobDraft draft;
  for (const auto& each : cases) {
    EXPECT_REFUSAL(set(draft, each[0], each[1]), invalid, each[2]) << each[0] << ' ' << each[1];
  }
}

TEST(JobSpecs, AreRefusedIfTheyCouldNeverRun) {
  const std::pair<JobSpec, const char*> cases[]{
      {{.script = " \n"}, "no command"},
      {{.command = {"ls"}, .script = "ls"}, "two commands"},
      {{.command = {""}}, "name is empty"},
      {{.command = {"ls", "a\0b"s}}, "NUL byte"},
      {{.script = "ls", .folder = "relative", .here = true}, "not a plain absolute path"},
      {{.script = "ls", .code = Digest{}, .folder = "/a", .here = true}, "has no snapshot"},
      {{.script = "ls", .mounts = {{"/a", "../b"}}}, "inside the working folder"},
      {{.script = "ls", .mounts = {{"/a/../b", "b"}}}, "not a plain absolute path"},
      {{.script = "ls", .mounts = {{"/a", "/"}}}, "nothing can be mounted on /"},
      {{.script = "ls", .mounts = {{"/a", "x"}, {"/b", "x"}}}, "two mounts"},
      {{.script = "ls", .env = {{"A=B", "1"}}}, "not the name of a variable"},
      {{.script = "ls", .cpus = Cpus{0}}, "above zero"},
      {{.script = "ls", .memory = Bytes{-1}}, "above zero"},
      {{.script = "ls", .grace = 25h}, "grace time"}};
  for (const auto& each : cases) EXPECT_REFUSAL(validate(each.first), invalid, each.second);
}

TEST(JobSpecs, TakeArgumentsAsLongAsLinuxDoes) {
  JobSpec spec{.command = {"ls", std::string(128 * KiB - 1, 'a')}};
  EXPECT_NO_THROW(validate(spec));
  spec.command[1] += 'a';
  EXPECT_REFUSAL(validate(spec), too_large, "put long text in a file");
}

}  // namespace
}  // namespace sortie::test
