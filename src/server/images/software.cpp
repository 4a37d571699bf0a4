#include "server/images/software.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <initializer_list>
#include <map>
#include <span>

#include "base/error.hpp"
#include "base/json_convert.hpp"
#include "base/paths.hpp"
#include "core/release.hpp"
#include "server/images/python_packages.hpp"

namespace sortie {
namespace {

using Versions = std::map<std::string, std::string>;
using Texts = std::initializer_list<std::string_view>;

Versions debian_packages(ImageTree& tree) {
  Versions packages;
  const std::string records = tree.read("var/lib/dpkg/status");
  for (size_t start = 0, end = 0; start < records.size(); start = end + 2) {
    end = std::min(records.find("\n\n", start), records.size());
    const std::string_view record = std::string_view{records}.substr(start, end - start);
    const std::string version = value_in(record, "Version:");
    if (value_in(record, "Status:").ends_with(" installed"))
      packages[value_in(record, "Package:")] = version.substr(version.find(':') + 1);
  }
  return packages;
}

// Each has a file NAME-VERSION-BUILD.json.
Versions conda_packages(ImageTree& tree, const std::string& prefix) {
  Versions packages;
  for (const std::string& file : tree.list(join_path(prefix, "conda-meta"))) {
    const auto parts = split(file, '-');
    if (parts.size() >= 3)
      packages[join(std::span{parts}.first(parts.size() - 2), "-")] = parts[parts.size() - 2];
  }
  return packages;
}

class Search {
 public:
  Search(ImageTree& tree, const ImageContent& image, const Python& python)
      : tree_(tree), image_(image) {
    // What Python would load goes before what the system has.
    sources_.push_back(python.packages);
    for (const std::string& prefix : python.prefixes) {
      sources_.push_back(conda_packages(tree, prefix));
      folders_.push_back(join_path(prefix, "lib"));
    }
    sources_.push_back(debian_packages(tree));
    folders_.insert(folders_.end(), {"usr/local/cuda/lib64", "usr/lib/x86_64-linux-gnu",
                                     "usr/lib/aarch64-linux-gnu", "usr/lib64", "usr/local/lib"});
  }

  // By one of these names, after which a package's may have a number or a CUDA release.
  std::optional<std::string> package(Texts names) const {
    for (const Versions& source : sources_) {
      for (const std::string_view name : names) {
        for (auto each = source.lower_bound(std::string{name});
             each != source.end() && each->first.starts_with(name); ++each) {
          const std::string rest =
              replace_all(replace_all(each->first.substr(name.size()), "cuda", ""), "cu", "");
          if (rest.find_first_not_of("0123456789-") == std::string::npos) return each->second;
        }
      }
    }
    return std::nullopt;
  }

  std::optional<std::string> variable(Texts names) const {
    for (const std::string_view name : names) {
      if (const auto found = image_.environment.find(std::string{name});
          found != image_.environment.end() && !found->second.empty())
        return found->second;
    }
    return std::nullopt;
  }

  // The longest ending of a file such as libnccl.so.2.18.3.
  std::optional<std::string> library(std::string_view start) const {
    std::string version;
    for (const std::string& folder : folders_) {
      for (const std::string& name : tree_.list(folder)) {
        if (name.starts_with(start) && name.size() > start.size() + version.size())
          version = name.substr(start.size());
      }
    }
    return version.empty() ? std::nullopt : std::optional{version};
  }

 private:
  ImageTree& tree_;
  const ImageContent& image_;
  std::vector<Versions> sources_;
  Strings folders_;
};

std::optional<std::string> first_of(std::initializer_list<std::optional<std::string>> candidates) {
  for (const auto& candidate : candidates) {
    if (candidate && !candidate->empty()) return candidate;
  }
  return std::nullopt;
}

std::string toolkit_version(ImageTree& tree) {
  try {
    return json::text_at(json::parse(tree.read("usr/local/cuda/version.json")),
                         {"cuda", "version"});
  } catch (const Error&) {
    return value_in(tree.read("usr/local/cuda/version.txt"), "CUDA Version");
  }
}

// As in 2.1.0+cu118.
std::optional<std::string> cuda_of_torch(const Python& python) {
  const auto torch = python.packages.find("torch");
  const size_t at = torch != python.packages.end() ? torch->second.find("+cu") : std::string::npos;
  const auto number =
      at != std::string::npos ? to_integer(torch->second.substr(at + 3)) : std::nullopt;
  return number ? std::optional{fmt::format("{}.{}", *number / 10, *number % 10)} : std::nullopt;
}

}  // namespace

api::ImageSoftware find_software(ImageTree& tree, const ImageContent& image) {
  Python python = find_python(tree, image).value_or(Python{});
  const Search search{tree, image, python};
  api::ImageSoftware found;
  found.system = first_of({value_in(
      tree.read("etc/os-release") + "\n" + tree.read("usr/lib/os-release"), "PRETTY_NAME=")});
  if (!python.version.empty()) {
    const auto packaged = first_of({search.package({"python" + python.version + "-minimal"}),
                                    search.variable({"PYTHON_VERSION"})});
    const bool finer = packaged && packaged->starts_with(python.version + ".");
    found.python = finer ? packaged->substr(0, packaged->find('-')) : python.version;
  }
  found.cuda =
      first_of({search.package({"nvidia-cuda-runtime", "cudatoolkit"}), cuda_of_torch(python),
                toolkit_version(tree), search.package({"cuda-cudart"}),
                search.variable({"CUDA_VERSION"}), search.library("libcudart.so.")});
  found.cudnn = first_of({search.package({"nvidia-cudnn", "cudnn", "libcudnn"}),
                          search.variable({"NV_CUDNN_VERSION", "CUDNN_VERSION"}),
                          search.library("libcudnn.so.")});
  found.nccl = first_of({search.package({"nvidia-nccl", "nccl", "libnccl"}),
                         search.variable({"NCCL_VERSION"}), search.library("libnccl.so.")});
  found.tensorrt = first_of({search.package({"tensorrt", "libnvinfer"}),
                             search.variable({"TRT_VERSION"}), search.library("libnvinfer.so.")});
  for (const auto& [name, package] :
       {std::pair{"Open MPI", search.package({"openmpi", "libopenmpi"})},
        std::pair{"MPICH", search.package({"mpich"})}}) {
    if (package && !found.mpi) found.mpi = fmt::format("{} {}", name, *package);
  }
  found.mkl = search.package({"mkl", "libmkl-rt"});
  // conda's OpenCV leaves no record for pip.
  if (const auto opencv = search.package({"py-opencv", "python3-opencv"}))
    python.packages.emplace("opencv", *opencv);
  found.packages = group_packages(std::move(python.packages));
  return found;
}

}  // namespace sortie
