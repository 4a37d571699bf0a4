#include "server/router.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "api/console_wire.hpp"
#include "api/service_wire.hpp"
#include "base/paths.hpp"
#include "server/log.hpp"
#include "store/blobs.hpp"

namespace sortie {
namespace {

using Parameters = std::map<std::string, std::string>;

std::optional<Parameters> match(const Route& route, const Strings& segments) {
  // Most routes differ from the request in their last word, which is quickly seen.
  if (const std::string_view last = base_name(route.path);
      !last.empty() && !last.starts_with('{') && (segments.empty() || last != segments.back()))
    return std::nullopt;
  const std::string whole = route.full_path().substr(1);
  const auto parts = split(whole, '/');
  if (parts.size() != segments.size()) return std::nullopt;
  Parameters parameters;
  for (size_t i = 0; i < parts.size(); ++i) {
    if (parts[i].starts_with('{')) {
      parameters.emplace(parts[i].substr(1, parts[i].size() - 2), segments[i]);
    } else if (parts[i] != segments[i]) {
      return std::nullopt;
    }
  }
  return parameters;
}

void add_query(const Route& route, Parameters query, Call& call) {
  std::vector<std::string_view> known;
  for (const Parameter& parameter : route.parameters) {
    if (parameter.place == "query") known.push_back(parameter.name);
  }
  for (const auto& parameter : query) {
    if (std::ranges::count(known, parameter.first) > 0) continue;
    throw Error{Code::invalid, fmt::format("{} is not a known parameter", quote(parameter.first))}
        .hint(known.empty() ? "this route takes none" : "this route takes " + join(known, ", "));
  }
  call.parameters.merge(query);
}

}  // namespace

Router::Router(Routes routes, Gate& gate, std::string spool_folder)
    : routes_(std::move(routes)), gate_(gate), spool_folder_(std::move(spool_folder)) {
  routes_.push_back({.method = "GET",
                     .path = "/openapi.json",
                     .name = "getDescription",
                     .summary = "This description",
                     .gives = {{api::json_type}},
                     .handle = [this](const Call&) {
                       return text_reply(describe_api(routes_) + "\n", api::json_type);
                     }});
  add_ticket_routes();
  for (Route& route : routes_) {
    route.rule = rule_for(route.name);
    if (route.rule.rule >= Rule::viewer && route.rule.rule <= Rule::owner &&
        !contains(route.path, "{project}"))
      route.parameters.push_back(
          {"project", "string",
           "By default the one in the field Sortie-Project, or else the caller's own"});
  }
}

std::pair<const Route*, Call> Router::prepare(const http::Head& head, const Caller& caller) {
  Call call{head, gate_.identify_again(caller)};

  http::Target target = http::parse_target(head.target);
  const Route& route = find(head, target.segments, call);
  if (route.at_top || route.rule.rule == Rule::stranger || route.statuses.front() != 200)
    throw Error{Code::invalid, "a ticket is for a download"};
  add_query(route, std::move(target.query), call);
  gate_.authorize(route, call);
  return {&route, std::move(call)};
}

// A browser cannot add a token to a download.
void Router::add_ticket_routes() {
  const auto create = [this](const Call& call) {
    const http::Head head{"GET", call.json<api::TicketRequest>().target};
    prepare(head, call.caller);
    const auto [code, end] = tickets_.issue(call.caller.owner.user, {call.caller, head.target});
    return json_reply(api::SignedLink{fmt::format("{}/tickets/{}", api::prefix, code), end}, 201);
  };
  const auto use = [this](const Call& call) {
    const auto ticket = tickets_.take(call.parameters.at("ticket"));
    if (!ticket)
      throw Error{Code::not_found, "this ticket is used, or too old"}.hint(
          "start the download again");
    const http::Head head{"GET", ticket->second};
    const auto [route, inner] = prepare(head, ticket->first);
    http::Reply reply = answer(*route, inner);
    if (std::ranges::count(reply.fields, "Content-Disposition", &http::Fields::value_type::first) ==
        0)
      reply.fields.emplace_back("Content-Disposition", "attachment");
    reply.fields.insert(reply.fields.end(),
                        {{"Content-Security-Policy", "sandbox"}, {"Cache-Control", "no-store"}});
    return reply;
  };
  routes_.push_back({.method = "POST",
                     .path = "/tickets",
                     .name = "createTicket",
                     .summary = "An address for one download without a token, within a minute",
                     .takes = json_of<api::TicketRequest>(),
                     .body_limit = 16 * KiB,
                     .statuses = {201},
                     .gives = {json_of<api::SignedLink>()},
                     .handle = create});
  routes_.push_back({.method = "GET",
                     .path = "/tickets/{ticket}",
                     .name = "useTicket",
                     .summary = "What that ticket's target gives",
                     .gives = {{"*/*"}},
                     .handle = use});
}

const Route& Router::find(const http::Head& head, const Strings& segments, Call& call) const {
  std::vector<std::string_view> methods;
  for (const Route& route : routes_) {
    auto parameters = match(route, segments);
    if (!parameters) continue;
    call.parameters = std::move(*parameters);
    if (route.method == head.method) return route;
    methods.push_back(route.method);
  }
  if (methods.empty()) {
    throw Error{Code::not_found,
                fmt::format("there is no route {}", quote("/" + join(segments, "/")))}
        .hint(fmt::format("{}/openapi.json lists them", api::prefix));
  }
  throw Error{Code::wrong_method, fmt::format("this route does not take {}", quote(head.method))}
      .hint("use " + join(methods, " or "));
}

http::Admission Router::admit(const http::Head& head, const http::Peer& peer, bool confidential) {
  Call call{head, gate_.identify(head, peer, confidential)};
  http::Target target = http::parse_target(head.target);
  const Route& route = find(head, target.segments, call);
  add_query(route, std::move(target.query), call);
  // Git offers its password only when it is asked in this way.
  if (call.caller.is_stranger() && route.path.starts_with("/git/")) {
    return {MiB,
            [this](const std::string&) {
              http::Reply reply = refuse(no_token());
              reply.fields.back().second = "Basic realm=\"Sortie\"";
              return reply;
            },
            [](std::string_view) {}};
  }
  try {
    gate_.authorize(route, call);
  } catch (const Error& error) {
    if (!call.caller.is_stranger()) gate_.audit(call, route, name_of(error.code()));
    throw;
  }
  http::Admission admission{route.takes ? route.body_limit : 1 * KiB};
  if (route.spooled) {
    const std::string path = join_path(spool_folder_, "request." + random_hex(8));
    call.file = std::make_shared<Fd>(open_file(path, O_RDWR | O_CREAT | O_EXCL));
    unlink(path.c_str());
    admission.absorb = [this, file = call.file](std::string_view bytes) {
      require_room(spool_folder_, {std::ssize(bytes)});
      write_all(file->get(), bytes, "the request");
    };
  }
  admission.answer = [this, &route, call = std::move(call)](std::string body) mutable {
    call.body = std::move(body);
    return answer(route, call);
  };
  return admission;
}

http::Reply Router::answer(const Route& route, const Call& call) {
  try {
    http::Reply reply = route.handle(call);
    gate_.audit(call, route, "ok");
    return reply;
  } catch (const Error& error) {
    // Strangers cannot fill the log beyond what their tries are limited to.
    if (!call.caller.is_stranger() || (error.code() == Code::unauthorized))
      gate_.audit(call, route, name_of(error.code()));
    throw;
  }
}

http::Reply Router::refuse(const Error& error) {
  const api::Problem problem = api::Problem::from(error);
  if (problem.status == 500) log_warning(error.what());
  http::Reply reply = text_reply(to_json(problem) + "\n", api::problem_type, problem.status);
  if (problem.status == 401) reply.fields.emplace_back("WWW-Authenticate", "Bearer");
  if (problem.status == 429) reply.fields.emplace_back("Retry-After", "10");
  if (problem.status == 405)
    reply.fields.emplace_back("Allow", replace_all(error.hint().substr(4), " or ", ", "));
  return reply;
}

}  // namespace sortie
