#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/clock.hpp"
#include "base/json.hpp"
#include "base/units.hpp"
#include "core/device.hpp"

namespace sortie {

// Numbers by name, as one line of a job's metrics file has them. "step" is one like any other.
using MetricValues = std::vector<std::pair<std::string, double>>;
// The last value of each.
using LatestMetrics = std::map<std::string, double>;

constexpr size_t most_metric_names = 1000;
constexpr size_t longest_metric_name = 200;
constexpr size_t longest_metric_line = 256 * KiB;

// The numbers in a JSON object, with a dot between the names of nested ones. NaN and the
// infinities may be bare words, as Python writes them. Of a line that was broken off and followed
// by another, the second counts. Nothing if there is no object.
std::optional<MetricValues> parse_metric_line(std::string_view line);

// Rows of values, as the records of a run's series hold them.
void put_metric_row(std::string& out, const MetricValues& values);
std::vector<MetricValues> take_metric_rows(std::string_view bytes);

// What a job's processes use at one moment.
struct Usage {
  double cpus = 0;  // busy on average since the sample before
  Bytes memory;
  Bytes disk;                      // in its working and output folders
  Bytes read_rate, write_rate;     // to and from storage, in a second
  std::vector<DeviceUse> devices;  // in the order in which the job sees them
};
BOOST_DESCRIBE_STRUCT(Usage, (), (cpus, memory, disk, read_rate, write_rate, devices))

MetricValues values_of(const Usage& usage);

}  // namespace sortie
