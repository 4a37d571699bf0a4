#include <map>
#include <tuple>

#include "core/image.hpp"
#include "support/checks.hpp"
#include "support/property.hpp"

namespace sortie::test {
namespace {

TEST(ImageNames, StandForTheRegistryThatDockerWouldAsk) {
  for (const auto& [text, place] :
       std::map<std::string, std::string>{{"python", "docker.io/library/python"},
                                          {"lab/net:1", "docker.io/lab/net"},
                                          {"index.docker.io/python", "docker.io/library/python"},
                                          {"localhost/net", "localhost/net"},
                                          {"host:5000/a/b:c", "host:5000/a/b"}})
    EXPECT_EQ(ImageReference::parse(text).place, place) << text;
}

TEST(ImageNames, AreReadBackAsTheyArePrinted) {
  for_all(2000, [] {
    std::string text;
    for (int64_t parts = pick(1, 6); parts > 0; --parts)
      text += pick_text(
          {"a", "b.c", "/", ":", "oci", "oci:", "library/", "docker.io/", "localhost", "1"});
    std::optional<ImageReference> first;
    try {
      first = ImageReference::parse(text);
    } catch (const Error& error) {
      EXPECT_EQ(error.code(), Code::invalid);
      return;
    }
    const ImageReference again = ImageReference::parse(first->str());
    EXPECT_EQ(std::tie(again.source, again.place, again.tag),
              std::tie(first->source, first->place, first->tag))
        << text;
  });
}

TEST(ImageNames, ThatCouldPassForAnOptionOrAPathAreRefused) {
  for (const char* text : {"--debug", "./layout", "/layout", "https://host/a", "Python",
                           "a:", "a b", "a@sha256:12", "oci:"})
    EXPECT_REFUSAL(ImageReference::parse(text), invalid, "") << text;
}

TEST(Layers, AreMountedOnceEachAndTheTopmostFirst) {
  const Digest a = Digest::of({"a"}), b = Digest::of({"b"}), empty = Digest::of({""});
  const auto mounted = [](std::vector<ImageLayer> layers) {
    std::vector<Digest> found;
    for (const Input& layer : layers_to_mount({.layers = std::move(layers)}))
      found.push_back(layer.snapshot.value());
    return found;
  };
  EXPECT_EQ(mounted({{.changes = a, .files = 1},
                     {.changes = b, .files = 1},
                     {.changes = empty},
                     {.changes = a, .files = 1}}),
            (std::vector{a, b}));
  EXPECT_EQ(mounted({{.changes = empty}, {.changes = empty}}), std::vector{empty});
}

}  // namespace

}  // namespace sortie::test
