target_sources(headrace PRIVATE shm/listener.cpp shm/peer_admission.cpp shm/shared_ring.cpp
  udp/packet_layout.cpp udp/reassembler.cpp udp/socket.cpp)
add_subdirectory(shm/client)

# Headers only: the libraries are loaded at run time.
if(HEADRACE_UCX)
  find_path(HEADRACE_UCX_HEADERS ucp/api/ucp.h)
  find_path(HEADRACE_SODIUM_HEADERS sodium.h)
endif()
if(HEADRACE_UCX AND HEADRACE_UCX_HEADERS AND HEADRACE_SODIUM_HEADERS)
  add_library(headrace_ucx OBJECT ucx/address.cpp ucx/key_handshake.cpp ucx/key.cpp ucx/library.cpp
    ucx/mesh.cpp ucx/open_links.cpp ucx/parameter_changes.cpp ucx/peer_admission.cpp ucx/session.cpp
    ucx/stream_receiver.cpp ucx/stream_sender.cpp ucx/wire.cpp ucx/worker.cpp)
  headrace_set_core_flags(headrace_ucx)
  target_include_directories(headrace_ucx SYSTEM PUBLIC ${HEADRACE_UCX_HEADERS}
    PRIVATE ${HEADRACE_SODIUM_HEADERS})
  target_sources(headrace PRIVATE $<TARGET_OBJECTS:headrace_ucx>)
else()
  headrace_note_missing("links between processes" HEADRACE_UCX libucx-dev libsodium-dev)
  target_sources(headrace PRIVATE ucx/without_ucx.cpp)
endif()
