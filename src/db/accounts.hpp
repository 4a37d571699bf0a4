#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/account.hpp"
#include "db/database.hpp"

namespace sortie::db {

// Users, their tokens and sign-ups, and the audit log.

// With their personal project. Throws Code::conflict if the name or the address is taken.
User insert_user(Transaction& transaction, const User& user);
void save_user(Transaction& transaction, const User& user);
void save_password(Transaction& transaction, UserId id, const std::string& hash);
void save_cache_size(Transaction& transaction, UserId id, Bytes size);

User get_user(Session& session, UserId id);
std::optional<User> find_user(Session& session, const std::string& name);
std::optional<User> find_user_by_email(Session& session, const std::string& email);
// Throws Code::not_found.
User get_user(Session& session, const std::string& name);
// By name, from that one on.
std::vector<User> list_users(Session& session, const std::string& from = {},
                             int64_t limit = INT64_MAX);
std::optional<std::string> password_of(Session& session, UserId id);

struct TokenRow : Token {
  UserId user;
};

// Throws Code::conflict if the user has one of that name.
void insert_token(Transaction& transaction, const TokenRow& token, const Digest& digest);
std::optional<TokenRow> find_token(Session& session, const Digest& digest);
std::vector<Token> tokens_of(Session& session, UserId user);
void note_token_use(Transaction& transaction, const Digest& digest, TimePoint time);
// False if there was none.
bool delete_token(Transaction& transaction, UserId user, const std::string& name);

struct SignUp {
  std::string email, name, password;  // the latter hashed
  Digest code;
  TimePoint expires_at;
  int64_t tries = 0;
};

// Replaces that address's, and drops those that have expired.
void save_sign_up(Transaction& transaction, const SignUp& sign_up);
std::optional<SignUp> find_sign_up(Session& session, const std::string& email);
void delete_sign_up(Transaction& transaction, const std::string& email);

void insert_audit(Transaction& transaction, const AuditEntry& entry);
// The newest first. An empty `user` stands for all.
std::vector<AuditEntry> list_audit(Session& session, const std::string& user, int64_t before,
                                   int64_t limit);

}  // namespace sortie::db
