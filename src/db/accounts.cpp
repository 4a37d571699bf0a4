#include "db/accounts.hpp"

#include <fmt/format.h>

#include "base/json.hpp"
#include "db/projects.hpp"
#include "db/session.hpp"

namespace sortie::db {

#define SELECT_USERS                                                                           \
  "SELECT id, name, project, email, admin, disabled, password IS NOT NULL, unix_user, quota, " \
  "cache, created_at FROM users "
#define SELECT_TOKENS "SELECT name, created_at, expires_at, used_at, user FROM tokens "

namespace {

User read_user(const Query& query) {
  User user{{query.integer(0)},    query.text(1),         {query.integer(2)},
            query.maybe_text(3),   query.integer(4) != 0, query.integer(5) != 0,
            query.integer(6) != 0, std::nullopt,          from_json<Quota>(query.text(8)),
            {query.integer(9)},    query.time(10)};
  if (!query.is_null(7)) user.unix_user = from_json<UnixAccount>(query.text(7));
  return user;
}

std::optional<User> first_user(Query&& query) {
  return query.step() ? std::optional{read_user(query)} : std::nullopt;
}

TokenRow read_token(const Query& query) {
  return {{query.text(0), query.time(1), query.maybe_time(2), query.maybe_time(3)},
          {query.integer(4)}};
}

}  // namespace

User insert_user(Transaction& transaction, const User& user) {
  require_free_name(transaction, user.name);
  User added = user;
  added.id = {insert(transaction, "INSERT INTO users (name, created_at) VALUES (?, ?)", user.name,
                     user.created_at)};
  added.project = insert_project(
      transaction,
      {.name = user.name, .personal = true, .creator = added.id, .created_at = user.created_at});
  save_user(transaction, added);
  return added;
}

void save_user(Transaction& transaction, const User& user) {
  if (const auto other = user.email ? find_user_by_email(transaction, *user.email) : std::nullopt;
      other && other->id != user.id)
    throw Error{Code::conflict,
                fmt::format("the user {} has that mail address", quote(other->name))};
  execute(transaction,
          "UPDATE users SET project = ?, email = ?, admin = ?, disabled = ?, unix_user = ?, quota "
          "= ? WHERE id = ?",
          user.project, user.email, int64_t{user.admin}, int64_t{user.disabled},
          user.unix_user ? std::optional{to_json(*user.unix_user)} : std::nullopt,
          to_json(user.quota), user.id);
}

void save_password(Transaction& transaction, UserId id, const std::string& hash) {
  execute(transaction, "UPDATE users SET password = ? WHERE id = ?", hash, id);
}

void save_cache_size(Transaction& transaction, UserId id, Bytes size) {
  execute(transaction, "UPDATE users SET cache = ? WHERE id = ?", size, id);
}

User get_user(Session& session, UserId id) {
  return first_user({session, SELECT_USERS "WHERE id = ?", id}).value();
}

std::optional<User> find_user(Session& session, const std::string& name) {
  return first_user({session, SELECT_USERS "WHERE name = ?", name});
}

std::optional<User> find_user_by_email(Session& session, const std::string& email) {
  return first_user({session, SELECT_USERS "WHERE email = ?", email});
}

User get_user(Session& session, const std::string& name) {
  if (auto user = find_user(session, name)) return std::move(*user);
  throw Error{Code::not_found, fmt::format("there is no user {}", quote(name))}.hint(
      "check the name");
}

std::vector<User> list_users(Session& session, const std::string& from, int64_t limit) {
  std::vector<User> users;
  for (Query query{session, SELECT_USERS "WHERE name >= ? ORDER BY name LIMIT ?", from, limit};
       query.step();)
    users.push_back(read_user(query));
  return users;
}

std::optional<std::string> password_of(Session& session, UserId id) {
  Query query{session, "SELECT password FROM users WHERE id = ?", id};
  return query.step() ? query.maybe_text(0) : std::nullopt;
}

void insert_token(Transaction& transaction, const TokenRow& token, const Digest& digest) {
  execute(transaction, "DELETE FROM tokens WHERE user = ? AND expires_at < ?", token.user,
          token.created_at);
  if (query_integer(transaction, "SELECT 1 FROM tokens WHERE user = ? AND name = ?", token.user,
                    token.name))
    throw Error{Code::conflict, fmt::format("there is a token {} already", quote(token.name))}.hint(
        "take another name, or revoke that one first");
  if (query_integer(transaction, "SELECT count(*) FROM tokens WHERE user = ?", token.user) >= 1000)
    throw Error{Code::over_quota, "a user has at most 1000 tokens"}.hint(
        "revoke some with 'sortie token rm'");
  execute(transaction,
          "INSERT INTO tokens (digest, user, name, created_at, expires_at) VALUES (?, ?, ?, ?, ?)",
          digest, token.user, token.name, token.created_at, token.expires_at);
}

std::optional<TokenRow> find_token(Session& session, const Digest& digest) {
  Query query{session, SELECT_TOKENS "WHERE digest = ?", digest};
  return query.step() ? std::optional{read_token(query)} : std::nullopt;
}

std::vector<Token> tokens_of(Session& session, UserId user) {
  std::vector<Token> tokens;
  for (Query query{session, SELECT_TOKENS "WHERE user = ? ORDER BY created_at", user};
       query.step();)
    tokens.push_back(read_token(query));
  return tokens;
}

void note_token_use(Transaction& transaction, const Digest& digest, TimePoint time) {
  execute(transaction, "UPDATE tokens SET used_at = ? WHERE digest = ?", time, digest);
}

bool delete_token(Transaction& transaction, UserId user, const std::string& name) {
  return query_integer(transaction, "DELETE FROM tokens WHERE user = ? AND name = ? RETURNING 1",
                       user, name)
      .has_value();
}

void save_sign_up(Transaction& transaction, const SignUp& sign_up) {
  execute(transaction, "DELETE FROM sign_ups WHERE expires_at < ?", now());
  execute(transaction, "INSERT OR REPLACE INTO sign_ups VALUES (?, ?, ?, ?, ?, ?)", sign_up.email,
          sign_up.name, sign_up.password, sign_up.code, sign_up.expires_at, sign_up.tries);
}

std::optional<SignUp> find_sign_up(Session& session, const std::string& email) {
  Query query{session,
              "SELECT name, password, code, expires_at, tries FROM sign_ups WHERE email = ?",
              email};
  if (!query.step()) return std::nullopt;
  return SignUp{email,           query.text(0), query.text(1),
                query.digest(2), query.time(3), query.integer(4)};
}

void delete_sign_up(Transaction& transaction, const std::string& email) {
  execute(transaction, "DELETE FROM sign_ups WHERE email = ?", email);
}

void insert_audit(Transaction& transaction, const AuditEntry& entry) {
  execute(
      transaction,
      "INSERT INTO audit (time, user, address, action, subject, outcome) VALUES (?, ?, ?, ?, ?, ?)",
      entry.time, entry.user, entry.address, entry.action, entry.subject, entry.outcome);
}

std::vector<AuditEntry> list_audit(Session& session, const std::string& user, int64_t before,
                                   int64_t limit) {
  std::vector<AuditEntry> entries;
  Query query{session,
              "SELECT id, time, user, address, action, subject, outcome FROM audit WHERE id < ?1 "
              "AND (?2 = '' OR user = ?2) ORDER BY id DESC LIMIT ?3",
              before, user, limit};
  while (query.step())
    entries.push_back({query.integer(0), query.time(1), query.text(2), query.text(3), query.text(4),
                       query.text(5), query.text(6)});
  return entries;
}

}  // namespace sortie::db
