target_sources(headrace PRIVATE compass.cpp file_window.cpp keysight_bin.cpp lecroy.cpp
  tektronix_isf.cpp tektronix_wfm.cpp wavedump.cpp)
