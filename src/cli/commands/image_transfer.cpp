
#include "cli/commands/commands.hpp"
#include "cli/images.hpp"
#include "cli/operations.hpp"
#include "cli/terminal.hpp"

namespace sortie::cli {
namespace {

int pull(Session& session, const Arguments& arguments) {
  const api::NamedImage image = pull_image(session, {locate_image(arguments.words[0]),
                                                     arguments.value("--pool").value_or(""),
                                                     std::nullopt,
                                                     {},
                                                     registry_login(arguments)});
  notice(image.changed ? "pulled " + image_text(image)
                       : brief_image(image.name) + " is up to date");
  arguments.json() ? print_json(image) : print(for_output(image.name) + "\n");
  return 0;
}

int push(Session& session, const Arguments& arguments) {
  const api::Push request{arguments.words.size() > 1 ? locate_image(arguments.words[1]) : "",
                          registry_variables(session), registry_login(arguments)};
  const auto pushed = follow_operation<api::Pushed>(
      session, api::image_path(locate_image(arguments.words[0]), "/push"), to_json(request));
  arguments.json() ? print_json(pushed) : print(for_output(pushed.image) + "\n");
  return 0;
}

}  // namespace

Command image_pull_command() {
  return {
      "image pull",
      "REF",
      "Fetch an image, or what its tag stands for now",
      "REF is a registry's name for it, oci:PATH[:TAG], oci-archive:PATH or docker-archive:PATH.\n"
      "A job pulls its image by itself, and then keeps to that one until it is pulled again.",
      {{"--pool", "NAME", "For that pool's processors"}, username_flag, json_flag},
      "sortie image pull python:3.12\nsortie image pull docker-archive:pytorch.tar",
      pull};
}

Command image_push_command() {
  return {
      "image push",
      "REF [DESTINATION]",
      "Send an image to a registry, a folder or an archive",
      "Without a destination it goes where its name says. It prints the digest that it has there.",
      {username_flag, json_flag},
      "sortie image push mine registry.example.com/lab/mine:1\nsortie image push mine "
      "oci:images:mine",
      push};
}

}  // namespace sortie::cli
