#include "base/unicode.hpp"
#include "core/job.hpp"
#include "support/checks.hpp"
#include "support/property.hpp"

namespace sortie::test {
namespace {

bool is_utf8(std::string_view text) {
  // JSON's parser checks this, and shares no code with the escape.
  std::string quoted = "\"";
  for (const char c : text) quoted += (c & 0x80) != 0 ? c : ' ';
  return !refuses(Code::invalid, "not JSON", [&] { indented(quoted + "\""); });
}

JobSpec request(std::string_view text) { return from_json<JobSpec>(text, Unknown::refuse); }

TEST(ByteEscape, LosesNothing) {
  for_all(2000, [] {
    const std::string bytes = pick_bytes();
    EXPECT_EQ(unescape_bytes(escape_bytes(bytes)), bytes);
    const std::string twice = escape_bytes(escape_bytes(bytes));
    EXPECT_EQ(unescape_bytes(unescape_bytes(twice)), bytes);
  });
}

TEST(ByteEscape, AlwaysGivesUtf8) {
  ASSERT_FALSE(is_utf8("\xED\xA0\x80"));
  for_all(2000, [] { EXPECT_PRED1(is_utf8, escape_bytes(pick_bytes())); });
}

TEST(ByteEscape, LeavesTextAloneAndMapsOtherBytesToPrivateCharacters) {
  EXPECT_EQ(escape_bytes("a\\é中😀\n"), "a\\é中😀\n");
  EXPECT_EQ(escape_bytes("中\xFF中\x80"), "中\U0010FEFF中\U0010FE80");
}

TEST(Json, CarriesAnyBytesInValuesAndKeys) {
  for_all(300, [] {
    const JobSpec spec{.command = {pick_bytes(), pick_bytes()}, .env = {{pick_bytes(), "1"}}};
    const JobSpec back = request(one_in(2) ? indented(to_json(spec)) : to_json(spec));
    EXPECT_EQ(back.command, spec.command);
    EXPECT_TRUE(back.env == spec.env) << to_json(spec);
  });
}

TEST(Json, CarriesAmountsExactly) {
  for_all(500, [] {
    const auto amount = [](int64_t bits) { return pick(0, int64_t{1} << pick(0, bits)); };
    const JobSpec spec{
        .cpus = Cpus{amount(39)}, .memory = Bytes{amount(60)}, .time = Duration{amount(48)}};
    const JobSpec back = request(to_json(spec));
    EXPECT_TRUE(back.cpus == spec.cpus && back.memory == spec.memory && back.time == spec.time)
        << to_json(spec);
  });
}

TEST(Json, GivesAmountsInWholeUnits) {
  EXPECT_CONTAINS(to_json(JobSpec{.cpus = Cpus{1500}, .memory = Bytes{KiB}}),
                  R"("cpus":1.5,"memory":1024,"time":null,"grace":10,)");
}

TEST(Json, KeepsTheOrderOfParameters) {
  const Params params{{"z", "1"}, {"a", std::nullopt}, {"m", ""}};
  const std::string text = to_json(JobSpec{.params = params});
  EXPECT_CONTAINS(text, R"({"z":"1","a":null,"m":""})");
  EXPECT_TRUE(request(text).params == params);
}

TEST(Json, GivesAbsentMembersTheirDefaults) {
  const JobSpec spec = request(R"({"mounts":[{"source":"/data"}],"time":null})");
  EXPECT_TRUE(spec.grace == 10s);
  EXPECT_EQ(to_json(spec), to_json(JobSpec{.mounts = {{.source = "/data"}}}));
}

TEST(Json, IgnoresUnknownMembersOfAReply) {
  const Job job = from_json<Job>(R"({"id":7,"later":{"a":[1]},"reason":{"code":"x","more":1}})");
  EXPECT_EQ(job.id.count, 7);
  EXPECT_EQ(job.reason.code, "x");
}

TEST(Json, NamesAnUnknownMemberOfARequestAndTheNearestKnownOne) {
  EXPECT_REFUSAL(request(R"({"retry":1})"), invalid, "'retry' is not a known member");
  EXPECT_REFUSAL(request(R"({"retry":1})"), invalid, "the nearest is 'retries'");
  EXPECT_REFUSAL(request(R"({"mounts":[{"writeable":true}]})"), invalid, "'mounts.writeable'");
}

TEST(Json, NamesAMemberOfTheWrongKind) {
  const std::pair<const char*, const char*> cases[]{
      {R"([])", "the JSON must be an object"},
      {R"({"name":null})", "'name' must be a string"},
      {R"({"command":"ls"})", "'command' must be an array"},
      {R"({"env":{"A":1}})", "'env.A' must be a string"},
      {R"({"here":1})", "'here' must be true or false"},
      {R"({"retries":1.5})", "'retries' must be a whole number"},
      {R"({"retries":4294967297})", "'retries' is out of range"},
      {R"({"cpus":"2"})", "'cpus' must be a number"},
      {R"({"time":1e300})", "'time' is out of range"},
      {R"({"code":"abc"})", "'code' is wrong"},
      {R"({"param_style":"x"})", "'param_style' must be one of flags, hydra, none"}};
  for (const auto& each : cases) EXPECT_REFUSAL(request(each.first), invalid, each.second);
}

TEST(Json, RefusesWhatIsNotJson) {
  for (const char* text : {"", "{", "{} {}", "{'a':1}", "{\"cpus\":NaN}", "{\"name\":\"\xFF\"}"}) {
    EXPECT_REFUSAL(request(text), invalid, "not JSON") << text;
  }
  EXPECT_REFUSAL(request(std::string(100'000, '[')), invalid, "not JSON");
}

}  // namespace
}  // namespace sortie::test
