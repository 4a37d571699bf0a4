#include <fmt/format.h>

#include <chrono>
#include <memory>
#include <span>

#include "db/accounts.hpp"
#include "db/outbox.hpp"
#include "db/projects.hpp"
#include "server/accounts/routes.hpp"
#include "server/accounts/throttle.hpp"
#include "server/accounts/vault.hpp"
#include "server/operation.hpp"

namespace sortie {
namespace {

constexpr size_t small_body = 8 * KiB;
constexpr Duration code_lifetime = 15min;
constexpr int64_t most_code_tries = 5;

struct Door {
  const JobContext& jobs;
  // A whole class may sit behind one address, and only failures count.
  Throttle by_address{30, 10s}, by_account{10, 1min};
  Throttle sign_ups{60, 1min}, mails{3, 10min};
};

// One IPv6 network counts as one address.
std::string network_of(const Caller& caller) {
  const auto parts = split(caller.address, ':');
  return parts.size() > 4 ? join(std::span{parts}.first(4), ":") : caller.address;
}

api::NewToken token_for(std::string_view label) {
  return {fmt::format("{}-{}", label.empty() ? "login" : printable(label.substr(0, 40)),
                      random_hex(3))};
}

// Throws unless it is right.
void check_password(Door& door, const Caller& caller, const std::string& name,
                    const std::optional<User>& user, const std::string& password) {
  const std::string network = network_of(caller), account = user ? user->name : lowercase(name);
  door.by_address.take(network);
  door.by_account.take(account);
  const auto forgive = [&] {
    door.by_address.give_back(network);
    door.by_account.give_back(account);
  };
  const auto hash = user ? door.jobs.database.read([&](db::Session& session) {
    return db::password_of(session, user->id);
  })
                         : std::nullopt;
  try {
    if (is_password(hash, password)) return forgive();
  } catch (const Error&) {
    forgive();
    throw;
  }
  throw Error{Code::unauthorized, "the name or the password is wrong"}.hint(
      "an administrator can give you a new password, or a token");
}

http::Reply sign_in(Door& door, const Call& call) {
  require_team(door.jobs);
  const auto request = call.json<api::SignIn>();
  const auto user = door.jobs.database.read([&](db::Session& session) {
    return contains(request.user, "@") ? db::find_user_by_email(session, lowercase(request.user))
                                       : db::find_user(session, lowercase(request.user));
  });
  // What is no user's name may be a password, typed in the wrong place.
  call.note = user ? "user=" + user->name : "an unknown user";
  check_password(door, call.caller, request.user, user, request.password);
  if (user.value().disabled)
    throw Error{Code::unauthorized, fmt::format("the account {} is disabled", user->name)}.hint(
        "ask an administrator");
  api::IssuedToken token;
  door.jobs.database.write([&](db::Transaction& change) {
    token = issue_token(change, *user, token_for(request.label));
  });
  return json_reply(token, 201);
}

std::string allowed_address(const TeamSettings& team, const std::string& text) {
  if (team.sign_up_domains.empty())
    throw Error{Code::forbidden, "this server takes no sign-ups"}.hint(
        "ask an administrator for an account");
  std::string email = parse_email(text);
  if (!team.allows_sign_up(email))
    throw Error{Code::forbidden,
                fmt::format("sign-up is for addresses at {}", join(team.sign_up_domains, ", "))};
  if (contains(email, "+"))
    throw Error{Code::invalid, "an address with '+' cannot sign up"}.hint("give the plain one");
  return email;
}

// The answer is the same whether or not the address has an account; the mail tells its owner.
http::Reply sign_up(Door& door, const Call& call) {
  require_team(door.jobs);
  const auto request = call.json<api::SignUp>();
  door.sign_ups.take(network_of(call.caller));
  const std::string email = allowed_address(door.jobs.team, request.email);
  validate_account_name(request.user);
  validate_password(request.password);
  call.note = fmt::format("user={} email={}", request.user, email);
  door.jobs.database.read(
      [&](db::Session& session) { db::require_free_name(session, request.user); });
  door.mails.take(email);
  const std::string code =
                        fmt::format("{:08}", std::stoull(random_hex(7), nullptr, 16) % 100'000'000),
                    hash = hash_password(request.password);
  door.jobs.lifecycle.step([&](Lifecycle::Step& step) {
    const auto known = db::find_user_by_email(step.transaction(), email);
    if (!known)
      db::save_sign_up(step.transaction(), {email, request.user, hash, Digest::of({email, code}),
                                            now() + code_lifetime});
    step.send({.target = email,
               .subject = known ? "Your Sortie account" : "Your code for Sortie",
               .body = known ? fmt::format("Someone tried to sign up with this address, which has "
                                           "the account {} already.\n",
                                           known->name)
                             : fmt::format("Your code is {}.\n\nIt makes the account {}, within 15 "
                                           "minutes. If you did not ask for it, do nothing.\n",
                                           code, request.user)});
  });
  return {204};
}

http::Reply confirm(Door& door, const Call& call) {
  require_team(door.jobs);
  const auto request = call.json<api::Confirmation>();
  door.by_address.take(network_of(call.caller));
  const std::string email = allowed_address(door.jobs.team, request.email);
  call.note = "email=" + email;
  const auto asked = door.jobs.database.read(
      [&](db::Session& session) { return db::find_sign_up(session, email); });
  const bool same_password =
      is_password(asked ? std::optional{asked->password} : std::nullopt, request.password);
  std::optional<api::IssuedToken> token;
  door.jobs.database.write([&](db::Transaction& change) {
    token.reset();
    auto pending = db::find_sign_up(change, email);
    if (!pending || pending->expires_at < now() || pending->tries++ >= most_code_tries) return;
    if (!same_password || pending->password != asked->password ||
        pending->code != Digest::of({email, trim(request.code)}))
      return db::save_sign_up(change, *pending);
    const User user =
        db::insert_user(change, {.name = pending->name, .email = email, .created_at = now()});
    db::save_password(change, user.id, pending->password);
    db::delete_sign_up(change, email);
    token = issue_token(change, user, token_for(request.label));
  });
  if (!token)
    throw Error{Code::unauthorized,
                "the code is wrong, used or too old, or goes with another password"}
        .hint("check it, or sign up again for a new one");
  door.by_address.give_back(network_of(call.caller));
  return json_reply(*token, 201);
}

User user_of(db::Session& session, const Call& call) {
  return db::get_user(session, call.caller.owner.user);
}

http::Reply me(Door& door, const Call& call) {
  return json_reply(door.jobs.database.read([&](db::Session& session) {
    return describe_user(session, door.jobs.team, user_of(session, call));
  }));
}

http::Reply change_password(Door& door, const Call& call) {
  require_team(door.jobs);
  const auto request = call.json<api::PasswordChange>();
  validate_password(request.password);
  const User user =
      door.jobs.database.read([&](db::Session& session) { return user_of(session, call); });
  if (user.has_password) check_password(door, call.caller, user.name, user, request.old_password);
  const std::string hash = hash_password(request.password);
  door.jobs.database.write(
      [&](db::Transaction& change) { db::save_password(change, user.id, hash); });
  return {204};
}

http::Reply clear_cache(Door& door, const Call& call) {
  const UserId user = call.caller.owner.user;
  const auto active = door.jobs.database.read([&](db::Session& session) {
    return db::search_jobs(session, {.active = true, .limit = 1, .user = user});
  });
  if (!active.empty())
    throw Error{Code::conflict, fmt::format("job {} may be using the cache", active.front().count)}
        .hint("wait for your jobs to end");
  for (const ConfiguredPool& each : door.jobs.pools) each.pool->clear_cache(user);
  door.jobs.database.write([&](db::Transaction& change) { db::save_cache_size(change, user, {}); });
  return {204};
}

http::Reply list_tokens(Door& door, const Call& call) {
  return json_reply(api::TokenList{door.jobs.database.read(
      [&](db::Session& session) { return db::tokens_of(session, call.caller.owner.user); })});
}

http::Reply create_token(Door& door, const Call& call) {
  require_team(door.jobs);
  const auto request = call.json<api::NewToken>();
  call.note = "token=" + request.name;
  api::IssuedToken token;
  door.jobs.database.write([&](db::Transaction& change) {
    token = issue_token(change, user_of(change, call), request);
  });
  return json_reply(token, 201);
}

// Without a name, the one that the caller presents.
http::Reply revoke(Door& door, const Call& call) {
  const std::string name = call.text("token").value_or(call.caller.token);
  door.jobs.database.write([&](db::Transaction& change) {
    if (!db::delete_token(change, call.caller.owner.user, name))
      throw Error{Code::not_found, fmt::format("you have no token {}", quote(name))}.hint(
          "'sortie token ls' lists them");
  });
  return {204};
}

}  // namespace

void require_team(const JobContext& jobs) {
  if (!jobs.team.on)
    throw Error{Code::conflict, "this is a personal server, which has no accounts or credits"}.hint(
        "put 'mode: team' in server.yaml and restart it, or sign in to a team's with 'sortie login "
        "URL'");
}

api::IssuedToken issue_token(db::Transaction& transaction, const User& user,
                             const api::NewToken& request) {
  if (request.name.empty() || request.name.size() > 200)
    throw Error{Code::invalid, "a token's name has 1 to 200 bytes"};
  if (request.lifetime && (*request.lifetime <= 0s || *request.lifetime > std::chrono::days{3650}))
    throw Error{Code::invalid, "a token lasts for more than no time, and at most ten years"};
  api::IssuedToken token{
      {request.name, now(),
       request.lifetime ? std::optional{now() + *request.lifetime} : std::nullopt},
      user.name,
      "sortie_" + random_hex(24)};
  db::insert_token(transaction, {token, user.id}, Digest::of({token.token}));
  return token;
}

api::UserDetail describe_user(db::Session& session, const TeamSettings& team, const User& user) {
  return {user, settle_quota(user.quota, team.user_quota), db::storage_of(session, user.id)};
}

void add_sign_in_routes(Routes& routes, const JobContext& jobs) {
  const std::shared_ptr<Door> door{new Door{jobs}};
  const auto add = [&](http::Reply (*handle)(Door&, const Call&), Route route) {
    route.handle = [door, handle](const Call& call) { return handle(*door, call); };
    route.body_limit = small_body;
    routes.push_back(std::move(route));
  };
  const std::vector gives_token{json_of<api::IssuedToken>()};
  add(sign_in, {.method = "POST",
                .path = "/sessions",
                .name = "signIn",
                .summary = "Get a token for a name and a password",
                .takes = json_of<api::SignIn>(),
                .statuses = {201},
                .gives = gives_token});
  add(revoke, {.method = "DELETE",
               .path = "/sessions/current",
               .name = "signOut",
               .summary = "Revoke the token of this request",
               .statuses = {204}});
  add(sign_up, {.method = "POST",
                .path = "/sign-ups",
                .name = "signUp",
                .summary = "Have a code for a new account sent by mail",
                .takes = json_of<api::SignUp>(),
                .statuses = {204}});
  add(confirm, {.method = "POST",
                .path = "/sign-ups/confirm",
                .name = "confirmSignUp",
                .summary = "Make the account, and get a token",
                .takes = json_of<api::Confirmation>(),
                .statuses = {201},
                .gives = gives_token});
  add(me, {.method = "GET",
           .path = "/me",
           .name = "getMe",
           .summary = "The caller's account and quotas",
           .gives = {json_of<api::UserDetail>()}});
  add(change_password, {.method = "PUT",
                        .path = "/me/password",
                        .name = "changePassword",
                        .summary = "Set the caller's password",
                        .takes = json_of<api::PasswordChange>(),
                        .statuses = {204}});
  add(clear_cache, {.method = "DELETE",
                    .path = "/me/cache",
                    .name = "clearCache",
                    .summary = "Empty the caller's SORTIE_CACHE_DIR",
                    .statuses = {204}});
  add(list_tokens, {.method = "GET",
                    .path = "/tokens",
                    .name = "listTokens",
                    .summary = "The caller's tokens",
                    .gives = {json_of<api::TokenList>()}});
  add(create_token, {.method = "POST",
                     .path = "/tokens",
                     .name = "createToken",
                     .summary = "Make a token for the caller",
                     .takes = json_of<api::NewToken>(),
                     .statuses = {201},
                     .gives = gives_token});
  add(revoke, {.method = "DELETE",
               .path = "/tokens/{token}",
               .name = "revokeToken",
               .summary = "Revoke one of the caller's tokens, by its name",
               .statuses = {204}});
}

}  // namespace sortie
