
#include "devices/facts.hpp"

namespace sortie {
namespace {

// It imitates NVIDIA's tool, and the CUDA release that it reports says nothing about images.
Readings read(const Tool& tool) {
  Readings devices;
  for (const Facts& card : cards_in_xml(tool.ask({"-q", "-x"}), "gpu", "ixsmi")) {
    DeviceReading& device =
        devices.emplace_back(device_in_smi_xml(iluvatar(), static_cast<int>(devices.size()), card));
    if (card.number({"ecc_errors/double_bit"}) > 0) device.fault = "has uncorrected memory errors";
  }
  return devices;
}

}  // namespace

const Vendor& iluvatar() {
  static const Vendor vendor{
      .name = "iluvatar",
      .pci = "0x1e3e",
      .type = "cuda",
      .variable = "CUDA_VISIBLE_DEVICES",
      .runtime_variable = "IX_VISIBLE_DEVICES",
      .cdi = "iluvatar.com/gpu",
      .own_nodes = {"/dev/iluvatar{}"},
      .shared_nodes = {"/dev/itrctl"},
      .tool = "ixsmi",
      .library = "libixml.so",
      .folders = {"/usr/local/corex/bin", "/usr/local/corex/lib64", "/usr/local/corex/lib"},
      .read = read};
  return vendor;
}

}  // namespace sortie
