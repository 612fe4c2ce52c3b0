// Includes both the user source and the user sink.
#pragma once

#include "nodes/user_sink.hpp"
#include "nodes/user_source.hpp"
