// The report's style sheet, its totals and its table of nodes.
#include "tools/report/page.hpp"

#include <cmath>

#include "base/text.hpp"
#include "tools/report/figures.hpp"
#include "tools/report/records.hpp"

namespace headrace::detail {
namespace {

constexpr const char* page_start = R"(<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; style-src 'unsafe-inline'; img-src data:">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Headrace report</title>
<style>
:root { color-scheme: light dark; --paper: #fff; --ink: #1d2329; --faint: #5c6670; --rule: #dde2e7;
        --blue: #1f63b0; --red: #c8381c; --shade: #f2b53a40 }
@media (prefers-color-scheme: dark) {
  :root { --paper: #15191d; --ink: #e4e8ec; --faint: #9ba6b0; --rule: #30373e; --blue: #6cb0f5;
          --red: #ff8663; --shade: #f2b53a30 } }
body { background: var(--paper); color: var(--ink); font: 15px/1.45 system-ui, sans-serif;
       max-width: 980px; margin: 0 auto; padding: 8px 16px 32px }
h1 { font-size: 22px; margin-bottom: 0 }
h2 { font-size: 17px; margin: 28px 0 10px }
small, figcaption, dt, body > p { color: var(--faint); font-size: 13px; font-weight: normal }
dl { display: flex; flex-wrap: wrap; gap: 8px 32px }
dd { margin: 0; font-size: 20px }
.bad dd { color: var(--red) }
figure { margin: 8px 0 }
figure > svg { max-width: 100%; display: block }
.tiles { display: flex; flex-wrap: wrap; gap: 0 8px; text-align: center }
.tabs { display: flex; flex-wrap: wrap; gap: 4px }
.tabs > input { position: absolute; opacity: 0 }
.tabs > label { border: 1px solid var(--rule); border-radius: 4px; padding: 2px 10px;
                font-size: 13px; cursor: pointer }
.tabs > div { display: none; order: 1; width: 100% }
.tabs > :checked + label { background: var(--blue); color: var(--paper) }
.tabs > :focus-visible + label { outline: 2px solid var(--ink) }
.tabs > :checked + label + div { display: block }
summary { cursor: pointer }
.table, pre { overflow-x: auto; font-size: 13px }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: 2px 10px; text-align: right; border-bottom: 1px solid var(--rule) }
.nodes :is(th, td):nth-child(-n + 2) { text-align: left }
text { fill: var(--faint); font-size: 12px; text-anchor: middle; paint-order: stroke;
       stroke: var(--paper); stroke-width: 3px }
text.end { text-anchor: end }
image { image-rendering: pixelated }
.grid { stroke: var(--rule) }
.edge { fill: none; stroke: var(--faint) }
.trace { fill: none; stroke: var(--blue); stroke-linejoin: round; stroke-linecap: round }
.range { fill: var(--shade) }
.peak { fill: var(--red); stroke: var(--red); stroke-width: 1.5 }
.peak circle { stroke: var(--paper); stroke-width: 1 }
.centroid { stroke: #ff4a26; stroke-width: 1.5 }
.centroid.dark { stroke: #4da3ff }
.bar { fill: var(--blue) }
.percentile { stroke: var(--red); stroke-dasharray: 4 3 }
</style>
)";

Markup totals_of(const Counters& counters) {
  Markup list;
  const auto add = [&](const char* name, const std::string& figure, bool is_bad = false) {
    list += tag("div", {{"class", is_bad ? "bad" : ""}}, tag("dt", name) + tag("dd", figure));
  };
  add("Records", number_text(counters.records));
  add("Answered", number_text(counters.answered));
  add("Lost", number_text(counters.lost), counters.lost != 0);
  add("Values", number_text(counters.values));
  for (const auto& [name, count] : {std::pair{"Dropped", counters.dropped},
                                    {"Filtered out", counters.filtered},
                                    {"Values over the cap", counters.omitted},
                                    {"Incomplete", counters.incomplete},
                                    {"With NaN", counters.with_nan},
                                    {"Saturated", counters.saturated},
                                    {"Partial", counters.partial},
                                    {"Late", counters.late}}) {
    if (count != 0) add(name, number_text(count));
  }
  add("Time", duration_text(counters.elapsed));
  return tag("dl", list);
}

Markup nodes_of(const Counters& counters) {
  const auto percent = [&](Duration time) {
    // These times are sampled, and so short a run has too few samples.
    if (counters.elapsed < std::chrono::milliseconds(50)) return std::string("-");
    return short_text(std::round(100.0 * time / counters.elapsed)) + "%";
  };
  std::vector<std::vector<Markup>> rows{
      {"Node", "Type", "Records", "Lost", "Starved", "Blocked", "Working"}};
  for (const NodeCounters& node : counters.nodes) {
    rows.push_back({(node.fused_into.empty() ? "" : "+ ") + node.name, node.type,
                    number_text(node.records), number_text(node.lost), percent(node.starved),
                    percent(node.blocked), percent(node.working)});
  }
  return tag("div", {{"class", "nodes"}}, table_of(rows));
}

}  // namespace

std::string report_page(const Runner& runner, const RunningPlan& running, const std::string& plan) {
  const Counters counters = runner.counters();
  const Markup body = tag("h1", "Headrace report") + tag("p", running.description) +
                      totals_of(counters) + record_sections(running) + tag("h2", "Latency") +
                      latency_figure(*runner.latencies()) + tag("h2", "Nodes") +
                      nodes_of(counters) + tag("h2", "Plan") + tag("pre", plan);
  return page_start + body.code() + "\n";
}

}  // namespace headrace::detail
