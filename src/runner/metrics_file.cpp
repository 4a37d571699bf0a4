#include "runner/metrics_file.hpp"

#include <fcntl.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/paths.hpp"

namespace sortie {

bool MetricsFile::read() {
  // The job may have put links there, to what only its runner may read.
  const Fd folder = try_open_subfolder(AT_FDCWD, std::string{parent_of(path_)});
  const Fd file = folder ? try_open(folder.get(), std::string{base_name(path_)},
                                    O_RDONLY | O_NONBLOCK | O_NOFOLLOW)
                         : Fd{};
  struct stat status{};
  if (file) status = status_of(file.get());
  if (!S_ISREG(status.st_mode)) return false;
  const int64_t rows_before = row_count_;
  if (read_at(file.get(), offset_ - std::ssize(last_read_), last_read_.size(), path_) !=
      last_read_) {
    // The job has started the file anew.
    take_line(std::exchange(unfinished_, {}));
    offset_ = 0;
    last_read_.clear();
  }
  while (offset_ < status.st_size) {
    const std::string bytes = read_at(file.get(), offset_, 256 * KiB, path_);
    if (bytes.empty()) break;
    offset_ += std::ssize(bytes);
    last_read_ += bytes;
    last_read_ =
        last_read_.substr(last_read_.size() - std::min<size_t>(last_read_.size(), 4 * KiB));
    take_bytes(bytes);
  }
  flush();
  return row_count_ > rows_before;
}

void MetricsFile::finish(LatestMetrics& latest, Strings& notices) {
  try {
    read();
  } catch (const Error& error) {
    notices.push_back(fmt::format("its last metrics are missing: {}", error.what()));
  }
  take_line(std::exchange(unfinished_, {}));
  flush();
  for (const auto& [name, value] : latest_) latest[name] = value;
  if (bad_lines_ > 0) {
    notices.push_back(
        fmt::format("passed over in the metrics file, as not a JSON object: {}, starting with {}",
                    counted(bad_lines_, "line"), first_bad_line_));
  }
  if (too_many_names_)
    notices.push_back(
        fmt::format("only the first {} names in the metrics file were kept", most_metric_names));
}

// json.dump() ends no line, so the start of another object does.
void MetricsFile::take_bytes(std::string_view bytes) {
  const std::string text = replace_all(
      replace_all(std::exchange(unfinished_, {}).append(bytes), "\r", "\n"), "}{\"", "}\n{\"");
  const auto lines = split(text, '\n');
  for (const std::string_view line : std::span{lines}.first(lines.size() - 1)) take_line(line);
  unfinished_ = lines.back().substr(0, longest_metric_line + 1);
}

void MetricsFile::take_line(std::string_view line) {
  if (trim(line).empty()) return;
  auto values = line.size() <= longest_metric_line ? parse_metric_line(line) : std::nullopt;
  if (!values) {
    if (bad_lines_++ == 0) first_bad_line_ = quote(trim(line));
    return;
  }
  std::erase_if(*values, [&](const auto& value) {
    const bool refused = latest_.size() == most_metric_names && !latest_.contains(value.first);
    if (!refused) latest_[value.first] = value.second;
    too_many_names_ |= refused;
    return refused;
  });
  put_row(*values);
}

// A record holds whole rows, so a very wide one goes in parts, each with the step.
void MetricsFile::put_row(const MetricValues& values) {
  constexpr size_t widest = api::largest_log_record / 2 / (longest_metric_name + 10);
  const auto step = std::ranges::find(values, "step", &MetricValues::value_type::first);
  for (size_t first = 0; first < values.size(); first += widest) {
    if (row_count_++ < known_rows_) continue;
    const auto some = std::span{values}.subspan(first, std::min(widest, values.size() - first));
    MetricValues part{some.begin(), some.end()};
    if (step != values.end() && (&*step < &some.front() || &*step > &some.back()))
      part.push_back(*step);
    put_metric_row(rows_, part);
    if (rows_.size() > api::largest_log_record / 4) flush();
  }
}

void MetricsFile::flush() {
  if (!rows_.empty()) series_.append(api::metrics_stream, std::exchange(rows_, {}), now());
}

}  // namespace sortie
