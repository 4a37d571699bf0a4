#include "db/ledger.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "core/mask.hpp"
#include "support/checks.hpp"
#include "support/folders.hpp"
#include "support/property.hpp"

namespace sortie::test {
namespace {

using db::Account;

TEST(Ledger, BalancesAfterAnyTransfersAndTakesEachKeyOnce) {
  const Scratch folder;
  db::Database database{folder / "state.db"};
  std::map<std::string, int64_t> expected;
  std::set<std::string> keys;
  for_all(60, [&] {
    const std::array accounts{Account::platform(TransferKind::grant), Account::of({1}),
                              Account::of({2}), Account::hold_of({1})};
    for (int left = 10; left > 0; --left) {
      const Account from = pick_from(accounts), to = pick_from(accounts);
      const Credits amount{pick(0, from.key == accounts[0].key ? 1000 : expected[from.key])};
      const std::string key = std::to_string(pick(0, 1000));
      database.write([&](db::Transaction& change) {
        db::post(change, {TransferKind::grant, from, to, amount, key});
      });
      if (!keys.insert(key).second) continue;
      expected[from.key] -= amount.count;
      expected[to.key] += amount.count;
    }
    database.read([&](db::Session& session) {
      db::check_ledger(session);
      for (const Account& account : accounts)
        EXPECT_EQ(db::balance_of(session, account).count, expected[account.key]);
    });
  });
}

TEST(Funds, PayForTheTimeThatTheyReachAndNoSecondMore) {
  for_all(500, [] {
    const Credits price{pick(1, one_in(2) ? 10'000 : highest_price.count)};
    const Funds spare{pick(0, 100), {pick(0, one_in(2) ? 100'000 : 1'000'000'000'000)}};
    const int64_t seconds = pick(0, 100'000);
    const Funds held = top_up({}, spare, price, seconds);
    EXPECT_LE(held.credits.count, spare.credits.count);
    EXPECT_EQ(held.free_seconds, std::min(seconds, spare.free_seconds));
    EXPECT_GE(held.reach(price), std::min(seconds, spare.reach(price)));
    const int64_t paid = held.reach(price) - held.free_seconds;
    EXPECT_LE(cost_of(price, paid).count, held.credits.count);
    EXPECT_GT(cost_of(price, paid + 1).count, held.credits.count);
  });
}

TEST(Credits, AreReadExactlyAsTheyArePrinted) {
  for_all(300, [] {
    const Credits amount{pick(-5'000'000, 5'000'000)};
    EXPECT_EQ(parse_credits(to_text(amount)).count, amount.count);
  });
  for (const char* text : {"", ".", "1e3", "1,000", "0.1234567", "--1", "2000000000"})
    EXPECT_REFUSAL(parse_credits(text), invalid, "credits") << text;
}

TEST(Masks, HideASecretWhereverTheStreamIsCut) {
  for_all(1000, [] {
    std::string text;
    for (int64_t parts = pick(0, 12); parts > 0; --parts)
      text += pick_text({"abab1", "ab", "1", "x", "\n"});
    Mask mask{{"abab1"}};
    std::string shown;
    for (size_t at = 0, length = 0; at < text.size(); at += length)
      shown += mask.pass(text.substr(at, length = 1 + pick_below(6)));
    EXPECT_EQ(shown + mask.finish(), replace_all(text, "abab1", "***"));
  });
}

}  // namespace

}  // namespace sortie::test
