#include "core/image.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/error.hpp"
#include "base/paths.hpp"

namespace sortie {
namespace {

using Source = ImageReference::Source;
constexpr auto prefixes = std::to_array<std::pair<std::string_view, Source>>(
    {{"oci:", Source::layout},
     {"oci-archive:", Source::oci_archive},
     {"docker-archive:", Source::docker_archive}});
constexpr std::string_view hub = "docker.io/";
constexpr std::string_view small_letters = "abcdefghijklmnopqrstuvwxyz0123456789";

Error unreadable(std::string_view text, std::string_view why) {
  return Error{Code::invalid, fmt::format("{} is not an image's name: {}", quote(text), why)}.hint(
      "write it like python:3.12, HOST/GROUP/NAME:TAG or oci:PATH:TAG");
}

bool is_made_of(std::string_view text, std::string_view others) {
  return !text.empty() && contains(small_letters, text.substr(0, 1)) &&
         text.find_first_not_of(std::string{small_letters}.append(others)) ==
             std::string_view::npos;
}

void read_repository(std::string_view whole, std::string_view rest, ImageReference& reference) {
  if (rest.starts_with("docker://")) rest.remove_prefix(9);
  if (contains(rest, "://")) throw unreadable(whole, "leave out what comes before '://'");
  if (rest.starts_with('/') || rest.starts_with('.') || rest.starts_with('~'))
    throw unreadable(
        whole,
        "a folder needs 'oci:' before it, and a file from 'docker save' needs 'docker-archive:'");
  if (const size_t colon = rest.rfind(':');
      colon != std::string_view::npos && rest.find('/', colon) == std::string_view::npos) {
    reference.tag = rest.substr(colon + 1);
    rest = rest.substr(0, colon);
    if (!is_made_of("a" + lowercase(reference.tag), "._-") || reference.tag.empty() ||
        reference.tag.size() > 128)
      throw unreadable(whole, "a tag has letters, digits, '.', '_' and '-'");
  }
  if (reference.tag.empty() && !reference.digest) reference.tag = "latest";

  std::string host = contains(rest, "/") ? lowercase(rest.substr(0, rest.find('/'))) : "";
  if (contains(host, ".") || contains(host, ":") || host == "localhost") {
    rest.remove_prefix(host.size() + 1);
    if (!is_made_of(host.starts_with('[') ? "a" + host : host, ".:-[]"))
      throw unreadable(whole, "its registry is no host name");
  } else {
    host = "docker.io";
  }
  if (host == "index.docker.io" || host == "registry-1.docker.io") host = "docker.io";
  const auto is_plain = [](std::string_view part) { return is_made_of(part, "._-"); };
  if (rest.empty() || rest.size() > 255 || !std::ranges::all_of(split(rest, '/'), is_plain))
    throw unreadable(whole, "a name has small letters, digits, '.', '_', '-' and '/'");
  reference.place = fmt::format(
      "{}/{}{}", host, host == "docker.io" && !contains(rest, "/") ? "library/" : "", rest);
}

}  // namespace

ImageReference ImageReference::parse(std::string_view text) {
  ImageReference reference;
  std::string_view rest = trim(text);
  if (rest.size() > 4096 || rest.find('\0') != std::string_view::npos)
    throw unreadable(text, "it is too long, or has a NUL byte");
  if (const size_t at = rest.rfind("@sha256:"); at != std::string_view::npos) {
    reference.digest = parse_oci_digest(rest.substr(at + 1));
    rest = rest.substr(0, at);
  }
  for (const auto& [prefix, source] : prefixes) {
    if (!rest.starts_with(prefix)) continue;
    rest.remove_prefix(prefix.size());
    const size_t colon = rest.find(':');
    reference.source = source;
    reference.place = rest.substr(0, colon);
    if (reference.place.starts_with('/')) reference.place = normal_path(reference.place);
    if (colon != std::string_view::npos) reference.tag = rest.substr(colon + 1);
    if (reference.place.empty()) throw unreadable(text, "it has no path");
    return reference;
  }
  read_repository(text, rest, reference);
  return reference;
}

std::string ImageReference::name() const {
  const std::string ending = tag.empty() ? "" : ":" + tag;
  for (const auto& [prefix, own] : prefixes) {
    if (own == source) return fmt::format("{}{}{}", prefix, place, ending);
  }
  std::string_view brief = place;
  // Not where what remains would be read as another registry, or another kind of name.
  if (brief.starts_with(hub)) {
    const std::string rest = repository();
    const bool official = rest.starts_with("library/") && std::ranges::count(rest, '/') == 1;
    const std::string_view first = split(rest, '/').at(official ? 1 : 0);
    const bool plain = official ? !first.ends_with("oci") && !first.ends_with("-archive")
                                : !contains(first, ".") && first != "localhost";
    if (plain) brief.remove_prefix(hub.size() + (official ? 8 : 0));
  }
  return std::string{brief} + ending;
}

std::string ImageReference::str() const {
  return digest ? name() + "@" + oci_digest(*digest) : name();
}

std::string oci_digest(const Digest& digest) { return "sha256:" + digest.str(); }

Digest parse_oci_digest(std::string_view text) {
  if (text.starts_with("sha256:") && text.size() == 71 && from_hex(text.substr(7)))
    return Digest::parse(text.substr(7));
  throw Error{Code::invalid, fmt::format("{} is not a SHA-256 digest", quote(text))};
}

std::string brief_image(std::string_view pinned) {
  const size_t at = pinned.rfind("@sha256:");
  return at == std::string_view::npos
             ? std::string{pinned}
             : fmt::format("{} ({})", pinned.substr(0, at), pinned.substr(at + 8, 12));
}

std::vector<Input> layers_to_mount(const ImageContent& image) {
  std::vector<Input> layers;
  for (auto layer = image.layers.rbegin(); layer != image.layers.rend(); ++layer) {
    const bool last_chance = layers.empty() && layer + 1 == image.layers.rend();
    if ((layer->files > 0 || last_chance) &&
        std::ranges::count(layers, std::optional{layer->changes}, &Input::snapshot) == 0)
      layers.push_back({.snapshot = layer->changes, .files = layer->files, .size = layer->size});
  }
  return layers;
}

}  // namespace sortie
