#pragma once

#include "common/base/text.hpp"

namespace coord::runners {

/// The main function of a worker that runs a GoogleTest program and speaks worker_protocol.hpp for it.
/// `arguments` are those after the hidden first one. If the program is killed by a signal, so is this
/// process.
int gtest_worker_main(const Strings& arguments);

}  // namespace coord::runners
