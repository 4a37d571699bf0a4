#include <fmt/format.h>

#include "base/files.hpp"
#include "cli/commands/commands.hpp"
#include "cli/images.hpp"
#include "cli/table.hpp"
#include "cli/terminal.hpp"

namespace sortie::cli {
namespace {

std::string system_text(const api::ImageDetail& image) {
  Rows rows;
  add_row(rows, "image", image.names.empty() ? "-" : join(image.names, "\n"));
  add_row(rows, "digest", image.digest);
  add_row(rows, "size",
          fmt::format("{} in {}", to_text(image.size), counted(image.layers, "layer")));
  if (image.base)
    add_row(
        rows, "made from",
        fmt::format("{}, by job {}", brief_digest(*image.base), image.job.value_or(JobId{}).count));
  add_row(rows, "setup", trim(image.setup));
  add_row(rows, "system",
          fmt::format("{}, {}", image.system.value_or("Linux"), image.architecture));
  for (const auto& [label, version] :
       {std::pair{"Python", image.python}, std::pair{"CUDA", image.cuda},
        std::pair{"cuDNN", image.cudnn}, std::pair{"NCCL", image.nccl}})
    add_row(rows, label, version.value_or("none"));
  for (const auto& [label, version] : {std::pair{"TensorRT", image.tensorrt},
                                       std::pair{"MPI", image.mpi}, std::pair{"MKL", image.mkl}})
    add_row(rows, label, version.value_or(""));
  for (const api::Suitability& each : image.suits) {
    const std::string place =
        each.devices.empty() ? each.pool : fmt::format("{} ({})", each.pool, each.devices);
    add_row(rows, each.obstacle ? "unfit for" : "suits",
            each.obstacle ? place + ": " + *each.obstacle : place);
    add_row(rows, "warning", join(each.warnings, "\n"));
  }
  return lay_out(rows);
}

std::string packages_text(const api::ImageDetail& image, bool all) {
  std::string text;
  for (const auto& [group, packages] : image.packages) {
    Rows rows;
    for (const auto& [name, version] : packages)
      rows.push_back({"  " + printable(name), printable(version)});
    const bool folded = group == "Other" && !all && !rows.empty();
    text += fmt::format(
        "[{}]\n{}", group,
        folded ? fmt::format("  {} more; --all lists them\n", rows.size()) : lay_out(rows));
  }
  return text;
}

api::ImageDetail look_at(Session& session, const std::string& name) {
  const auto ask = [&] { return session.client().get<api::ImageDetail>(api::image_path(name)); };
  const ImageReference reference = ImageReference::parse(name);
  try {
    // A folder may have changed since it was read.
    if (reference.source != ImageReference::Source::layout || !exists(reference.place))
      return ask();
  } catch (const Error& error) {
    if (error.code() != Code::not_found) throw;
    notice("pulling " + brief_image(name));
  }
  pull_image(session, {name});
  return ask();
}

int inspect(Session& session, const Arguments& arguments) {
  const std::string name = locate_image(arguments.words[0]);
  const api::ImageDetail image = look_at(session, name);
  arguments.json()
      ? print_json(image)
      : print(system_text(image) +
              (image.python ? "\nPython packages\n" + packages_text(image, arguments.has("--all"))
                            : ""));
  return 0;
}

}  // namespace

Command image_inspect_command() {
  return {"image inspect",
          "REF",
          "Show an image's system, Python, CUDA and packages, and where it can run",
          "It reads the image's files and runs nothing, so it needs no GPU. It pulls the image if "
          "need be.",
          {{"-a,--all", "", "List every Python package"}, json_flag},
          "sortie image inspect python:3.12",
          inspect};
}

}  // namespace sortie::cli
