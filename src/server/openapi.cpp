#include "base/version.hpp"
#include "server/route.hpp"

namespace sortie {
namespace {

// The texts in routes are our own, and have no character that JSON would escape.
std::string describe(const Parameter& parameter) {
  return fmt::format(R"({{"name":"{}","in":"{}","required":{},"description":"{}",)"
                     R"("schema":{{"type":"{}"}}}})",
                     parameter.name, parameter.place, parameter.place == "path",
                     parameter.description, parameter.type);
}

std::string describe(const std::vector<Content>& contents, Schemas& schemas) {
  Strings described;
  for (const Content& content : contents) {
    const std::string schema = content.add_schema == nullptr
                                   ? "{}"
                                   : fmt::format(R"({{"$ref":"#/components/schemas/{}"}})",
                                                 content.add_schema(schemas, Members::required));
    described.push_back(fmt::format(R"("{}":{{"schema":{}}})", content.type, schema));
  }
  return fmt::format(R"("content":{{{}}})", join(described, ","));
}

std::string describe(const Route& route, Schemas& schemas) {
  Strings parameters;
  for (std::string_view segment : split(route.path, '/')) {
    if (!segment.starts_with('{')) continue;
    segment = segment.substr(1, segment.size() - 2);
    parameters.push_back(
        describe({segment, segment == "job" || segment == "other" ? "integer" : "string",
                  fmt::format("Which {}", segment), "path"}));
  }
  for (const Parameter& parameter : route.parameters) parameters.push_back(describe(parameter));
  Strings replies;
  for (const int status : route.statuses) {
    replies.push_back(fmt::format(R"("{}":{{"description":"{}",{}}})", status,
                                  http::status_text(status), describe(route.gives, schemas)));
  }
  replies.push_back(fmt::format(R"("default":{{"description":"A problem",{}}})",
                                describe({json_of<api::Problem>(api::problem_type)}, schemas)));
  const std::string body = route.takes ? fmt::format(R"("requestBody":{{"required":true,{}}},)",
                                                     describe({*route.takes}, schemas))
                                       : "";
  return fmt::format(R"("{}":{{"operationId":"{}","summary":"{}","x-access":"{}",)"
                     R"("parameters":[{}],{}"responses":{{{}}}}})",
                     lowercase(route.method), route.name, route.summary, name_of(route.rule.rule),
                     join(parameters, ","), body, join(replies, ","));
}

std::string members(const std::map<std::string, std::string>& values) {
  Strings all;
  for (const auto& [name, value] : values) all.push_back(fmt::format(R"("{}":{})", name, value));
  return join(all, ",");
}

}  // namespace

std::string describe_api(const Routes& routes) {
  // First the types of requests, in which any member may be left out.
  Schemas schemas;
  for (const Route& route : routes) {
    if (route.takes && route.takes->add_schema != nullptr) {
      route.takes->add_schema(schemas, Members::optional);
    }
  }
  std::map<std::string, Strings> operations;
  for (const Route& route : routes) {
    operations[route.full_path()].push_back(describe(route, schemas));
  }
  std::map<std::string, std::string> paths;
  for (const auto& [path, all] : operations) paths[path] = fmt::format("{{{}}}", join(all, ","));
  return indented(fmt::format(
      R"({{"openapi":"3.1.0","info":{{"title":"Sortie","version":"{}"}},"paths":{{{}}},)"
      R"("security":[{{"token":[]}},{{}}],"components":{{"schemas":{{{}}},)"
      R"("securitySchemes":{{"token":{{"type":"http","scheme":"bearer"}}}}}}}})",
      version(), members(paths), members(schemas)));
}

}  // namespace sortie
