#include <algorithm>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/numbers.hpp"
#include "devices/facts.hpp"

namespace sortie {
namespace {

// The words of each cell in one line of a table.
using Row = std::vector<Strings>;

Row row_of(std::string_view line) {
  Row row;
  const std::string plain = replace_all(line, "/", " ");
  for (const std::string_view cell : split(plain, '|')) {
    Strings words;
    for (const std::string_view word : split(trim(cell), ' ')) {
      if (!word.empty()) words.emplace_back(word);
    }
    if (!words.empty()) row.push_back(std::move(words));
  }
  return row;
}

int whole(const std::string& word) { return static_cast<int>(to_integer(word).value_or(0)); }

// A chip has two lines:
//   NPU Name      | Health | Power Temp Hugepages
//   Chip [Device] | Bus-Id | AICore Memory [HBM]
DeviceReading chip_in(const Row& first, const Row& second, int index) {
  DeviceReading device =
      ascend().device(index, whole(second[0].size() > 1 ? second[0][1] : first[0][0]));
  device.model = join(std::span{first[0]}.subspan(1), " ");
  device.bus = bus_address(second[1][0]);
  if (first[1][0] != "OK") device.fault = "is reported with the health " + quote(first[1][0]);
  device.power = to_number(first[2][0]);
  if (first[2].size() > 1) device.temperature = to_number(first[2][1]);
  device.utilization = to_number(second[2][0]);
  for (size_t i = 1; i + 1 < second[2].size(); i += 2) {
    if (whole(second[2][i + 1]) <= 0) continue;
    device.memory_used = {whole(second[2][i]) * MiB};
    device.memory = {whole(second[2][i + 1]) * MiB};
  }
  return device;
}

Readings read(const Tool& tool) {
  const std::string text = tool.ask({"info"});
  Readings devices;
  std::vector<std::pair<std::string, std::string>> chips;  // the NPU and the chip of each
  std::string driver;
  bool in_processes = false;
  Row first;
  for (const std::string_view line : split(text, '\n')) {
    Row row = row_of(line);
    if (!row.empty() && row[0].size() > 1 && row[0][0] == "npu-smi") driver = row[0][1];
    if (contains(line, "Process id")) {
      in_processes = true;
      for (DeviceReading& device : devices) device.processes.emplace();
    }
    if (row.size() < 3 || !to_integer(row[0][0])) continue;
    if (in_processes) {
      const auto chip = std::ranges::find(chips, std::pair{row[0][0], row[0].back()});
      if (chip != chips.end())
        devices[static_cast<size_t>(chip - chips.begin())].processes.value().push_back(
            whole(row[1][0]));
    } else if (first.empty()) {
      first = std::move(row);
    } else {
      chips.emplace_back(first[0][0], row[0][0]);
      devices.push_back(chip_in(std::exchange(first, {}), row, static_cast<int>(devices.size())));
      devices.back().driver = driver;
    }
  }
  if (devices.empty() && driver.empty()) throw unreadable_output("npu-smi", text);
  return devices;
}

// The first 910s are linked in rings of four, and those from the 910B1 on in eights.
void complete(Device& device) {
  const bool newer =
      std::ranges::any_of(split("910B1 910B2 910B3 910B4 910C 910_93 Ascend910", ' '),
                          std::bind_front(contains, device.model));
  if (!device.ring && !contains(device.model, "310")) device.ring = device.index / (newer ? 8 : 4);
}

}  // namespace

const Vendor& ascend() {
  static const Vendor vendor{
      .name = "ascend",
      .pci = "0x19e5",
      .type = "npu",
      .variable = "ASCEND_RT_VISIBLE_DEVICES",
      .runtime_variable = "ASCEND_VISIBLE_DEVICES",
      .cdi = "huawei.com/npu",
      .own_nodes = {"/dev/davinci{}"},
      .shared_nodes = {"/dev/davinci_manager", "/dev/devmm_svm", "/dev/hisi_hdc"},
      .tool = "npu-smi",
      .folders = {"/usr/local/Ascend/driver/tools", "/usr/local/Ascend/driver/lib64/common",
                  "/usr/local/Ascend/driver/lib64/driver"},
      .host_paths = {"/usr/local/Ascend/driver", "/usr/local/dcmi", "/usr/local/bin/npu-smi",
                     "/etc/ascend_install.info", "/etc/hccn.conf"},
      .read = read,
      .complete = complete};
  return vendor;
}

}  // namespace sortie
