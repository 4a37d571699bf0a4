#include <string>

#include "base/files.hpp"
#include "base/paths.hpp"
#include "base/program.hpp"
#include "devices/facts.hpp"

namespace sortie {
namespace {

Readings read(const Tool& tool) {
  // It writes its JSON into the current folder.
  const TemporaryFolder folder{variable("TMPDIR").value_or("/tmp")};
  const std::string said = tool.ask({"info", "-j"}, folder.path());
  Readings devices;
  for (const Facts& card :
       cards_in_json(read_file(join_path(folder.path(), "cnmon_info.json")).value_or(said),
                     "CnmonInfo", "cnmon")) {
    DeviceReading& device = devices.emplace_back(
        cambricon().device(card.integer({"/cardnum"}).value_or(static_cast<int>(devices.size()))));
    device.model = card.text({"/productname"});
    device.uuid = card.text({"/uuid"});
    device.driver = card.text({"/driver"});
    device.bus = bus_address(card.text({"pci/domainid"}), card.text({"pci/bus"}),
                             card.text({"pci/device"}), card.text({"pci/function"}));
    device.memory = card.size({"physicalmemusage/total"});
    device.memory_used = card.size({"physicalmemusage/used"});
    device.utilization = card.number({"utilization/mluaverage"});
    device.temperature = card.number({"temperature/chip"});
    device.power = card.number({"power/usage"});
    if (!device.memory) device.fault = "does not answer";
    if (const std::string health = card.text({"healthstate/device"});
        !health.empty() && lowercase(health) != "good")
      device.fault = "is reported with the health " + quote(health);
  }
  return devices;
}

}  // namespace

const Vendor& cambricon() {
  static const Vendor vendor{.name = "cambricon",
                             .pci = "0xcabc",
                             .type = "mlu",
                             .variable = "MLU_VISIBLE_DEVICES",
                             .runtime_variable = "CAMBRICON_VISIBLE_DEVICES",
                             .cdi = "cambricon.com/mlu",
                             .own_nodes = {"/dev/cambricon_dev{}", "/dev/cambricon_ipcm{}"},
                             .shared_nodes = {"/dev/cambricon_ctl", "/dev/cambricon_gdr"},
                             .tool = "cnmon",
                             .folders = {"/usr/local/neuware/bin"},
                             .read = read};
  return vendor;
}

}  // namespace sortie
