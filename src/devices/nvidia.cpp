#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/program.hpp"
#include "core/cuda.hpp"
#include "devices/facts.hpp"
#include "devices/nvml.hpp"

namespace sortie {
namespace {

std::optional<std::string> fault_of(const Facts& card) {
  if (card.text({"mig_mode/current_mig"}) == "Enabled") return std::string{mig_fault};
  const std::string action = card.text({"gpu_recovery_action"});
  if (card.text({"reset_required"}) == "Yes" || contains(action, "Reset") ||
      contains(action, "Reboot"))
    return "needs a reset";
  if (card.text({"remapped_row_failure"}) == "Yes")
    return "has memory rows that could not be remapped";
  for (const char* key : {"volatile/dram_uncorrectable", "volatile/sram_uncorrectable",
                          "volatile/sram_uncorrectable_secded", "volatile/double_bit/total"}) {
    if (card.number({key}) > 0) return "has uncorrected memory errors";
  }
  if (card.text({"/compute_mode"}) == "Prohibited") return "is set to prohibit computing";
  return std::nullopt;
}

std::vector<Facts> query(const Tool& tool, std::string_view fields) {
  return cards_in_csv(tool.ask({fmt::format("--query-gpu=index,uuid,{}", fields), "--format=csv"}),
                      "nvidia-smi");
}

Readings read(const Tool& tool) {
  Readings devices;
  for (const Facts& card : cards_in_xml(tool.ask({"-q", "-x"}), "gpu", "nvidia-smi")) {
    DeviceReading& device =
        devices.emplace_back(device_in_smi_xml(nvidia(), static_cast<int>(devices.size()), card));
    device.cuda = card.text({"/cuda_version"});
    device.brand = replace_all(lowercase(card.text({"/product_brand"})), " ", "");
    if (!device.fault) device.fault = fault_of(card);
  }
  try {
    for (const Facts& card : devices.empty() ? std::vector<Facts>{} : query(tool, "compute_cap")) {
      const auto device = std::ranges::find(devices, card.text({"uuid"}), &Device::uuid);
      if (device != devices.end()) device->capability = card.text({"compute_cap"});
    }
  } catch (const Error& error) {
    // Drivers before 510 do not know that field.
    if (error.code() == Code::unreachable) throw;
  }
  return devices;
}

Readings sample(const Tool& tool) {
  Readings devices;
  for (const Facts& card : query(tool, "utilization.gpu,memory.used,temperature.gpu,power.draw")) {
    devices.push_back({{.index = card.integer({"index"}).value_or(-1), .uuid = card.text({"uuid"})},
                       {card.number({"utilization.gpu"}), card.size({"memory.used"}),
                        card.number({"temperature.gpu"}), card.number({"power.draw"})}});
  }
  return devices;
}

// After a boot the first CUDA program makes this node, which one in a container cannot.
void prepare(Duration patience) {
  const auto loader = exists("/dev/nvidiactl") && !exists("/dev/nvidia-uvm")
                          ? find_program("nvidia-modprobe", "/usr/bin:/usr/local/bin:/bin")
                          : std::nullopt;
  if (loader) run_program({.arguments = {*loader, "-u", "-c=0"}, .patience = patience});
}

void complete(Device& device) {
  if (device.capability.empty()) device.capability = capability_of_model(device.model);
  if (device.brand.empty()) device.brand = brand_of_model(device.model);
  const auto driver = Release::read(device.driver);
  if (const auto cuda = driver ? cuda_of_driver(*driver) : std::nullopt;
      cuda && device.cuda.empty())
    device.cuda = cuda->str();
}

}  // namespace

const Vendor& nvidia() {
  static const Vendor vendor{
      .name = "nvidia",
      .pci = "0x10de",
      .type = "cuda",
      .variable = "CUDA_VISIBLE_DEVICES",
      .runtime_variable = "NVIDIA_VISIBLE_DEVICES",
      .cdi = "nvidia.com/gpu",
      .own_nodes = {"/dev/nvidia{}"},
      .shared_nodes = {"/dev/nvidiactl", "/dev/nvidia-uvm", "/dev/nvidia-uvm-tools",
                       "/dev/nvidia-modeset", "/dev/dxg"},
      .tool = "nvidia-smi",
      .library = "libnvidia-ml.so.1",
      .folders = {"/usr/local/nvidia/bin", "/usr/local/nvidia/lib64", "/usr/lib/wsl/lib"},
      .host_libraries = {"libcuda.so", "libcudadebugger.so", "libnvidia-ml.so", "libnvidia-cfg.so",
                         "libnvidia-ptxjitcompiler.so", "libnvidia-fatbinaryloader.so",
                         "libnvidia-nvvm", "libnvidia-gpucomp.so", "libnvidia-allocator.so",
                         "libnvidia-encode.so", "libnvidia-opticalflow.so", "libnvcuvid.so"},
      .read = read,
      .sample = sample,
      .prepare = prepare,
      .complete = complete};
  return vendor;
}

}  // namespace sortie
