#include "server/images/skopeo.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <initializer_list>

#include "base/files.hpp"
#include "base/json_convert.hpp"
#include "base/paths.hpp"
#include "http/url.hpp"

namespace sortie {
namespace {

using Source = ImageReference::Source;

std::string address_of(const ImageReference& reference) {
  if (reference.source != Source::registry) return reference.name();
  return fmt::format("docker://{}{}", reference.place,
                     reference.digest ? "@" + oci_digest(*reference.digest) : ":" + reference.tag);
}

bool is_loopback(std::string_view registry) {
  return http::is_loopback(http::Url::parse(registry).host);
}

// Its last line is like: time="..." level=fatal msg="..."
std::string last_words(const ProgramResult& result) {
  const size_t at = result.errors.rfind(" msg=\"");
  if (!result.status || at == std::string::npos) return result.complaint();
  std::string_view words = trim(std::string_view{result.errors}.substr(at + 6));
  words = words.substr(0, std::min(words.rfind('"'), size_t{800}));
  return printable(replace_all(replace_all(words, "\\\"", "'"), "\\n", " "));
}

Error failure_of(const ProgramResult& result, const ImageReference& about) {
  const std::string words = last_words(result), lower = lowercase(words);
  const auto says = [&](std::initializer_list<std::string_view> signs) {
    return std::ranges::any_of(signs, [&](std::string_view sign) { return contains(lower, sign); });
  };
  if (says({"no space left", "quota exceeded"}))
    return Error{Code::no_space, words}.hint(
        "free some space, or put 'store' in server.yaml on a larger disk");
  if (about.source != Source::registry)
    return Error{Code::invalid, words}.hint(
        says({"destination"}) && !says({"initializing source"})
            ? "check the path"
            : "'docker save' makes a docker-archive, and 'skopeo copy' also an oci-archive");
  const std::string host = about.registry();
  if (says({"manifest unknown", "name unknown", "404 (not found)", "not known to registry"}))
    return Error{Code::not_found, fmt::format("{} has no such image ({})", host, words)}.hint(
        "check the name and the tag");
  if (says({"unauthorized", "denied", "authentication required", "invalid username",
            "403 (forbidden)"}))
    return Error{Code::forbidden, fmt::format("{} refuses it ({})", host, words)}.hint(
        fmt::format("check the name; for a private image, run 'skopeo login {}', or give "
                    "'username' and 'password' under 'registries' in server.yaml",
                    host));
  const Error error{Code::registry, fmt::format("{} failed: {}", host, words)};
  if (says({"x509", "http response to https"}))
    return error.hint(
        "give its 'certificates', or 'insecure: true', under 'registries' in server.yaml");
  return error.hint(
      "give it 'mirrors' under 'registries' in server.yaml, or set HTTPS_PROXY; without a network, "
      "bring the image as oci:PATH or docker-archive:PATH");
}

}  // namespace

std::optional<std::string> find_skopeo() {
  return find_program("skopeo",
                      fmt::format("{}:{}:/usr/local/bin:/usr/bin", parent_of(own_program()),
                                  variable("PATH").value_or("/bin")));
}

Error no_skopeo() {
  return Error{
      Code::not_found,
      fmt::format("registries and archives of images need skopeo, which is not installed on {}",
                  host_name())}
      .hint(
          "install it with the system's packages or from conda-forge; an image in a folder, "
          "oci:PATH, needs none");
}

Skopeo::Skopeo(const Registries& registries, const Environment& variables, std::string scratch,
               std::function<bool()> tick)
    : registries_(registries),
      program_(find_skopeo().value_or("")),
      environment_(own_environment()),
      scratch_(std::move(scratch)),
      tick_(std::move(tick)) {
  if (program_.empty()) throw no_skopeo();
  for (const auto& [name, value] : variables) environment_[name] = value;
  environment_["TMPDIR"] = scratch_;
  // It would look for credentials in a folder that only root may enter.
  if (geteuid() != 0) environment_.emplace("XDG_RUNTIME_DIR", scratch_);
}

std::vector<ImageReference> Skopeo::with_mirrors(const ImageReference& reference) const {
  std::vector<ImageReference> places;
  const auto known = registries_.find(reference.registry());
  for (const std::string& mirror : known != registries_.end() ? known->second.mirrors : Strings{})
    places.emplace_back(reference).place = join_path(mirror, reference.repository());
  places.push_back(reference);
  return places;
}

void Skopeo::add_access(Strings& arguments, const ImageReference& reference,
                        std::string_view side) const {
  if (reference.source != Source::registry) return;
  const std::string host = reference.registry();
  const auto known = registries_.find(host);
  const Registry registry = known != registries_.end() ? known->second : Registry{};
  if (registry.insecure.value_or(is_loopback(host)))
    arguments.push_back(fmt::format("--{}tls-verify=false", side));
  if (!registry.certificates.empty())
    arguments.push_back(fmt::format("--{}cert-dir={}", side, registry.certificates));
  if (registry.username.empty()) return;
  // In a file, since everyone can read a command line.
  using boost::json::object;
  const std::string path = join_path(scratch_, "auth.json");
  object all;
  all["auths"].emplace_object()[host].emplace_object()["auth"] =
      to_base64(registry.username + ":" + registry.password);
  replace_file(path, json::write(all), Sync::no);
  arguments.push_back(fmt::format("--{}authfile={}", side, path));
}

std::string Skopeo::run(Strings arguments, const ImageReference& about, Duration patience) const {
  arguments.insert(arguments.begin(), {program_, "--tmpdir", scratch_});
  const bool has_policy =
      exists("/etc/containers/policy.json") ||
      exists(join_path(variable("HOME").value_or("/"), ".config/containers/policy.json"));
  if (!has_policy) arguments.insert(arguments.begin() + 1, "--insecure-policy");
  arguments.insert(arguments.begin(), {sibling_program("sortie-runner"), "tether"});
  ProgramResult result = run_program(
      {.arguments = arguments, .environment = environment_, .patience = patience, .tick = tick_});
  if (!result.succeeded()) throw failure_of(result, about);
  return std::move(result.output);
}

std::string Skopeo::inspect(const ImageReference& reference, Strings arguments) const {
  arguments.insert(arguments.begin(), {"inspect", "--raw"});
  add_access(arguments, reference, "");
  arguments.push_back(address_of(reference));
  return run(std::move(arguments), reference, 75s);
}

void Skopeo::download(const ImageReference& source, const std::string& layout,
                      std::string_view architecture) const {
  Strings arguments{"--override-os=linux",
                    fmt::format("--override-arch={}", architecture),
                    "copy",
                    "--quiet",
                    "--retry-times=3",
                    "--remove-signatures",
                    "--dest-oci-accept-uncompressed-layers"};
  add_access(arguments, source, "src-");
  arguments.insert(arguments.end(), {address_of(source), fmt::format("oci:{}:image", layout)});
  // It does not try again by itself when a connection breaks within a blob.
  for (int tries = 1;; ++tries) {
    try {
      run(arguments, source, 5min);
      return;
    } catch (const Error& error) {
      const bool broken =
          error.code() == Code::registry &&
          (contains(error.what(), "EOF") || contains(error.what(), "reset by peer"));
      if (!broken) throw;
      if (tries == 4) throw error.hint("pull it again, which keeps the layers that arrived whole");
    }
  }
}

Digest Skopeo::upload(const std::string& layout, const ImageReference& destination) const {
  const std::string answer = join_path(scratch_, "digest");
  Strings arguments{"copy", "--quiet", "--digestfile=" + answer};
  add_access(arguments, destination, "dest-");
  arguments.insert(arguments.end(), {"oci:" + layout, address_of(destination)});
  run(std::move(arguments), destination, 24h);
  return parse_oci_digest(trim(read_file(answer).value_or("")));
}

}  // namespace sortie
