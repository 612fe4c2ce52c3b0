# Says that this build lacks PART, which needs the Debian PACKAGES that follow, and keeps a list.
function(headrace_note_missing part option)
  list(JOIN ARGN " " packages)
  message(STATUS "Headrace: this build lacks ${part}; that needs ${packages}, and ${option}")
  set_property(GLOBAL APPEND_STRING PROPERTY HEADRACE_MISSING "${part}\t${packages}\n")
endfunction()
