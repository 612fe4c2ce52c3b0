// Aravis, loaded on first use so that a program starts quickly, and where it is not installed.
#pragma once

#include <arv.h>

// GLib wraps the function in a macro of the same name.
#undef g_object_ref

namespace headrace::detail {

// clang-format off
#define HEADRACE_ARAVIS_CALLS(CALL)                                                               \
  CALL(arv_get_n_interfaces) CALL(arv_get_interface_id) CALL(arv_enable_interface)                \
  CALL(arv_disable_interface) CALL(arv_camera_new) CALL(arv_camera_get_device)                    \
  CALL(arv_camera_set_range_check_policy) CALL(arv_camera_set_acquisition_mode)                   \
  CALL(arv_camera_set_pixel_format_from_string) CALL(arv_camera_get_pixel_format_as_string)       \
  CALL(arv_camera_set_region) CALL(arv_camera_get_region) CALL(arv_camera_set_exposure_time)      \
  CALL(arv_camera_get_frame_rate_bounds) CALL(arv_camera_set_frame_rate)                          \
  CALL(arv_camera_get_payload) CALL(arv_camera_create_stream) CALL(arv_camera_start_acquisition)  \
  CALL(arv_camera_stop_acquisition) CALL(arv_device_set_features_from_string)                     \
  CALL(arv_stream_push_buffer) CALL(arv_stream_try_pop_buffer) CALL(arv_buffer_new_full)          \
  CALL(arv_buffer_get_status) CALL(arv_buffer_get_user_data) CALL(arv_buffer_get_frame_id)        \
  CALL(arv_buffer_get_payload_type) CALL(arv_buffer_get_data) CALL(arv_buffer_get_image_data)     \
  CALL(arv_buffer_get_image_region) CALL(arv_buffer_get_image_padding) CALL(g_error_free)         \
  CALL(g_object_ref) CALL(g_object_unref) CALL(g_signal_connect_data) CALL(g_object_set)          \
  CALL(g_free) CALL(arv_camera_is_gv_device) CALL(arv_camera_get_sensor_size)                     \
  CALL(arv_camera_dup_available_pixel_formats_as_strings) CALL(arv_device_get_feature)
// clang-format on

struct Aravis {
// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is a member's name.
#define HEADRACE_ARAVIS_MEMBER(name) decltype(&::name) name;
  HEADRACE_ARAVIS_CALLS(HEADRACE_ARAVIS_MEMBER)
};

// Throws `Error`.
const Aravis& aravis();

}  // namespace headrace::detail
