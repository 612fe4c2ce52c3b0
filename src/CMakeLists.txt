find_package(Threads REQUIRED)

# The headers that stages are compiled with at run time.
set(root ${PROJECT_SOURCE_DIR}/include)
file(GLOB_RECURSE headers RELATIVE ${root} CONFIGURE_DEPENDS ${root}/headrace/stage.hpp
  ${root}/headrace/detail/*.hpp ${root}/headrace/device/*.hpp ${root}/headrace/stages/*.hpp
  ${root}/headrace/*.cl)
list(JOIN headers "," names)
list(TRANSFORM headers PREPEND ${root}/)
add_custom_command(OUTPUT embedded.cpp
  COMMAND ${CMAKE_COMMAND} -DROOT=${root} -DHEADERS=${names} -DOUTPUT=embedded.cpp
          -P ${PROJECT_SOURCE_DIR}/cmake/embed.cmake
  DEPENDS ${headers} ${PROJECT_SOURCE_DIR}/cmake/embed.cmake
  COMMENT "Embedding the device headers" VERBATIM)

# What only sets a run up is built for a quick compile and a small binary.
add_library(headrace_set_up OBJECT
  api/assemble.cpp api/byte_ring.cpp api/catalog.cpp api/feed.cpp api/find_windows.cpp
  api/notifier.cpp api/outputs.cpp api/pipeline.cpp api/pipeline_file.cpp api/plan_report.cpp
  api/run.cpp
  backend/backend.cpp backend/cache.cpp backend/cores.cpp backend/rig.cpp backend/source_files.cpp
  backend/source_text.cpp
  plan/bound_stage.cpp plan/division.cpp plan/graph.cpp plan/needs.cpp plan/network.cpp
  plan/packed.cpp plan/partition.cpp plan/plan.cpp plan/processes.cpp plan/record_type.cpp
  plan/rings.cpp plan/roles.cpp plan/room.cpp plan/settings.cpp plan/syntax.cpp plan/teams.cpp
  plan/terms.cpp plan/text.cpp plan/value.cpp
  doctor/examination.cpp doctor/findings.cpp
  remote/array_settings.cpp remote/attendant.cpp remote/counters_json.cpp remote/protocol.cpp
  remote/remote_run.cpp
  report/chart.cpp report/frame_figure.cpp report/latency_figure.cpp report/markup.cpp
  report/page.cpp report/records.cpp report/trace_figure.cpp)
target_compile_options(headrace_set_up PRIVATE ${HEADRACE_OPTIMISE_LIGHTLY})

set(stages stages/peaks.cpp stages/built_in.cpp stages/convert.cpp stages/frames.cpp
  stages/servo.cpp stages/spots.cpp)
add_library(headrace STATIC ${stages}
  io/apart.cpp io/array_file.cpp io/camera_source.cpp io/crc32c.cpp io/csv_sink.cpp
  io/destination.cpp io/file.cpp io/file_locks.cpp io/file_sink.cpp io/file_source.cpp
  io/formats.cpp io/fortran_array.cpp io/json.cpp io/jsonl_sink.cpp io/npy.cpp io/npy_sink.cpp
  io/output_file.cpp io/pgm.cpp io/playback.cpp io/record_file.cpp io/recording.cpp
  io/recording_reader.cpp io/recording_sink.cpp io/resume.cpp io/sample_rows.cpp
  io/stored_format.cpp io/syncer.cpp io/text_cells.cpp io/text_export.cpp io/text_table.cpp
  io/shm/door.cpp io/shm/listener.cpp io/shm/shared_ring.cpp io/shm/sink.cpp io/shm/source.cpp
  optics/image.cpp optics/lattice.cpp optics/spot_grid.cpp
  resident/resident.cpp resident/shift.cpp
  run/accounts.cpp run/backlog.cpp run/buffer_end.cpp run/counts.cpp run/halt.cpp
  run/journal_reader.cpp run/ledger.cpp run/link_ends.cpp run/runner.cpp run/sink_end.cpp
  run/source_end.cpp run/specimens.cpp run/stderr_log.cpp run/suspect.cpp run/timesheet.cpp
  run/waits.cpp run/watchdog.cpp run/watcher.cpp
  backend/cpu/builder.cpp backend/cpu/executor.cpp backend/cpu/own_threads.cpp
  backend/opencl/device.cpp backend/opencl/executor.cpp backend/opencl/feeder.cpp
  backend/opencl/field_names.cpp backend/opencl/launches.cpp backend/opencl/library.cpp
  backend/opencl/lookahead.cpp backend/opencl/program_text.cpp backend/opencl/resident.cpp
  stream/memory.cpp stream/queue_collector.cpp stream/record_writer.cpp stream/ring_layout.cpp
  stream/slot_collector.cpp
  ${CMAKE_CURRENT_BINARY_DIR}/embedded.cpp $<TARGET_OBJECTS:headrace_set_up>)
add_library(headrace::headrace ALIAS headrace)
target_link_libraries(headrace PUBLIC Threads::Threads PRIVATE ${CMAKE_DL_LIBS})
if(NOT HEADRACE_SANITIZE AND NOT HEADRACE_LINT)
  # These take long to optimise, so they are compiled side by side.
  set_source_files_properties(${stages} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
endif()

set(parts headrace headrace_set_up)
if(HEADRACE_HAS_CUDA)
  add_library(headrace_cuda OBJECT backend/cuda/card.cpp backend/cuda/compiler.cpp
    backend/cuda/executor.cpp backend/cuda/plan_kernel.cpp backend/cuda/library.cpp
    backend/cuda/timeline.cpp backend/cuda/card_reach.cpp backend/cuda/leases.cpp
    backend/cuda/nvrtc.cpp backend/cuda/own_kernel.cpp backend/cuda/survey.cpp)
  target_include_directories(headrace_cuda SYSTEM PRIVATE ${HEADRACE_CUDA_HEADERS})
  target_compile_definitions(headrace_cuda PRIVATE HEADRACE_NVRTC_DIR="${HEADRACE_NVRTC_DIR}")
  target_compile_definitions(headrace_set_up PRIVATE HEADRACE_CUDA)
  target_sources(headrace PRIVATE $<TARGET_OBJECTS:headrace_cuda>)
  list(APPEND parts headrace_cuda)
endif()

# Headers only: the libraries are loaded at run time.
if(HEADRACE_UCX)
  find_path(HEADRACE_UCX_HEADERS ucp/api/ucp.h)
  find_path(HEADRACE_SODIUM_HEADERS sodium.h)
endif()
if(HEADRACE_UCX AND HEADRACE_UCX_HEADERS AND HEADRACE_SODIUM_HEADERS)
  add_library(headrace_net OBJECT net/address.cpp net/admission.cpp net/changes.cpp net/fabric.cpp
    net/handshake.cpp net/incoming.cpp net/key.cpp net/library.cpp net/mesh.cpp net/open.cpp
    net/outgoing.cpp net/session.cpp net/wire.cpp)
  target_include_directories(headrace_net SYSTEM PUBLIC ${HEADRACE_UCX_HEADERS}
    PRIVATE ${HEADRACE_SODIUM_HEADERS})
  target_sources(headrace PRIVATE $<TARGET_OBJECTS:headrace_net>)
  list(APPEND parts headrace_net)
else()
  message(STATUS "Headrace: this build joins no other process, which needs UCX, libsodium and HEADRACE_UCX")
  target_sources(headrace PRIVATE net/absent.cpp)
endif()

foreach(part IN LISTS parts)
  set_target_properties(${part} PROPERTIES POSITION_INDEPENDENT_CODE ON VISIBILITY_INLINES_HIDDEN ON)
  target_compile_features(${part} PUBLIC cxx_std_20)
  target_compile_options(${part} PRIVATE -fno-semantic-interposition)
  target_include_directories(${part} PUBLIC $<BUILD_INTERFACE:${root}> PRIVATE .)
  target_link_libraries(${part} PRIVATE headrace::shm)
endforeach()
