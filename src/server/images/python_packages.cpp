#include "server/images/python_packages.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>

#include "base/paths.hpp"
#include "core/release.hpp"

namespace sortie {
namespace {

// A package that is imported under another name than it is installed by has that after '='. An
// entry also stands for its builds, such as NAME-gpu.
constexpr auto groups = std::to_array<std::pair<std::string_view, std::string_view>>(
    {{"Base",
      "torch torchvision torchaudio tensorflow keras jax paddlepaddle=paddle mxnet mindspore "
      "oneflow torch-npu=torch_npu "
      "torch-gcu=torch_gcu torch-mlu=torch_mlu apex horovod deepspeed lightning "
      "pytorch-lightning=pytorch_lightning "
      "accelerate triton onnx onnxruntime tensorrt mpi4py numba"},
     {"Numerical", "numexpr numpy scipy sympy cupy h5py mkl"},
     {"Data Science",
      "scikit-learn=sklearn pandas polars pyarrow statsmodels xgboost lightgbm matplotlib seaborn "
      "bokeh plotly "
      "jupyterlab notebook tensorboard pyodbc yacs"},
     {"NLP",
      "transformers tokenizers datasets sentencepiece peft vllm nltk spacy gensim jieba torchtext "
      "paddlenlp"},
     {"CV",
      "opencv-python=cv2 opencv-contrib-python=cv2 opencv=cv2 pillow=PIL scikit-image=skimage "
      "imageio albumentations timm "
      "diffusers detectron2 mmcv ultralytics paddleocr"}});

bool is_build_of(std::string_view installed, std::string_view name) {
  if (!installed.starts_with(name)) return false;
  const std::string_view rest = installed.substr(name.size());
  return rest.empty() || rest == "-gpu" || rest == "-cpu" || rest == "-headless" ||
         rest == "-full" || rest.starts_with("-cu1") || rest.starts_with("-cuda");
}

void add_packages(ImageTree& tree, const std::string& site,
                  std::map<std::string, std::string>& packages) {
  for (const std::string& name : tree.list(site)) {
    if (!ends_with_any(name, {".dist-info", ".egg-info", ".egg"}) || name.starts_with('~'))
      continue;
    const auto parts = split(std::string_view{name}.substr(0, name.rfind('.')), '-');
    if (parts.empty()) continue;
    const std::string path = join_path(site, name);
    const std::string version =
        parts.size() > 1 && Release::read(parts[1])
            ? std::string{parts[1]}
            : value_in(tree.read(path + "/PKG-INFO") + tree.read(path), "Version:");
    packages.emplace(replace_all(replace_all(lowercase(parts[0]), "_", "-"), ".", "-"), version);
  }
}

// "3.11": from the program's name, else from the newest library beside it.
std::string series_of(ImageTree& tree, const std::string& program, const Strings& prefixes) {
  const auto of_name = [](std::string_view name) {
    return name.starts_with("python") && contains(name, ".") ? Release::read(name.substr(6))
                                                             : std::nullopt;
  };
  std::optional<Release> series = of_name(base_name(program));
  for (const std::string& prefix : prefixes) {
    for (const std::string& name : series ? Strings{} : tree.list(join_path(prefix, "lib")))
      series = std::max(series, of_name(name));
  }
  return series ? fmt::format("{}.{}", series->parts[0], series->parts[1]) : "";
}

Strings sites_of(ImageTree& tree, const ImageContent& image, const Strings& prefixes,
                 const std::string& series, bool alone) {
  Strings sites;
  if (const auto given = image.environment.find("PYTHONPATH"); given != image.environment.end()) {
    for (const std::string_view folder : split(given->second, ':')) sites.emplace_back(folder);
  }
  Strings tops = alone ? Strings{prefixes.front()} : Strings{join_path(image.home, ".local")};
  for (const std::string& prefix : alone ? Strings{} : prefixes) {
    if (prefix == "usr") tops.emplace_back("usr/local");
    tops.push_back(prefix);
  }
  for (const std::string& top : tops) {
    for (const char* form : {"lib/python{}/site-packages", "lib64/python{}/site-packages",
                             "lib/python{}/dist-packages", "lib/python3/dist-packages"})
      sites.push_back(join_path(top, replace_all(form, "{}", series)));
  }
  std::erase_if(sites, [&](const std::string& site) { return tree.find(site) == nullptr; });
  return sites;
}

std::optional<std::string> find_on_path(ImageTree& tree, const ImageContent& image) {
  const auto given = image.environment.find("PATH");
  const std::string search =
      given != image.environment.end() ? given->second : "/usr/local/bin:/usr/bin:/bin";
  for (const char* name : {"python3", "python"}) {
    for (const std::string_view folder : split(search, ':')) {
      if (const Entry* entry = tree.find(join_path(folder, name));
          entry != nullptr && entry->type == EntryType::file)
        return join_path(tree.resolve(folder), name);
    }
  }
  return std::nullopt;
}

}  // namespace

std::string value_in(std::string_view text, std::string_view key) {
  for (const std::string_view line : split(text, '\n')) {
    if (line.starts_with(key)) return replace_all(trim(line.substr(key.size())), "\"", "");
  }
  return "";
}

std::optional<Python> find_python(ImageTree& tree, const ImageContent& image) {
  const auto named = find_on_path(tree, image);
  if (!named) return std::nullopt;
  const std::string program = tree.resolve(*named), outer{parent_of(parent_of(*named))};
  const std::string settings = tree.read(join_path(outer, "pyvenv.cfg"));
  Python python{.prefixes = {std::string{parent_of(parent_of(program))}}};
  if (!settings.empty())
    python.prefixes = {outer,
                       program.starts_with(outer + "/")
                           ? std::string{parent_of(tree.resolve(value_in(settings, "home =")))}
                           : python.prefixes[0]};
  const std::string series = series_of(tree, program, python.prefixes);
  for (const char* ending : {"", "m"}) {
    const std::string header = tree.read(join_path(
        python.prefixes.back(), fmt::format("include/python{}{}/patchlevel.h", series, ending)));
    if (python.version.empty()) python.version = value_in(header, "#define PY_VERSION ");
  }
  if (python.version.empty()) python.version = series;
  python.sites =
      sites_of(tree, image, python.prefixes, series,
               !settings.empty() && value_in(settings, "include-system-site-packages =") != "true");
  for (const std::string& site : python.sites) add_packages(tree, site, python.packages);
  return python;
}

std::vector<std::pair<std::string, api::Packages>> group_packages(
    std::map<std::string, std::string> packages) {
  std::vector<std::pair<std::string, api::Packages>> grouped;
  for (const auto& [group, members] : groups) {
    api::Packages& found = grouped.emplace_back(group, api::Packages{}).second;
    for (const std::string_view member : split(members, ' ')) {
      const auto names = split(member, '=');
      std::erase_if(packages, [&](const auto& package) {
        if (!is_build_of(package.first, names.front())) return false;
        if (found.empty() || found.back().first != names.back())
          found.emplace_back(names.back(), package.second);
        return true;
      });
    }
  }
  grouped.emplace_back("Other", api::Packages{packages.begin(), packages.end()});
  return grouped;
}

}  // namespace sortie
