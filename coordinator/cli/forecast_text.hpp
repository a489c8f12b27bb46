#pragma once

#include <string>

#include "coordinator/schedule/forecast.hpp"

namespace coord::commands {

/// The plan per node, then the forecast and its lower bound.
std::string forecast_text(const schedule::Forecast& forecast);
std::string forecast_json(const schedule::Forecast& forecast);

}  // namespace coord::commands
