target_sources(headrace PRIVATE windows/image.cpp windows/lattice.cpp windows/spot_grid.cpp)
target_sources(headrace_set_up PRIVATE doctor/findings.cpp doctor/machine_facts.cpp plan_report.cpp
  report/chart.cpp report/frame_figure.cpp report/latency_figure.cpp report/markup.cpp
  report/page.cpp report/picture.cpp report/records.cpp report/spectrum_figure.cpp
  report/trace_figure.cpp)
