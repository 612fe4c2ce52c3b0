// Reads the random graphs from the file of write_cases.py, and checks a run's results.
#include "random_graph.hpp"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <sstream>

namespace headrace::test {
namespace {

void read_node(std::istream& words, NodeText& node) {
  words >> node.type;
  for (std::string key, value; std::getline(words >> std::ws, key, '=') >> value;) {
    node.settings.emplace(key, value);
  }
}

void read_connection(std::istream& words, PathText& path) {
  std::string to;
  ConnectionOptions& options = path.options;
  words >> to >> options.depth >> options.delay >> options.window >> options.overlap;
  path.path += " -> " + to;
}

void read_records(std::istream& words, Records& records) {
  u32 seed = 0;
  u32 size = 0;
  words >> seed >> size;
  for (char kept = 0; words >> kept;) {
    records.push_back(record_of(records.size(), kept == '1' ? size : 0, seed));
  }
}

void read_results(std::istream& words, Answers& answers) {
  for (Answer answer{0, {0, 0}};
       words >> answer.sequence >> answer.values[0] >> answer.values[1];) {
    answers.push_back(answer);
  }
}

void read_line(const std::string& line, RandomGraph& random) {
  std::istringstream words(line);
  std::string kind;
  std::string name;
  words >> kind >> name;
  if (kind == "results") return read_results(words, random.sinks[name]);
  random.text += line + "\n";
  if (kind == "node") read_node(words, random.nodes.emplace_back(name));
  if (kind == "connect") read_connection(words, random.paths.emplace_back(name));
  if (kind == "records") read_records(words, random.sources[name]);
}

}  // namespace

void RandomGraph::expect_numpys_results(GraphHarness& harness) const {
  std::vector<std::string> names;
  for (const auto& [name, answers] : sinks) names.push_back(name);
  for (auto& [name, answers] : harness.pump(sources, names)) {
    for (Answer& answer : answers) {
      answer.values = {u32(answer.values.size()), digest(answer.values)[0]};
    }
    EXPECT_EQ(answers, sinks.at(name)) << name;
  }
  u64 given_up = 0;
  for (const auto& [name, records] : sources) given_up += std::ranges::count(records, Words{});
  EXPECT_EQ(harness.stop().lost, given_up);
}

std::vector<RandomGraph> random_graphs(bool on_gpu) {
  constexpr u32 few = 12;
  std::ifstream file(
      std::filesystem::read_symlink("/proc/self/exe").replace_filename("graphs_cases.txt"));
  std::vector<RandomGraph> graphs;
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with('g') && graphs.size() == few && (on_gpu || is_sanitized())) break;
    read_line(line, line.starts_with('g') ? graphs.emplace_back() : graphs.back());
  }
  EXPECT_GE(graphs.size(), few);
  return graphs;
}

}  // namespace headrace::test
