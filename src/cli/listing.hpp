#pragma once

#include <algorithm>
#include <iterator>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "cli/command.hpp"
#include "cli/session.hpp"
#include "cli/table.hpp"
#include "cli/terminal.hpp"
#include "core/account.hpp"

namespace sortie::cli {

// What the commands of a team's server share.

// Up to `most` of the items in a route's pages.
template <class Page, class Item>
std::vector<Item> all_pages(Session& session, const std::string& path,
                            std::vector<Item> Page::* items, http::Fields query = {},
                            int64_t most = INT64_MAX) {
  std::vector<Item> all;
  query.emplace_back("limit", std::to_string(std::min<int64_t>(most, 1000)));
  query.emplace_back("cursor", "");
  do {
    Page page = session.client().get<Page>(http::with_query(path, query));
    std::ranges::move(page.*items, std::back_inserter(all));
    query.back().second = page.next.value_or("");
  } while (!query.back().second.empty() && std::ssize(all) < most);
  all.resize(std::min<size_t>(all.size(), static_cast<size_t>(most)));
  return all;
}

// As JSON, or a table with a row for each, or a notice that there are none.
template <class Item, class Row>
int print_list(const Arguments& arguments, const std::vector<Item>& items, Strings head,
               std::string_view none, Row row) {
  Rows rows{std::move(head)};
  for (const Item& item : items) rows.push_back(row(item));
  arguments.json() ? print_json(items) : items.empty() ? notice(none) : print(lay_out(rows));
  return 0;
}

// The value as JSON, or else the words as a notice.
template <class Value>
int report(const Arguments& arguments, const Value& value, std::string_view words) {
  arguments.json() ? print_json(value) : notice(words);
  return 0;
}

// For a request without an answer.
inline int report_done(const Arguments& arguments, const std::string& words) {
  arguments.json() ? print("{}\n") : notice(words);
  return 0;
}

inline void add_quota(Rows& rows, const Quota& limits, Bytes storage) {
  for (const auto& [key, text] : describe(limits)) {
    if (key == "storage") {
      rows.push_back({key, to_text(storage) + (limits.storage ? " of " + text : "")});
    } else if (text != "unlimited") {
      rows.push_back({"quota of " + key, text});
    }
  }
}

constexpr Flag yes_flag{"-y,--yes", "", "Do not ask"};

}  // namespace sortie::cli
