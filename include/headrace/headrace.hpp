// The whole host API. docs/reference/api.md is its manual.
#pragma once

#include <headrace/copy.hpp>
#include <headrace/doctor.hpp>
#include <headrace/error.hpp>
#include <headrace/feed.hpp>
#include <headrace/file_info.hpp>
#include <headrace/find_peaks.hpp>
#include <headrace/find_windows.hpp>
#include <headrace/gpu_pool.hpp>
#include <headrace/model.hpp>
#include <headrace/pipeline.hpp>
#include <headrace/pipeline_file.hpp>
#include <headrace/recording.hpp>
#include <headrace/remote_run.hpp>
#include <headrace/run.hpp>
#include <headrace/stages/frames/spot.hpp>
#include <headrace/stages/peaks/peak.hpp>
